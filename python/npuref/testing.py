"""Assertions for test suites."""

import warnings
from typing import Any

from ._arguments import Tensors
from .calls import check


def assert_matches(op: str, /, got: Tensors, **arguments: Any) -> None:
    """Takes the arguments of `npuref.check`, and fails with the report of `npuref check`.

    An inconclusive verdict fails too. A pass that exempted elements gives a `UserWarning`.
    """
    __tracebackhide__ = True
    verdict = check(op, got, **arguments)
    if not verdict.passed:
        raise AssertionError(str(verdict))
    for warning in verdict.warnings:
        warnings.warn(f"{op}: {warning}", stacklevel=2)
