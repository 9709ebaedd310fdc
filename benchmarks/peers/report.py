"""Summarises saved runs as Markdown. The first run fills the columns that name no run."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Run = dict[str, Any]
FACES = ("C++", "Python, out=", "Python")
PYTHON_FORMS = ("NumPy, out=", "NumPy", "PyTorch, out=", "PyTorch")
WORST_CELLS = 5


def ratio(row: Row, theirs: str = "peer", ours: str = "C++") -> float:
    return float(row["seconds"][row["peer"] if theirs == "peer" else theirs] / row["seconds"][ours])


def added_us(row: Row, form: str) -> float:
    return float(1e6 * (row["seconds"][form] - row["seconds"]["C++"]))


def allowed_us(row: Row) -> float:
    return float(0.5 + 0.3 * row["tensors"])


def title(run: Run) -> str:
    return f"{run['threads']} thread{'s' * (run['threads'] > 1)}, {run['isa'].upper()}"


def heading(run: Run) -> str:
    versions = ", ".join(f"{peer} {version}" for peer, version in run["versions"].items())
    return f"Seed {run['seed']}, {title(run)} (PyTorch: {run['torch_isa']}); {versions}"


def cell_line(row: Row) -> str:
    seconds = row["seconds"]
    words = [f"{row['cell']}: {row['peer']} {1e6 * seconds[row['peer']]:.1f} us"]
    words += [
        f"{face} {1e6 * seconds[face]:.1f} us ({ratio(row, ours=face):.2f}x)" for face in FACES
    ]
    words += [
        f"{name} {ratio(row, *pair):.2f}"
        for name, pair in OTHER_RATIOS.items()
        if pair[0] in seconds
    ]
    return "  ".join(words)


def call_line(row: Row) -> str:
    added = "  ".join(f"{form} +{added_us(row, form):.2f}" for form in PYTHON_FORMS)
    in_cpp = 1e6 * row["seconds"]["C++"]
    return f"{row['cell']}: C++ {in_cpp:.2f} us  {added}  target +{allowed_us(row):.1f}"


def command_line(row: Row) -> str:
    times = "  ".join(f"{name} {1e3 * seconds:.0f} ms" for name, seconds in row["seconds"].items())
    return f"{row['cell']}: {times} ({ratio(row, 'script', 'command'):.1f}x)"


LINES: dict[str, Callable[[Row], str]] = {
    "cells": cell_line,
    "calls": call_line,
    "commands": command_line,
}
OTHER_RATIOS = {
    "Share of streaming": ("stream", "C++"),
    "golden": ("float64", "golden"),
    "check": ("assert_close", "check"),
    "Gather": ("gather", "C++"),
}


def spread(theirs: str, ours: str, rows: list[Row]) -> str:
    """The geometric mean, and the worst cell in parentheses."""
    ratios = [ratio(row, theirs, ours) for row in rows if theirs in ("peer", *row["seconds"])]
    if len(ratios) < 2:
        return "".join(f"{each:.2f}" for each in ratios)
    return f"{geometric_mean(ratios):.2f} ({min(ratios):.2f})"


def overheads(rows: list[Row]) -> str:
    if len(rows) != 1:
        return ""
    added = (added_us(rows[0], form) for form in ("NumPy, out=", "PyTorch, out="))
    return f"{' / '.join(f'{us:.1f}' for us in added)} of {allowed_us(rows[0]):.1f}"


def columns(runs: list[Run]) -> Iterator[tuple[str, list[Row], Callable[[list[Row]], str]]]:
    cells = runs[0]["cells"]
    yield "Cells", cells, lambda rows: str(len(rows))
    for run in runs:
        yield f"C++, {title(run)}", run["cells"], partial(spread, "peer", "C++")
    for face in FACES[1:]:
        yield face, cells, partial(spread, "peer", face)
    for name, pair in OTHER_RATIOS.items():
        yield name, cells, partial(spread, *pair)
    yield "Command", runs[0]["commands"], partial(spread, "script", "command")
    yield "Python adds, µs", runs[0]["calls"], overheads


def table(runs: list[Run]) -> Iterable[str]:
    ops = [*dict.fromkeys(row["op"] for part in LINES for row in runs[0][part]), "all"]
    filled = [["Operator", "---", *ops]]
    for name, rows, describe in columns(runs):
        texts = [describe([row for row in rows if op in (row["op"], "all")]) for op in ops]
        if rows and any(texts):
            filled.append([name, "---", *texts])
    return (f"| {' | '.join(line)} |" for line in zip(*filled, strict=True))


def summary(runs: list[Run]) -> str:
    lines = ["", *table(runs), ""]
    for run in runs:
        worst = sorted(run["cells"], key=ratio)[:WORST_CELLS]
        if worst:
            lines.append(f"Worst cells on {title(run)}:")
        lines += [f"- {ratio(row):.2f}x {row['peer']}: {row['cell']}" for row in worst]
    if "start_up_seconds" in runs[0]:
        lines.append(f"The command starts in {1e3 * runs[0]['start_up_seconds']:.1f} ms.")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="files written by --json")
    parser.add_argument("--chart", type=Path, help="also draw every cell into this .svg or .png")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.runs]
    print(*map(heading, runs), summary(runs), sep="\n")
    if options.chart:
        import chart

        series = {title(run): [(row["op"], ratio(row)) for row in run["cells"]] for run in runs}
        chart.draw(series, options.chart)


if __name__ == "__main__":
    main()
