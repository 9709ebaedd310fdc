"""The problems that npuref and its peers are timed on. A seed draws their shapes and data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import clouds
import ml_dtypes
import numpy as np

import npuref

Arrays = dict[str, Any]
NORMS = ("deep_norm", "deep_norm_grad", "add_layer_norm", "add_layer_norm_grad")
SCATTERS = ("dynamic_scatter", "dynamic_scatter_grad")
DTYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
}


@dataclass(frozen=True)
class Cell:
    op: str
    dtype: str
    shape: tuple[int, ...]
    label: str
    make_inputs: Callable[[], Arrays]
    attributes: dict[str, Any] = field(default_factory=dict)
    with_oracle: bool = False

    @property
    def name(self) -> str:
        return f"{self.op} {self.dtype} {'x'.join(map(str, self.shape))} {self.label}"

    def row(self, seconds: dict[str, float], **more: Any) -> dict[str, Any]:
        return {"cell": self.name, "op": self.op, "label": self.label, "seconds": seconds, **more}


def unaligned(array: Any) -> Any:
    """A copy that starts one element past a cache line."""
    room = np.empty(array.size + 64, array.dtype)
    start = -room.ctypes.data % 64 // array.itemsize + 1
    moved = room[start : start + array.size].reshape(array.shape)
    moved[...] = array
    return moved


def generated(op: str, dtype: str, shape: tuple[int, ...], seed: int, shift: bool) -> Arrays:
    inputs = npuref.generate(op, dtype=dtype, shape=shape, seed=seed)
    return {name: unaligned(array) if shift else array for name, array in inputs.items()}


def norm_cells(random: np.random.Generator, seed: int) -> Iterator[Cell]:
    def near(count: int) -> int:
        return int(count * random.uniform(0.8, 1.25))

    floats = ("f32", "f16", "bf16")
    for turn, op in enumerate(NORMS):
        plain = {
            "small": (near(8), int(random.choice([512, 768, 1024]))),
            "medium": (near(512), int(random.choice([768, 1024, 1280]))),
            "large": (near(8192), int(random.choice([3072, 4096, 5120]))),
        }
        awkward = {
            "medium, odd and unaligned": (near(512), near(1000) | 1),
            "medium, short rows": (near(10000), near(40)),
            "large, odd width": (near(20000), near(1500) | 1),
            "large, very long rows": (near(64), near(400000)),
        }
        chosen = [(dtype, *entry) for entry in plain.items() for dtype in floats]
        chosen += [(floats[(turn + i) % 3], *entry) for i, entry in enumerate(awkward.items())]
        for dtype, label, shape in chosen:
            make = partial(generated, op, dtype, shape, seed, "unaligned" in label)
            yield Cell(op, dtype, shape, label, make, with_oracle=label in plain)


def top_of(dtype: str) -> int:
    return 100 if dtype == "i8" else 200


def values(dtype: str, count: int, order: str, seed: int) -> Arrays:
    x = np.random.default_rng(seed).uniform(0, top_of(dtype), count).astype(DTYPES[dtype])
    if order == "constant":
        x[2:] = 77
    return {"x": np.sort(x) if order == "sorted" else x}


def count_cells(random: np.random.Generator, seed: int) -> Iterator[Cell]:
    sizes = {"small": 8_000, "medium": 1_000_000, "large": 24_000_000}
    chosen = [(dtype, size, "spread", 100) for size in sizes for dtype in ("f32", "f16", "i32")]
    usual = set(chosen)
    chosen += [(dtype, "medium", "spread", 100) for dtype in ("i8", "u8", "i16", "i64")]
    chosen += [("f32", "large", order, 100) for order in ("constant", "sorted")]
    chosen += [("f32", "large", "spread", 65536)]
    for op in ("histogram", "histc"):
        for dtype, size, order, bins in chosen:
            count = int(sizes[size] * random.uniform(0.8, 1.25))
            label = f"{size}, {order}, {bins} bins"
            make = partial(values, dtype, count, order, seed)
            bounds = {"min": 0, "max": top_of(dtype)} if op == "histogram" else {}
            is_usual = (dtype, size, order, bins) in usual
            yield Cell(op, dtype, (count,), label, make, {"bins": bins, **bounds}, is_usual)


def diagonal_cells(random: np.random.Generator, seed: int) -> Iterator[Cell]:
    sizes = {"small": 8_000, "medium": 1_000_000, "large": 64_000_000}
    chosen = [(dtype, size, 64) for size in sizes for dtype in ("f32", "f16")]
    chosen += [
        ("f32", "large", 4),
        ("f32", "large", 4096),
        ("u8", "medium", 7),
        ("i64", "medium", 200),
    ]

    def draw(size: str, usual: int) -> tuple[int, int]:
        side = round(usual * random.uniform(0.8, 1.25))
        return max(sizes[size] // side**2, 2), side

    def cell(dtype: str, size: str, shape: tuple[int, int], with_oracle: bool) -> Cell:
        make = partial(generated, "matrix_diag", dtype, shape, seed, False)
        return Cell("matrix_diag", dtype, shape, size, make, with_oracle=with_oracle)

    for dtype, size, usual in chosen:
        yield cell(dtype, size, draw(size, usual), usual == 64)
    # NumPy has no type for hif8.
    covered = {"hif8", *(dtype for dtype, _, _ in chosen)}
    shape = draw("medium", 32)
    for dtype in npuref.OPERATORS["matrix_diag"].dtypes:
        if dtype not in covered:
            yield cell(dtype, "medium", shape, False)


def voxel_cell(
    op: str, label: str, shape: tuple[int, int], reduce: str, points: Callable[[], Arrays]
) -> Cell:
    make = partial(clouds.inputs_of, op, reduce, points)
    return Cell(op, "f32", shape, label, make, {"reduce": reduce}, with_oracle=shape[0] < 1e6)


def voxel_cells(random: np.random.Generator, seed: int) -> Iterator[Cell]:
    drawn = [
        ("small", 1000, 4, "even"),
        ("medium", 30_000, 5, "lidar-like"),
        ("medium", 20_000, 64, "even"),
        ("large", 400_000, 64, "lidar-like"),
    ]
    chosen = [(*each, reduce) for each in drawn for reduce in ("sum", "mean", "max")]
    chosen += [("large", 2_000_000, 3, "lidar-like", "mean")]
    chosen += [("large", 2_000_000, 4, "even", "max")]
    for op in SCATTERS:
        for size, points, channels, occupancy, reduce in chosen:
            shape = (int(points * random.uniform(0.8, 1.25)), channels)
            make = partial(clouds.drawn, shape, occupancy, seed)
            yield voxel_cell(op, f"{size}, {reduce}, {occupancy}", shape, reduce, make)


def recorded_cells(frames: Iterable[clouds.Frame], seed: int) -> Iterator[Cell]:
    """Each frame as detectors use it: its own features in voxels, or learnt ones in pillars."""
    for frame, op in product(frames, SCATTERS):
        points, own_channels = frame.rows.shape
        for size, grid, copies, channels, reduce in [
            ("medium", "voxels", 1, own_channels, "mean"),
            ("medium", "pillars", 1, 64, "max"),
            ("large", "pillars", min(-(-400_000 // points), clouds.MOST_COPIES), 64, "max"),
        ]:
            make = partial(clouds.recorded, frame, grid, copies, channels, seed)
            label = f"{size}, {reduce}, {frame.name} in {grid}"
            yield voxel_cell(op, label, (copies * points, channels), reduce, make)


def one_for_each_operator(label: str, rows: int, width: int, seed: int) -> Iterator[Cell]:
    """Cells whose largest tensor has about `rows * width` elements."""
    for op in NORMS:
        make = partial(generated, op, "f16", (rows, width), seed, False)
        yield Cell(op, "f16", (rows, width), label, make)
    for op, bounds in (("histogram", {"min": 0, "max": 200}), ("histc", {})):
        make = partial(values, "f32", rows * width, "spread", seed)
        yield Cell(op, "f32", (rows * width,), label, make, {"bins": 100, **bounds})
    side = min(width, 64)
    shape = (max(rows * width // side**2, 1), side)
    make = partial(generated, "matrix_diag", "f32", shape, seed, False)
    yield Cell("matrix_diag", "f32", shape, label, make)
    shape = (rows * width // side, side)
    make = partial(clouds.drawn, shape, "lidar-like", seed)
    for op in SCATTERS:
        yield voxel_cell(op, f"{label}, max, lidar-like", shape, "max", make)


def all_cells(seed: int, frames: Iterable[clouds.Frame]) -> list[Cell]:
    random = np.random.default_rng(seed)
    families = (norm_cells, count_cells, diagonal_cells, voxel_cells)
    drawn = [cell for family in families for cell in family(random, seed)]
    return [*drawn, *recorded_cells(frames, seed)]
