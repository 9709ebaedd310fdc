"""The peers of histogram and histc."""

from typing import Any

import boost_histogram as bh
import fast_histogram
import jax.numpy as jnp
import numpy as np
import torch
from cells import Arrays, Cell
from frameworks import Contenders, jax_contender


def contenders(cell: Cell, inputs: Arrays) -> Contenders:
    bins = cell.attributes["bins"]
    low, high = cell.attributes.get("min", 0), cell.attributes.get("max", 0)
    data = inputs["x"]

    def bounds() -> tuple[float, float]:
        return (low, high) if low < high else (float(data.min()), float(data.max()))

    def closed_bounds() -> tuple[float, float]:
        """These two libraries leave the upper end out, so it is moved just past the data."""
        first, last = bounds()
        return first, last + 1e-9 * (last - first)

    def in_boost() -> Arrays:
        histogram = bh.Histogram(
            bh.axis.Regular(bins, *closed_bounds()), storage=bh.storage.Int64()
        )
        threads = torch.get_num_threads() if data.size > 100_000 else 1
        histogram.fill(data, threads=threads)
        return {"y": histogram.values()}

    def in_jax(x: Any) -> Arrays:
        x = x.astype(jnp.float32)
        first, last = (low, high) if low < high else (x.min(), x.max())
        index = jnp.minimum(((x - first) * bins / (last - first)).astype(jnp.int32), bins - 1)
        return {"y": jnp.bincount(jnp.where((x >= first) & (x <= last), index, bins), length=bins)}

    return {
        **jax_contender(in_jax, inputs),
        "NumPy": lambda: {
            "y": np.histogram(data.astype(np.float32, copy=False), bins, bounds())[0]
        },
        "boost-histogram": in_boost,
        "fast-histogram": lambda: {"y": fast_histogram.histogram1d(data, bins, closed_bounds())},
    }
