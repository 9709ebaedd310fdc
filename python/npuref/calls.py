"""What any operator can be asked.

`op` is an operator's name, and `arguments` are those of its function: inputs, attributes, `soc`,
`cores` and `ub_bytes`.
"""

from collections.abc import Mapping
from typing import Any

from . import _core
from ._arguments import (
    DType,
    Framework,
    Names,
    Shape,
    Tensor,
    Tensors,
    Tiling,
    described_call,
    is_torch,
    listed,
    named_outputs,
    read_tiling,
    valid_seed,
)
from .reports import Plan, Simulation, Verdict


def generate(
    op: str,
    /,
    *,
    shape: Shape,
    dtype: DType = "f32",
    seed: int = 0,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    dtypes: Mapping[str, DType] | None = None,
    framework: Framework = "numpy",
    **attributes: Any,
) -> dict[str, Tensor]:
    """Seeded inputs by name: the same bytes as on the command line, on every machine.

    Args:
        op: The operator.
        shape: Of the principal input.
        dtype: Of the principal input.
        seed: Chooses the values.
        ranges: For some inputs, the closed range to draw them from.
        dtypes: For some inputs, another dtype than the one that `dtype` implies.
        framework: Whose tensors to return.
        **attributes: The operator's. Pass the same ones to the call that takes these inputs.
    """
    call = described_call(op, dtype, shape, dtypes, attributes)
    return call.generate(valid_seed(seed), list((ranges or {}).items()), is_torch(framework))


def _make_call(
    op: str,
    shape: Shape | None,
    dtype: DType | None,
    dtypes: Mapping[str, DType] | None,
    arguments: dict[str, Any],
) -> _core.Call:
    """A call with the inputs in `arguments` or, given a `shape`, with inputs that have no data."""
    if shape is not None:
        return described_call(op, "f32" if dtype is None else dtype, shape, dtypes, arguments)
    if dtype is not None or dtypes is not None:
        raise TypeError(f"{op}: a dtype was given without a shape; give both, or the inputs alone")
    return _core.Call(op, arguments)


def plan(
    op: str,
    /,
    *,
    shape: Shape | None = None,
    dtype: DType | None = None,
    dtypes: Mapping[str, DType] | None = None,
    **arguments: Any,
) -> Plan:
    """The device's tiling for the given inputs, or for a `shape` and `dtype` as in `generate`.

    Raises:
        NoPlanError: The vendor's planner refuses this problem.
    """
    call = _make_call(op, shape, dtype, dtypes, arguments)
    return Plan(*call.plan())


def sim(
    op: str,
    /,
    *,
    tiling: Tiling | None = None,
    tiling_key: int | None = None,
    block_dim: int | None = None,
    dry_run: bool = False,
    shape: Shape | None = None,
    dtype: DType | None = None,
    dtypes: Mapping[str, DType] | None = None,
    **arguments: Any,
) -> Simulation:
    """Runs an operator on the simulated NPU.

    Args:
        op: The operator.
        tiling: A record to run in place of the planner's: a `Plan`, its `to_dict()` (edited or
            not), the record's bytes, or the vendor tests' string of words.
        tiling_key: The key that goes with that record.
        block_dim: The number of cores that it launches.
        dry_run: Check the tiling from shapes alone; the result then has no outputs.
        shape: Of the primary input, for a dry run without inputs, as in `plan`.
        dtype: Of the primary input, with `shape`.
        dtypes: For some inputs, another dtype than the one that `dtype` implies.
        **arguments: Those of the operator's function.
    """
    if shape is not None and not dry_run:
        raise TypeError(f"{op}: a shape has no data to simulate; give inputs, or dry_run=True")
    call = _make_call(op, shape, dtype, dtypes, arguments)
    launch = call.dry_run if dry_run else call.simulate
    return Simulation(*launch(read_tiling(call, tiling, tiling_key, block_dim)))


def golden(op: str, /, *, unrounded: bool = False, **arguments: Any) -> dict[str, Tensor]:
    """The right answer by output name: computed in float64, and rounded once.

    Args:
        op: The operator.
        unrounded: Gives each f32, f16 or bf16 output as float64, before that rounding.
        **arguments: Those of the operator's function.
    """
    if unrounded and arguments.get("out") is not None:
        raise TypeError(f"{op}: out takes rounded values only; leave out either it or unrounded")
    return _core.Call(op, arguments).golden(unrounded)


def check(
    op: str,
    /,
    got: Tensors,
    *,
    rule: Names = (),
    rtol: float | None = None,
    atol: float | None = None,
    ratio: float | None = None,
    baseline: Tensors | None = None,
    intermediates: DType = "f32",
    tiling: Tiling | None = None,
    **arguments: Any,
) -> Verdict:
    """Judges a kernel's outputs against the right answer, and diagnoses a failure.

    Args:
        op: The operator.
        got: Some outputs by name, or all of them as the operator's function returns them.
        rule: One or more to pass. By default each element must be within its own error bound.
        rtol: Replaces that figure of the rules "close", "mixed" and "torch". With no rule,
            any of these three figures selects "close".
        atol: Likewise.
        ratio: The share of the elements that "close" and "mixed" forgive.
        baseline: What the levels L0 to L2 measure against; by default, npuref's own result.
        intermediates: "f16" or "bf16" widens the bound for a kernel that rounds to it midway.
        tiling: The kernel's own record, as in `sim`, so that a diagnosis names its tiles.
        **arguments: Those of the operator's function.
    """
    call = _core.Call(op, arguments)
    return Verdict(
        call.check(
            named_outputs(op, got),
            _core.make_rules(listed(rule), rtol, atol, ratio),
            named_outputs(op, baseline),
            intermediates,
            read_tiling(call, tiling),
        )
    )


def compare(
    got: Tensor,
    golden: Tensor,
    *,
    rule: Names = (),
    rtol: float | None = None,
    atol: float | None = None,
    ratio: float | None = None,
    baseline: Tensor | None = None,
) -> Verdict:
    """Judges any tensor against your own golden, with the options of `check`."""
    tensors = {"got": got, "golden": golden} | ({} if baseline is None else {"baseline": baseline})
    return Verdict(_core.compare(tensors, _core.make_rules(listed(rule), rtol, atol, ratio)))
