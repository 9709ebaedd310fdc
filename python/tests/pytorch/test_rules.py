import pytest
import torch

import npuref


def is_close_in_pytorch(actual, expected, **figures):
    try:
        torch.testing.assert_close(actual, expected, **figures)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("figures", [{}, {"rtol": 3e-3, "atol": 1e-3}], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_the_torch_rule_agrees_with_pytorch_beside_the_threshold(dtype, figures):
    default_rtol = {torch.float16: 1e-3, torch.bfloat16: 1.6e-2, torch.float32: 1.3e-6}[dtype]
    tolerance = figures or {"rtol": default_rtol, "atol": 1e-5}
    generator = torch.Generator().manual_seed(1)
    uniform = torch.rand(2, 100_000, generator=generator, dtype=torch.float64)
    expected = (10 ** (7 * uniform[0] - 5)).to(dtype)
    allowed = tolerance["atol"] + tolerance["rtol"] * expected.double()
    actual = (expected.double() + allowed * (0.9 + 0.2 * uniform[1])).to(dtype)
    is_close = torch.isclose(actual, expected, **tolerance)
    assert 0 < is_close.sum() < len(is_close)
    assert npuref.compare(actual[is_close], expected[is_close], rule="torch", **figures)
    verdict = npuref.compare(actual, expected, rule="torch", **figures)
    assert verdict.outputs["got"].mismatches == (~is_close).sum()


@pytest.mark.parametrize("difference", [1, 2])
def test_the_torch_rule_applies_figures_to_integers_as_pytorch_does(difference):
    expected = torch.tensor([5, -7], dtype=torch.int8)
    figures = {"rtol": 0, "atol": 1}
    verdict = npuref.compare(expected + difference, expected, rule="torch", **figures)
    assert verdict.passed == is_close_in_pytorch(expected + difference, expected, **figures)
