"""The peers of dynamic_scatter and its gradient. Their data-dependent sizes rule JAX out."""

from functools import partial
from typing import Any

import numpy as np
import torch
from cells import Arrays, Cell
from eager import groups_of, keys_of, scatter_grad
from frameworks import Contenders, compiled_contender, to_torch


def forward_in_numpy(reduce: str, feats: Any, coors: Any) -> Arrays:
    keys = keys_of(coors)
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(np.maximum(keys[order], -1), prepend=-1))
    counts = np.diff(starts, append=len(keys))
    rows = feats.take(order, 0)
    reduced = (np.maximum if reduce == "max" else np.add).reduceat(rows, starts)
    outputs = {
        "voxel_coors": coors[order[starts]],
        "prefix_sum_point_per_voxel": starts,
        "argsort_coor": order,
    }
    if reduce == "mean":
        reduced /= counts[:, None]
    if reduce == "max":
        # Ties are not broken, which only makes this peer faster.
        mask = np.zeros((len(keys), -(-feats.shape[1] // 8)), np.uint8)
        wins = rows[starts[0] :] == reduced.repeat(counts, 0)
        mask[order[starts[0] :]] = np.packbits(wins, axis=1, bitorder="little")
    return {"voxel_feats": reduced, **outputs}


def gradient_in_numpy(reduce: str, **t: Any) -> Arrays:
    g, starts, order = t["grad_voxel_feats"], t["prefix_sum_point_per_voxel"], t["argsort_coor"]
    counts = np.diff(starts, prepend=0, append=len(order))
    padded = np.zeros((len(g) + 1, g.shape[1]), np.float32)
    padded[1:] = g / counts[1:, None].astype(np.float32) if reduce == "mean" else g
    groups = np.empty(len(order), np.intp)
    groups[order] = np.arange(len(counts)).repeat(counts)
    dx = padded.take(groups, 0)
    if reduce == "max":
        dx *= np.unpackbits(t["compare_mask"], axis=1, count=g.shape[1], bitorder="little")
    return {"grad_feats": dx}


def contenders(cell: Cell, inputs: Arrays) -> Contenders:
    reduce = cell.attributes["reduce"]
    if cell.op == "dynamic_scatter":
        return {"NumPy": partial(forward_in_numpy, reduce, **inputs)}

    def gradient(**t: Any) -> Arrays:
        return scatter_grad(reduce, **t)

    return {
        **compiled_contender(gradient, inputs),
        "NumPy": partial(gradient_in_numpy, reduce, **inputs),
    }


def gather_with_ready_map(inputs: Arrays) -> Contenders:
    t = to_torch(inputs)
    groups = groups_of(t["prefix_sum_point_per_voxel"], t["argsort_coor"])
    padded = torch.nn.functional.pad(t["grad_voxel_feats"], (0, 0, 1, 0))
    kept = padded[groups]
    return {"gather": lambda: {"grad_feats": torch.index_select(padded, 0, groups, out=kept)}}
