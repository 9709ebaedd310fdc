"""Writes npuref/operators.pyi from the registry. Run it after an operator's description changes."""

import textwrap
from pathlib import Path

from npuref import OPERATORS, Operator

STUB_PATH = Path(__file__).parents[1] / "npuref" / "operators.pyi"
HEADER = """\
# Generated from the registry by python/tests/write_stubs.py.
from typing import Literal, NamedTuple

from ._arguments import DType, Soc, Tensor, Tensors
"""


def result_stub(op: Operator) -> list[str]:
    fields = [f"    {each.name}: Tensor" + " | None" * each.optional for each in op.outputs]
    return [f"class {op.result_name}(NamedTuple):", *fields, ""] if op.result_name else []


def function_stub(op: Operator) -> list[str]:
    return [
        f"def {op.name}(",
        *(f"    {parameter}," for parameter in op.parameter_list(annotated=True)),
        f") -> {op.result_name or 'Tensor'}:",
        textwrap.indent(f'"""{op.docstring}\n"""', "    "),
        "",
    ]


def stub_text() -> str:
    ops = [op for op in OPERATORS.values() if not op.planner_only]
    names = sorted(name for op in ops for name in (op.name, op.result_name) if name)
    lines = [HEADER, "__all__ = [", *(f'    "{name}",' for name in names), "]", ""]
    for op in ops:
        lines += result_stub(op) + function_stub(op)
    return "\n".join(lines)


if __name__ == "__main__":
    STUB_PATH.write_text(stub_text(), encoding="utf-8")
