"""Times npuref and its peers on one cell."""

import math
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import counts
import diagonals
import eager
import norms
import numpy as np
import torch
import voxels
from cells import NORMS, Arrays, Cell
from cpp_face import CppFace
from frameworks import Contenders, compiled_contender, to_torch
from race import best_seconds, take_turn, timer_of
from verification import checked_outputs, verify

import npuref

COMPILERS = ("torch.compile", "JAX")
# A peer whose first call is this long, and this far behind the best, is not called again.
HOPELESS_SECONDS = 0.05
HOPELESS_FACTOR = 5


def for_peers(cell: Cell, arrays: Arrays) -> Arrays:
    """matrix_diag only copies, so peers get its rarer types as the integers that they all know."""
    if cell.op != "matrix_diag" or cell.dtype in ("f32", "f16"):
        return arrays
    return {name: array.view(np.dtype(f"i{array.itemsize}")) for name, array in arrays.items()}


def peers_of(cell: Cell, inputs: Arrays) -> Contenders:
    families = {"histogram": counts, "histc": counts, "matrix_diag": diagonals}
    family = norms if cell.op in NORMS else families.get(cell.op, voxels)
    in_torch = eager.prepared(cell.op, cell.attributes, to_torch(inputs))
    return {"PyTorch": in_torch, **family.contenders(cell, inputs)}


def compile_ahead(cell: Cell) -> None:
    """Leaves the cell's kernel in torch.compile's cache."""
    if cell.op not in ("histogram", "histc", "dynamic_scatter"):
        peers_of(cell, for_peers(cell, cell.make_inputs()))["torch.compile"]()


@cache
def least_compiled_seconds() -> float:
    """What torch.compile takes to negate one number."""
    work = compiled_contender(lambda x: {"y": -x}, {"x": np.ones(1, np.float32)})["torch.compile"]
    work()
    return min(take_turn(timer_of(work)) for _ in range(3))


def qualified_peers(cell: Cell, inputs: Arrays, expected: Arrays) -> Contenders:
    """Calls and verifies each peer, and keeps those that stand a chance."""
    floor = least_compiled_seconds()
    qualified = {}
    best = math.inf
    for name, work in peers_of(cell, inputs).items():
        if name == "torch.compile" and best < floor:
            continue
        start = time.perf_counter()
        got = work()
        first = time.perf_counter() - start
        verify(cell, name, got, expected)
        del got
        if name in COMPILERS or first < max(HOPELESS_SECONDS, HOPELESS_FACTOR * best):
            qualified[name] = work
        if name == "PyTorch":
            best = take_turn(timer_of(work))
    return qualified


def oracle_seconds(cell: Cell, inputs: Arrays, got: Arrays) -> dict[str, float]:
    tensors = to_torch(got)
    dtypes = {name: tensor.dtype for name, tensor in tensors.items()}
    in_float64 = partial(eager.golden, cell.op, cell.attributes, to_torch(inputs), dtypes)
    verify(cell, "float64", in_float64(), got)
    # PyTorch puts a value on a bin's edge by another rule.
    atol = inputs["x"].size if "bins" in cell.attributes else 0.1

    def check_in_torch() -> None:
        for name, expected in in_float64().items():
            torch.testing.assert_close(tensors[name], expected, rtol=0.02, atol=atol)

    contenders: dict[str, Callable[[], Any]] = {
        "golden": partial(npuref.golden, cell.op, **inputs, **cell.attributes),
        "float64": in_float64,
        "check": partial(npuref.check, cell.op, got=got, **inputs, **cell.attributes),
        "assert_close": check_in_torch,
    }
    timers = {name: timer_of(work) for name, work in contenders.items()}
    return best_seconds(timers, rounds=2 if cell.label.startswith("large") else 3)


def time_cell(cell: Cell, cpp: CppFace, with_oracle: bool) -> dict[str, Any]:
    inputs = cell.make_inputs()
    outputs = checked_outputs(cell, inputs)
    peers = qualified_peers(cell, for_peers(cell, inputs), for_peers(cell, outputs))
    call = partial(getattr(npuref, cell.op), **inputs, **cell.attributes)
    others: Contenders = {"Python": call, "Python, out=": partial(call, out=outputs)}
    in_cpp = cpp.timers(cell, inputs)
    if not cell.label.startswith("large"):
        del in_cpp["stream"]
    elif cell.op == "dynamic_scatter_grad":
        others |= voxels.gather_with_ready_map(inputs)
    timers = {name: timer_of(work) for name, work in (peers | others).items()}
    seconds = best_seconds(timers | in_cpp, peers)
    if with_oracle and cell.with_oracle:
        seconds |= oracle_seconds(cell, inputs, outputs)
    return cell.row(seconds, peer=min(peers, key=seconds.__getitem__))
