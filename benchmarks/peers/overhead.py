"""What a call from Python adds to the C++ call, on tensors so small that little else is left."""

import timeit
from typing import Any

from cells import Arrays, Cell
from cpp_face import CppFace
from frameworks import to_torch
from race import Timer, best_seconds
from verification import checked_outputs

import npuref


def python_timer(cell: Cell, arguments: Arrays) -> Timer:
    """Times the call as a user would write it: `partial` and `**` have costs of their own."""
    statement = f"function({', '.join(f'{name}={name}_' for name in arguments)})"
    names = {f"{name}_": value for name, value in arguments.items()}
    return timeit.Timer(statement, globals={"function": getattr(npuref, cell.op), **names}).timeit


def time_overhead(cell: Cell, cpp: CppFace) -> dict[str, Any]:
    inputs = cell.make_inputs()
    outputs = checked_outputs(cell, inputs)
    timers = {"C++": cpp.timers(cell, inputs)["C++"]}
    kinds = {"NumPy": (inputs, outputs), "PyTorch": (to_torch(inputs), to_torch(outputs))}
    for kind, (given, out) in kinds.items():
        timers[f"{kind}, out="] = python_timer(cell, given | cell.attributes | {"out": out})
        timers[kind] = python_timer(cell, given | cell.attributes)
    return cell.row(best_seconds(timers), tensors=len(inputs) + len(outputs))
