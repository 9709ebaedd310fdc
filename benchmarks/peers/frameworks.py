"""Turns one statement of an operator into contenders for each framework."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import ml_dtypes
import numpy as np
import torch
from cells import Arrays

Contenders = dict[str, Callable[[], Arrays]]


def to_torch(inputs: Arrays) -> Arrays:
    def convert(array: Any) -> torch.Tensor:
        if array.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    return {name: convert(array) for name, array in inputs.items()}


def to_float64(tensor: Any) -> Any:
    return tensor.double().numpy() if torch.is_tensor(tensor) else np.asarray(tensor).astype(float)


def compiled_contender(function: Callable[..., Arrays], inputs: Arrays) -> Contenders:
    torch.compiler.reset()
    return {"torch.compile": partial(torch.compile(function, dynamic=False), **to_torch(inputs))}


def jax_contender(function: Callable[..., Arrays], inputs: Arrays) -> Contenders:
    jitted = jax.jit(function)
    arrays = jax.device_put(inputs)
    return {"JAX": lambda: jax.block_until_ready(jitted(**arrays))}
