"""The histograms' goldens against `torch.histc` in f32."""

import math

import pytest
import torch

import npuref

INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
both = pytest.mark.parametrize("op", ["histogram", "histc"])


@pytest.fixture
def agree(note_difference):
    def compare(op, x, **attributes):
        counts = npuref.golden(op, x=x, **attributes)["y"]
        difference = (counts - torch.histc(x.float(), **attributes)).abs().max().item()
        note_difference(f"{op}: f32", difference)
        assert difference == 0

    return compare


def drawn(shape, dtype, low, high):
    options = {"dtype": dtype, "shape": shape, "ranges": {"x": (low, high)}}
    return npuref.generate("histc", framework="torch", **options)["x"]


@both
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, *INTEGERS], ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (100_003,), (7, 3, 65), (2,) * 8], ids=str)
@pytest.mark.parametrize("bins", [1, 7, 100, 4099])
def test_random_data(agree, op, dtype, shape, bins):
    agree(op, drawn(shape, dtype, 0, 127), bins=bins, min=3, max=120)


@both
@pytest.mark.parametrize("bins", [3, 10, 100, 1000, 65537])
@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (-4.0, 4.0), (-0.375, 1000.125)])
def test_every_edge_and_its_neighbours(agree, op, bins, low, high):
    edges = torch.linspace(low, high, bins + 1, dtype=torch.float64).float()
    beside = [edges.nextafter(torch.tensor(side)) for side in (-math.inf, math.inf)]
    agree(op, torch.cat([edges, *beside]), bins=bins, min=low, max=high)


@both
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_special_values(agree, op, dtype):
    x = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-45, -1e-45, 1, -1], dtype=dtype)
    agree(op, x, bins=4, min=-1, max=1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, *INTEGERS], ids=str)
@pytest.mark.parametrize(("low", "high"), [(2, 90), (5, 5)])
def test_histc_takes_its_range_from_the_data(agree, dtype, low, high):
    agree("histc", drawn((5000,), dtype, low, high), bins=9)


def test_both_refuse_to_take_a_range_from_a_nan():
    x = torch.tensor([1, math.nan])
    with pytest.raises(RuntimeError, match="not finite"):
        torch.histc(x)
    with pytest.raises(ValueError, match=r"(?i)nan"):
        npuref.histc(x)


def test_deliberately_f16_is_binned_and_counted_wider_than_in_pytorch():
    x = torch.ones(2049, dtype=torch.float16)
    assert npuref.histc(x, bins=1).tolist() == [2049]
    assert torch.histc(x, bins=1).tolist() == [2048]


def test_f16_bounds_are_rounded_to_f16_before_binning():
    x = torch.rand(3000, generator=torch.Generator().manual_seed(0)).half()
    counts = npuref.histc(x, bins=200, min=0.1, max=0.7).tolist()
    low, high = torch.tensor([0.1, 0.7]).half().tolist()
    assert counts == torch.histc(x.float(), 200, low, high).tolist()
    assert counts != torch.histc(x.float(), 200, 0.1, 0.7).tolist()


def test_deliberately_integers_are_binned_exactly():
    x, attributes = torch.tensor([2**25 - 1]), {"bins": 2, "min": 0, "max": 2**26}
    assert npuref.histc(x, **attributes).tolist() == [1, 0]
    assert torch.histc(x.float(), **attributes).tolist() == [0, 1]


def test_deliberately_histogram_never_takes_its_range_from_the_data():
    x, attributes = torch.tensor([0.5, 10.0]), {"bins": 2, "min": 0, "max": 0}
    assert npuref.histogram(x, **attributes).tolist() == [0, 1]
    assert torch.histc(x, **attributes).tolist() == [1, 1]
