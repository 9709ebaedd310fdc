"""The peers of the four norm operators."""

from functools import partial
from typing import Any

import numpy as np
import torch
from cells import Arrays, Cell
from eager import ALPHA, EPSILON
from frameworks import Contenders, compiled_contender, jax_contender


def cast(tensor: Any, dtype: Any) -> Any:
    return tensor.to(dtype) if torch.is_tensor(tensor) else tensor.astype(dtype)


def formula(op: str, wide: Any, **given: Any) -> Arrays:
    """The plain formula, in operations that NumPy, JAX and PyTorch share."""
    dtype = given["gamma"].dtype
    t = {name: cast(tensor, wide) for name, tensor in given.items()}
    z = ALPHA * t["x"] + t["gx"] if "gx" in t else t["x1"] + t["x2"]
    if op in EPSILON:
        mean = z.mean(axis=-1, keepdims=True)
        centred = z - mean
        rstd = 1 / ((centred * centred).mean(axis=-1, keepdims=True) + EPSILON[op]) ** 0.5
        return {
            "y": cast(centred * rstd * t["gamma"] + t["beta"], dtype),
            "mean": mean,
            "rstd": rstd,
        }
    unit = (z - t["mean"]) * t["rstd"]
    g = t["dy"] * t["gamma"]
    dz = t["rstd"] * (
        g - g.mean(axis=-1, keepdims=True) - unit * (g * unit).mean(axis=-1, keepdims=True)
    )
    sums = {"dgamma": (t["dy"] * unit).sum(axis=0), "dbeta": t["dy"].sum(axis=0)}
    if "gx" in t:
        return {"dx": cast(ALPHA * dz, dtype), "dgx": cast(dz, dtype), **sums}
    return {"dx": cast(dz, dtype), **sums}


def contenders(cell: Cell, inputs: Arrays) -> Contenders:
    def in_torch(**given: Any) -> Arrays:
        return formula(cell.op, torch.float32, **given)

    return {
        **compiled_contender(in_torch, inputs),
        **jax_contender(partial(formula, cell.op, np.float32), inputs),
        "NumPy": partial(formula, cell.op, np.float32, **inputs),
    }
