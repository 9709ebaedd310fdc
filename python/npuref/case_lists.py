"""Lists of cases, and testing a kernel on one."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from . import _core
from ._arguments import (
    DType,
    Framework,
    Names,
    Tensor,
    Tensors,
    is_torch,
    listed,
    named_outputs,
    valid_seed,
)
from .reports import Plan, TestReport


class Case:
    """One problem and how to draw its inputs, from a line of JSON Lines; `str` gives the line."""

    def __init__(self, line: str) -> None:
        self._line = _core.tidy_case(line)
        entry = json.loads(self._line)
        self.name: str = entry.get("name", "")
        self.op: str = entry["op"]
        self.dtype: str = entry["dtype"]
        self.shape: tuple[int, ...] = tuple(entry["shape"])

    def arguments(self, framework: Framework = "numpy") -> dict[str, Any]:
        """Its seeded inputs, attributes and device, as the operator's function takes them."""
        return _core.case_arguments(self._line, is_torch(framework))

    def __str__(self) -> str:
        return self._line

    def __repr__(self) -> str:
        return f"Case({self._line!r})"


class Trial(NamedTuple):
    """What a kernel is given. `plan` is None where the device has no sound one."""

    case: Case
    inputs: dict[str, Tensor]
    attributes: dict[str, Any]
    plan: Plan | None


def cases(
    op: str,
    /,
    *,
    dtypes: Sequence[DType] | DType = (),
    max_elements: int | None = None,
    random: int = 0,
    seed: int = 0,
    **attributes: Any,
) -> list[Case]:
    """A short list that reaches every tiling key and boundary of the operator's planner.

    Args:
        op: The operator.
        dtypes: Of the principal input; by default, all that it may have.
        max_elements: No tensor of any case has more.
        random: How many cases of seeded shapes to add.
        seed: Chooses those shapes, and all values.
        **attributes: Those to hold fixed, and `soc`, `cores` and `ub_bytes`.
    """
    wanted = list(dtypes) if isinstance(dtypes, list | tuple) else [dtypes]
    call = _core.Call(op, attributes)
    lines = _core.derive_cases(call, wanted, max_elements, random, valid_seed(seed))
    return [Case(line) for line in lines]


def read_cases(path: str | os.PathLike[str], *, seed: int = 0) -> list[Case]:
    """Reads JSON Lines, a TTK CSV or an ATK JSON. `seed` is for entries that name none."""
    return [Case(line) for line in _core.read_cases(os.fsencode(path), valid_seed(seed))]


def test(
    cases: Iterable[Case],
    kernel: Callable[[Trial], Tensors] | None = None,
    *,
    framework: Framework = "numpy",
    outputs: Names = (),
    rule: Names = (),
    rtol: float | None = None,
    atol: float | None = None,
    ratio: float | None = None,
    intermediates: DType = "f32",
) -> TestReport:
    """Runs a kernel on each case, checks its outputs, and shrinks failures to small cases.

    Args:
        cases: From `cases` or `read_cases`.
        kernel: Gives a trial's outputs, as `check` takes them, on the calling thread. `SkipCase`
            skips the case, and any other exception fails it. Without one, npuref checks itself.
        framework: Whose tensors the kernel is given.
        outputs: Those to judge; by default, all.
        rule: As in `check`, like the rest.
        rtol: See `check`.
        atol: See `check`.
        ratio: See `check`.
        intermediates: See `check`.
    """

    def run(
        line: str, inputs: dict[str, Tensor], attributes: dict[str, Any], plan: Any
    ) -> dict[str, Tensor]:
        assert kernel is not None
        trial = Trial(Case(line), inputs, attributes, plan and Plan(*plan))
        return named_outputs(trial.case.op, kernel(trial))

    return TestReport(
        *_core.test_cases(
            [str(case) for case in cases],
            None if kernel is None else run,
            is_torch(framework),
            listed(outputs),
            _core.make_rules(listed(rule), rtol, atol, ratio),
            intermediates,
        )
    )


test.__test__ = False  # type: ignore[attr-defined]  # It is nothing for pytest to collect.
