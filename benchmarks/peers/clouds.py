"""Point clouds for the scatters' cells: drawn from a seed, or recorded by a LiDAR."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import npuref

Arrays = dict[str, Any]

# A usual detector's range and cell sizes, in metres.
LOW, HIGH = (-51.2, -51.2, -5.0), (51.2, 51.2, 3.0)
CELL_SIZES = {"pillars": (0.2, 0.2, 8.0), "voxels": (0.1, 0.1, 0.2)}
# Copies in pillars lie one above the other, and the vendor's grid is this high.
MOST_COPIES = 256


@dataclass(frozen=True)
class Frame:
    name: str
    rows: Any


def read_frame(path: Path, columns: str) -> Frame:
    width = int(columns) if columns.isdecimal() else 0
    size = path.stat().st_size if path.is_file() else 0
    if width < 3 or size == 0 or size % (4 * width) != 0:
        raise SystemExit(
            f"'{path}' is not a file of float32 rows with {columns} columns, x, y and z first; "
            "give 4 for a KITTI frame and 5 for a nuScenes one"
        )
    return Frame(path.stem.split("_")[0], np.fromfile(path, "<f4").reshape(-1, width))


def drawn(shape: tuple[int, int], occupancy: str, seed: int) -> Arrays:
    """Points in pillars: even, or thinning with distance from a sensor as a LiDAR's do."""
    random = np.random.default_rng(seed)
    side = int((shape[0] / 4) ** 0.5)
    if occupancy == "even":
        cells = random.integers(0, side, (shape[0], 2))
    else:
        angle = random.uniform(0, 2 * np.pi, shape[0])
        reach = side * random.uniform(0, 1, shape[0]) ** 2
        cells = np.stack([side + reach * np.cos(angle), side + reach * np.sin(angle)], 1)
    coors = np.pad(cells.astype(np.int32), ((0, 0), (0, 1)))
    coors[random.uniform(size=shape[0]) < 0.05] = -1
    return {"feats": random.standard_normal(shape, np.float32), "coors": coors}


def recorded(frame: Frame, grid: str, copies: int, channels: int, seed: int) -> Arrays:
    """A batch of copies of a frame, each turned by a random angle about the sensor."""
    random = np.random.default_rng(seed)
    x, y, z = frame.rows[:, :3].T
    batch = []
    for copy, angle in enumerate(random.uniform(0, 2 * np.pi, copies)):
        turned = (x + 1j * y) * np.exp(1j * angle)
        places = np.stack([turned.real, turned.imag, z], 1)
        inside = ((places >= LOW) & (places < HIGH)).all(1, keepdims=True)
        batch.append(np.where(inside, (places - LOW) // CELL_SIZES[grid] + (0, 0, copy), -1))
    coors = np.concatenate(batch).astype(np.int32)
    if channels == frame.rows.shape[1]:
        return {"feats": np.tile(frame.rows, (copies, 1)), "coors": coors}
    return {"feats": random.standard_normal((len(coors), channels), np.float32), "coors": coors}


def inputs_of(op: str, reduce: Any, points: Callable[[], Arrays]) -> Arrays:
    if op == "dynamic_scatter":
        return points()
    saved = npuref.dynamic_scatter(**points(), reduce=reduce)._asdict()
    kept = {
        name: saved[name] for name in ("prefix_sum_point_per_voxel", "argsort_coor", "compare_mask")
    }
    return {"grad_voxel_feats": saved["voxel_feats"], **kept}
