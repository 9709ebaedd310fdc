"""Draws each cell's ratio by operator, in colours that show on light and dark pages alike."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter

INK = "#7d8590"
COLOURS = ("#2f81f7", "#db6d28", "#2da44e", "#a371f7")
MARKERS = "oD^s"
TARGETS = {1.2: "cell", 2: "operator", 3: "overall"}
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "npuref",
    "font.size": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left"), False),
}


def draw(series: dict[str, list[tuple[str, float]]], path: Path) -> None:
    """`series` holds, for each run, the operator and ratio of each cell."""
    ops = list(dict.fromkeys(op for cells in series.values() for op, _ in cells))
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(8, 1.2 + 0.4 * len(ops)), layout="constrained")
    axes = figure.subplots()
    for turn, (name, cells) in enumerate(series.items()):
        offset = 0.2 * (turn - (len(series) - 1) / 2)
        axes.plot(
            [ratio for _, ratio in cells],
            [ops.index(op) + offset for op, _ in cells],
            MARKERS[turn % len(MARKERS)],
            color=COLOURS[turn % len(COLOURS)],
            markersize=4,
            markeredgewidth=0,
            alpha=0.8,
            label=name,
        )
    axes.axvline(1, color=INK, linewidth=0.8)
    for target, scope in TARGETS.items():
        axes.axvline(target, color=INK, linewidth=0.8, linestyle=":")
        axes.text(target, -0.6, f"{target}x\n{scope}", ha="center", va="bottom", fontsize=8)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(FixedLocator([0.5, 1, 2, 3, 5, 10, 20, 50, 100]))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}x"))
    axes.set_xlabel("The fastest peer's time over npuref's, for each cell; targets are dotted")
    axes.set_yticks(range(len(ops)), ops)
    axes.set_ylim(len(ops) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside lower center", ncols=len(series), frameon=False)
    figure.savefig(path, transparent=True, metadata={"Date": None})
