"""The types of arguments, and the few forms of each that the native module takes."""

import json
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from . import _core
from .registry import find_operator
from .reports import Plan

Tensor: TypeAlias = Any  # A NumPy array, a PyTorch CPU tensor, or what numpy.asarray takes.
Tensors: TypeAlias = Mapping[str, Tensor] | tuple[Tensor, ...] | Tensor
DType: TypeAlias = Any  # A name such as "bf16", or a dtype of NumPy or PyTorch.
Shape: TypeAlias = Sequence[int] | int | str
Soc: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
Tiling: TypeAlias = Plan | Mapping[str, Any] | bytes | str
Framework: TypeAlias = Literal["numpy", "torch"]


def listed(names: Names) -> list[str]:
    """One name or several."""
    return [names] if isinstance(names, str) else list(names)


def is_torch(framework: Framework) -> bool:
    """Refuses any name but the two."""
    if framework not in ("numpy", "torch"):
        raise ValueError(f"framework is {framework!r}; give 'numpy' or 'torch'")
    return framework == "torch"


def valid_seed(seed: int) -> int:
    """Refuses one that 64 bits do not hold."""
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed is {seed}; give a whole number from 0 to 2**64 - 1")
    return seed


def described_call(
    op: str,
    dtype: DType,
    shape: Shape,
    dtypes: Mapping[str, DType] | None,
    arguments: dict[str, Any],
) -> _core.Call:
    """A call whose inputs have types and shapes but no data."""
    if not isinstance(shape, str | numbers.Integral):
        shape = f"[{', '.join(map(str, shape))}]"  # type: ignore[arg-type]
    call = _core.Call(op, arguments)
    call.describe(dtype, str(shape), dict(dtypes or {}))
    return call


def named_outputs(op: str, outputs: Tensors | None) -> dict[str, Tensor]:
    """By name, from a mapping, a tuple of every output, or the tensor of a lone output."""
    if outputs is None:
        return {}
    if hasattr(outputs, "_asdict"):
        outputs = outputs._asdict()
    if not isinstance(outputs, Mapping):
        names = [output.name for output in find_operator(op).outputs]
        tensors = outputs if isinstance(outputs, tuple) else (outputs,)
        if len(tensors) != len(names):
            raise TypeError(
                f"{op}: {len(tensors)} of its outputs came without names; "
                f"give a dict by name, or a tuple of all of {', '.join(names)}"
            )
        outputs = dict(zip(names, tensors, strict=True))
    return dict(outputs)


def read_tiling(
    call: _core.Call,
    tiling: Tiling | None,
    tiling_key: int | None = None,
    block_dim: int | None = None,
) -> _core.Tiling | None:
    """The caller's own record, if there is one."""
    if tiling is None:
        if tiling_key is not None or block_dim is not None:
            raise TypeError("tiling_key and block_dim travel beside a record; give tiling too")
        return None
    if isinstance(tiling, Plan):
        tiling = tiling.to_dict()
    if isinstance(tiling, Mapping):
        tiling = json.dumps(dict(tiling), default=lambda scalar: scalar.item())
    content = tiling.encode() if isinstance(tiling, str) else memoryview(tiling).tobytes()
    return call.read_tiling(content, tiling_key, block_dim)
