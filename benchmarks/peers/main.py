"""Times npuref beside its peers. `benchmarks/compare-peers` sets them up and calls this."""

import argparse
import json
import os
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import environment
import report

PEERS = ("torch", "jax", "numpy", "fast-histogram", "boost-histogram")
PARTS = ("run", "oracle", "python", "command")


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=Path, help="the build tree")
    add("--seed", type=int, default=1, help="draws the shapes and data")
    add("--threads", type=int, choices=range(1, cores + 1), default=cores, metavar="N")
    add(
        "--avx2",
        action="store_true",
        default=os.environ.get("NPUREF_ISA") == "avx2",
        help="cap npuref and every peer at AVX2",
    )
    add(
        "--lidar",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILE", "COLUMNS"),
        help="add cells on a recorded frame: rows of float32 that start with x, y, z in metres",
    )
    add("--filter", default="", help="a regular expression for cell names")
    add(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=PARTS,
        help="operators; golden and check too; overhead of a call; command line (default: all)",
    )
    add("--compile-only", action="store_true", help="fill torch.compile's cache and time nothing")
    add("--json", type=Path, help="also write every time to this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    environment.enter(options.threads, options.avx2)
    import cells
    import clouds
    import commands
    import jax
    import overhead
    import timing
    import torch
    from cpp_face import CppFace

    import npuref

    def chosen(some: Iterable[cells.Cell], *parts: str) -> list[cells.Cell]:
        asked = any(part in options.parts for part in parts)
        return [cell for cell in some if asked and re.search(options.filter, cell.name)]

    torch.set_num_threads(options.threads)
    jax.config.update("jax_enable_x64", True)
    frames = [clouds.read_frame(Path(path), columns) for path, columns in options.lidar]
    main_cells = chosen(cells.all_cells(options.seed, frames), "run", "oracle")
    if options.compile_only:
        for cell in main_cells:
            timing.compile_ahead(cell)
        return

    run: dict[str, Any] = {
        "seed": options.seed,
        "threads": options.threads,
        "isa": npuref.active_isa(),
        "torch_isa": torch.backends.cpu.get_cpu_capability(),
        "versions": {peer: version(peer) for peer in PEERS},
        **{part: [] for part in report.LINES},
    }
    print(report.heading(run))

    def record(part: str, row: report.Row) -> None:
        run[part].append(row)
        print(report.LINES[part](row), flush=True)
        if options.json:
            options.json.write_text(json.dumps(run, indent=1))

    cpp, program = CppFace(options.build), options.build / "bin" / "npuref"
    if "command" in options.parts:
        run["start_up_seconds"] = commands.start_up_seconds(program)
    for cell in chosen(cells.one_for_each_operator("tiny", 16, 8, options.seed), "python"):
        record("calls", overhead.time_overhead(cell, cpp))
    for cell in chosen(cells.one_for_each_operator("files", 4096, 4096, options.seed), "command"):
        record("commands", commands.time_command(cell, program))
    for cell in main_cells:
        record("cells", timing.time_cell(cell, cpp, "oracle" in options.parts))
    print(report.summary([run]))


if __name__ == "__main__":
    main()
