"""A function for each operator of the registry, computing in f32 and in the plan's order."""

import collections

from . import _core
from .registry import OPERATORS, Operator


def _define(op: Operator) -> dict[str, object]:
    """The operator's function, and its result type if it has one."""
    defined: dict[str, object] = {}
    result_type = None
    if op.result_name:
        fields = [output.name for output in op.outputs]
        result_type = collections.namedtuple(op.result_name, fields, module=__name__)
        defined[op.result_name] = result_type
    # This is the form from which `inspect` reads a built-in's signature.
    doc = f"{op.name}({', '.join(op.parameter_list(annotated=False))})\n--\n\n{op.docstring}"
    defined[op.name] = _core.make_function(op.name, doc, result_type)
    return defined


_DEFINED = {
    name: value
    for op in OPERATORS.values()
    if not op.planner_only
    for name, value in _define(op).items()
}
globals().update(_DEFINED)
__all__ = sorted(_DEFINED)  # noqa: PLE0605
