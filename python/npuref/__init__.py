"""Ascend NPU operators on any CPU: results, goldens, tiling plans and verdicts.

Each operator is a function of this package, such as `deep_norm`. NumPy arrays in give NumPy
arrays out, and PyTorch tensors in give PyTorch tensors out.
"""

from . import operators, testing
from ._core import NoPlanError, SkipCase
from ._core import version as _version
from .calls import check, compare, generate, golden, plan, sim
from .case_lists import Case, Trial, cases, read_cases, test
from .operators import *  # noqa: F403
from .registry import OPERATORS, Operator
from .reports import Plan, Simulation, TestReport, Verdict
from .runtime import active_isa, limit_threads, thread_count

__version__ = _version()

__all__ = [
    "OPERATORS",
    "Case",
    "NoPlanError",
    "Operator",
    "Plan",
    "Simulation",
    "SkipCase",
    "TestReport",
    "Trial",
    "Verdict",
    "active_isa",
    "cases",
    "check",
    "compare",
    "generate",
    "golden",
    "limit_threads",
    "plan",
    "read_cases",
    "sim",
    "test",
    "testing",
    "thread_count",
]
__all__ += operators.__all__
