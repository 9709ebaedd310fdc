import numpy as np
import pytest

import npuref

CASES = [
    npuref.Case(f'{{"op": "matrix_diag", "dtype": "i32", "shape": [3, {width}], "seed": 1}}')
    for width in (2, 40)
]


def diagonal(trial):
    x = trial.inputs["x"]
    return x[..., None] * np.eye(x.shape[-1], dtype=x.dtype)


def counts(report):
    return report.passed, report.failed, report.skipped


def test_derived_cases_survive_a_file_and_pass(tmp_path):
    cases = npuref.cases("histogram", dtypes="f16", max_elements=2000, bins=7)
    path = tmp_path / "cases.jsonl"
    path.write_text("".join(f"{case}\n" for case in cases), encoding="utf-8")
    assert list(map(str, npuref.read_cases(path))) == list(map(str, cases))
    assert counts(npuref.test(cases)) == (len(cases), 0, 0)
    for case in cases:
        arguments = case.arguments()
        assert (arguments["x"].dtype, arguments["x"].shape) == (np.float16, case.shape)
        assert npuref.histogram(**arguments).shape == (7,)


def test_a_right_kernel_passes():
    report = npuref.test(CASES, diagonal)
    assert report
    assert repr(report) == "TestReport(passed=2, failed=0, inconclusive=0, skipped=0)"


def test_a_failure_is_shrunk():
    def wrong_from_width_9(trial):
        return diagonal(trial) + (trial.case.shape[-1] >= 9)

    report = npuref.test(CASES, wrong_from_width_9)
    assert (bool(report), counts(report)) == (False, (1, 1, 0))
    assert "9]" in str(report)


def test_a_kernel_cannot_pass_by_changing_its_inputs():
    def zeroing(trial):
        trial.inputs["x"][...] = 0
        return diagonal(trial)

    assert counts(npuref.test(CASES, zeroing)) == (0, 2, 0)


@pytest.mark.parametrize(
    ("error", "expected"), [(npuref.SkipCase, (0, 0, 2)), (RuntimeError, (0, 2, 0))]
)
def test_an_exception_skips_or_fails_its_case(error, expected):
    def raising(_trial):
        raise error("too wide")

    report = npuref.test(CASES, raising)
    assert (bool(report), counts(report)) == (False, expected)
    assert "too wide" in str(report)


def test_a_case_whose_dtype_the_framework_lacks_is_skipped():
    case = npuref.Case('{"op": "matrix_diag", "dtype": "hif8", "shape": [2, 3]}')
    report = npuref.test([*CASES, case], diagonal)
    assert (bool(report), counts(report)) == (True, (2, 0, 1))


def test_ctrl_c_ends_the_test():
    def interrupted(_trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        npuref.test(CASES, interrupted)
