"""Times the npuref command: its start-up, and files in to files out beside a PyTorch script."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import eager
import numpy as np
from cells import Arrays, Cell
from race import Timer, best_seconds
from verification import verify

import npuref


def process_timer(command: Sequence[str | Path], makes: Path | None = None) -> Timer:
    def seconds() -> float:
        if makes is not None and makes.exists():
            shutil.rmtree(makes)
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return lambda calls: sum(seconds() for _ in range(calls))


def start_up_seconds(program: Path) -> float:
    return best_seconds({"list": process_timer([program, "list"])})["list"]


def load(folder: Path) -> Arrays:
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def time_command(cell: Cell, program: Path) -> dict[str, Any]:
    inputs = cell.make_inputs()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ours, theirs = folder / "ours", folder / "theirs"
        command: list[str | Path] = [program, "run", cell.op, "--out", ours]
        for name, array in inputs.items():
            np.save(folder / name, array)
            command += ["--in", f"{name}={folder / name}.npy"]
        for name, value in cell.attributes.items():
            command += ["--attr", f"{name}={value}"]
        script = [sys.executable, eager.__file__, cell.op, temporary, str(theirs)]
        timers = {
            "command": process_timer(command, ours),
            "script": process_timer([*script, json.dumps(cell.attributes)], theirs),
        }
        seconds = best_seconds(timers, rounds=2)
        outputs = load(ours)
        npuref.testing.assert_matches(cell.op, got=outputs, **inputs, **cell.attributes)
        verify(cell, "the script", load(theirs), outputs)
    return cell.row(seconds)
