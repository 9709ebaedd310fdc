"""The scatter pair against `scatter_reduce` and autograd; matrix_diag against `diag_embed`."""

import math

import pytest
import torch

import npuref

SAVED = ("prefix_sum_point_per_voxel", "argsort_coor", "compare_mask")
every_reduction = pytest.mark.parametrize("reduce", ["sum", "mean", "max"])


def scatter(feats, coors, reduce):
    kept = (coors >= 0).all(dim=1)
    cells, voxel_of_point = coors[kept].unique(dim=0, return_inverse=True)
    index = voxel_of_point[:, None].expand(-1, feats.shape[1])
    # Autograd would count a starting value that equals the maximum as a tie; NaN equals nothing.
    voxels = feats.new_full((len(cells), feats.shape[1]), math.nan).scatter_reduce(
        0, index, feats[kept], {"max": "amax"}.get(reduce, reduce), include_self=False
    )
    return voxels, cells


def gradient(saved, grad_voxel_feats, reduce):
    inputs = {name: saved[name] for name in SAVED} | {"grad_voxel_feats": grad_voxel_feats}
    golden = npuref.golden("dynamic_scatter_grad", unrounded=True, reduce=reduce, **inputs)
    return golden["grad_feats"]


@every_reduction
@pytest.mark.parametrize(("points", "channels"), [(9, 1), (300, 7), (2000, 64), (64, 2049)])
def test_dynamic_scatter_chained_with_its_gradient(note_difference, reduce, points, channels):
    random = torch.Generator().manual_seed(points)
    # All distinct, so that no maximum is tied.
    feats = torch.randperm(points * channels, generator=random).view(points, channels) / 7 - 99
    coors = torch.randint(-1, 4, (points, 3), generator=random, dtype=torch.int32)
    leaf = feats.double().requires_grad_()
    voxels, cells = scatter(leaf, coors, reduce)
    grad_voxel_feats = torch.randn(voxels.shape, generator=random)
    voxels.backward(grad_voxel_feats.double())

    saved = npuref.golden(
        "dynamic_scatter", unrounded=True, feats=feats, coors=coors, reduce=reduce
    )
    assert torch.equal(saved["voxel_coors"], cells)
    for heading, golden, expected in [
        ("dynamic_scatter: float64", saved["voxel_feats"], voxels),
        (
            "dynamic_scatter_grad: autograd, chained",
            gradient(saved, grad_voxel_feats, reduce),
            leaf.grad,
        ),
    ]:
        difference = ((golden - expected).abs().max() / expected.abs().max()).item()
        note_difference(heading, difference)
        assert difference <= 1e-14


@every_reduction
@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf, -0.0, 1e-45])
def test_special_values_in_a_voxel(reduce, special):
    feats = torch.tensor([[special, -1.0], [-2.0, special], [special, special]])
    coors = torch.tensor([[0, 0, 0], [0, 0, 0], [1, 0, 0]], dtype=torch.int32)
    golden = npuref.golden("dynamic_scatter", feats=feats, coors=coors, reduce=reduce)
    expected = scatter(feats.double(), coors, reduce)[0].float()
    torch.testing.assert_close(golden["voxel_feats"], expected, rtol=0, atol=0, equal_nan=True)


def test_deliberately_the_first_of_tied_points_gets_the_whole_gradient():
    feats, coors = torch.ones(2, 1, requires_grad=True), torch.zeros(2, 3, dtype=torch.int32)
    scatter(feats, coors, "max")[0].sum().backward()
    assert feats.grad.tolist() == [[0.5], [0.5]]
    saved = npuref.golden("dynamic_scatter", feats=feats, coors=coors)
    assert gradient(saved, torch.ones(1, 1), "max").tolist() == [[1], [0]]


@pytest.mark.parametrize("dtype", sorted(set(npuref.OPERATORS["matrix_diag"].dtypes) - {"hif8"}))
@pytest.mark.parametrize("shape", [(1,), (130,), (0, 3), (5, 17), (2, 1, 2, 3, 1, 2, 9)], ids=str)
def test_matrix_diag_has_the_bits_of_diag_embed(note_difference, dtype, shape):
    x = npuref.generate("matrix_diag", dtype=dtype, shape=shape, framework="torch")["x"]
    if x.is_floating_point() and x.numel() > 4:
        x.view(-1)[:4] = torch.tensor([math.nan, math.inf, -0.0, 1e-40]).to(x.dtype)
    y, expected = npuref.golden("matrix_diag", x=x)["y"], torch.diag_embed(x)
    assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
    differing_bytes = (y.view(torch.uint8) != expected.view(torch.uint8)).sum().item()
    note_difference("matrix_diag: bits", differing_bytes)
    assert differing_bytes == 0
