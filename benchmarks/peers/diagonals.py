"""The peers of matrix_diag."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import torch
from cells import Arrays, Cell
from frameworks import Contenders, compiled_contender, jax_contender


def contenders(cell: Cell, inputs: Arrays) -> Contenders:
    batch, side = cell.shape
    kept = np.empty((batch, side * side), inputs["x"].dtype)

    def in_numpy() -> Arrays:
        kept.view(np.uint8).fill(0)
        kept[:, :: side + 1] = inputs["x"]
        return {"y": kept}

    def in_torch(x: Any) -> Arrays:
        return {"y": torch.diag_embed(x)}

    def in_jax(x: Any) -> Arrays:
        return {"y": jnp.where(jnp.eye(side, dtype=bool), x[..., None], 0)}

    return {
        **compiled_contender(in_torch, inputs),
        **jax_contender(in_jax, inputs),
        "NumPy": in_numpy,
    }
