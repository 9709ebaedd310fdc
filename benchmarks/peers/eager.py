"""Each operator in eager PyTorch, and a script that takes it from files to files.

    python eager.py OP INPUT_DIR OUTPUT_DIR ATTRIBUTES_JSON

It imports nothing but NumPy and PyTorch, so that the script starts as fast as a user's would.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

Arrays = dict[str, Any]
ALPHA = 0.3
EPSILON = {"deep_norm": 1e-6, "add_layer_norm": 1e-5}


def norm(op: str, scale: Any, shift: Any, **t: Any) -> Arrays:
    """PyTorch's own layer-norm kernels. They give f32 statistics and sums for f32 parameters."""
    z = torch.add(t["gx"], t["x"], alpha=ALPHA) if "gx" in t else t["x1"] + t["x2"]
    if op in EPSILON:
        y, mean, rstd = torch.native_layer_norm(z, scale.shape, scale, shift, EPSILON[op])
        return {"y": y, "mean": mean, "rstd": rstd}
    dz, dgamma, dbeta = torch.ops.aten.native_layer_norm_backward.default(
        t["dy"], z, scale.shape, t["mean"], t["rstd"], scale, shift, (True, True, True)
    )
    gradients = {"dx": ALPHA * dz, "dgx": dz} if "gx" in t else {"dx": dz}
    return {**gradients, "dgamma": dgamma, "dbeta": dbeta}


def histogram(x: Any, bins: int, **bounds: float) -> Arrays:
    # torch.histc takes no integers, and its f16 counts stop at 2048.
    return {"y": torch.histc(x if x.dtype == torch.float64 else x.float(), bins, **bounds)}


def keys_of(coors: Any) -> Any:
    """A dropped point has -1 throughout, so its key is negative."""
    return (coors[:, 0] << 19) + (coors[:, 1] << 8) + coors[:, 2]


def scatter(reduce: str, feats: Any, coors: Any) -> Arrays:
    keys, order = torch.sort(keys_of(coors), stable=True)
    counts = torch.unique_consecutive(keys, return_counts=True)[1]
    ends = counts.cumsum(0)
    # The first group is the dropped points.
    reduced = torch.nn.functional.embedding_bag(order, feats, ends - counts, mode=reduce)
    if reduce == "max":
        wins = feats == reduced.index_select(0, groups_of(ends[:-1], order))
        np.packbits(wins.numpy(), axis=1, bitorder="little")
    return {
        "voxel_feats": reduced[1:],
        "voxel_coors": coors[order[ends[:-1]]],
        "prefix_sum_point_per_voxel": ends[:-1],
        "argsort_coor": order,
    }


def groups_of(starts: Any, order: Any) -> Any:
    """Each point's voxel, counted from 1; 0 for a dropped point."""
    steps = torch.zeros(len(order), dtype=torch.int64).index_fill_(0, starts.long(), 1)
    return torch.empty_like(steps).scatter_(0, order.long(), steps.cumsum(0))


def scatter_grad(reduce: str, **t: Any) -> Arrays:
    g, starts, order = t["grad_voxel_feats"], t["prefix_sum_point_per_voxel"], t["argsort_coor"]
    if reduce == "mean":
        g = g / torch.diff(starts, append=starts.new_tensor([len(order)]))[:, None]
    dx = torch.nn.functional.pad(g, (0, 0, 1, 0)).index_select(0, groups_of(starts, order))
    if reduce == "max":
        bits = t["compare_mask"][:, :, None] >> torch.arange(8, dtype=torch.uint8) & 1
        dx = dx * bits.flatten(1)[:, : g.shape[1]]
    return {"grad_feats": dx}


def prepared(op: str, attributes: dict[str, Any], t: Arrays) -> Callable[[], Arrays]:
    if op in ("histogram", "histc"):
        return partial(histogram, **t, **attributes)
    if op == "matrix_diag":
        return lambda: {"y": torch.diag_embed(t["x"])}
    if "reduce" in attributes:
        function = scatter if op == "dynamic_scatter" else scatter_grad
        return partial(function, attributes["reduce"], **t)
    wide = torch.promote_types(t["gamma"].dtype, torch.float32)
    scale = t["gamma"].to(wide)
    return partial(norm, op, scale, t["beta"].to(wide) if "beta" in t else scale, **t)


def golden(op: str, attributes: dict[str, Any], t: Arrays, dtypes: dict[str, Any]) -> Arrays:
    """What a golden script does: widen what it computes with, call PyTorch, and round."""
    if op != "matrix_diag":
        t = {name: x.double() if x.is_floating_point() else x for name, x in t.items()}
    return {name: y.to(dtypes[name]) for name, y in prepared(op, attributes, t)().items()}


def files_to_files(op: str, source: str, target: str, attributes: str) -> None:
    paths = Path(source).glob("*.npy")
    tensors = {path.stem: torch.from_numpy(np.load(path, mmap_mode="c")) for path in paths}
    Path(target).mkdir()
    for name, tensor in prepared(op, json.loads(attributes), tensors)().items():
        np.save(Path(target) / name, tensor.numpy())


if __name__ == "__main__":
    files_to_files(*sys.argv[1:])
