"""Draws docs/performance.svg from the tables in docs/performance.md, so that each figure is written once."""

from itertools import dropwhile, takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
OURS, PEER = "#1f6feb", "#9aa4b0"
# The title, the table's first cell, and the column.
PANELS = [
    ("H200, one 5 s clip: ms, lower is better", "Milliseconds", "5 s"),
    ("H200, 64 clips of 15 s: ms, lower is better", "Milliseconds", "64 × 15 s"),
    ("2 CPU cores, a 15 s clip: times real time, higher is better", "Times real time", "15 s"),
]


def read_column(table: str, column: str) -> dict[str, str]:
    lines = dropwhile(lambda line: not line.startswith(f"| {table}"), PAGE.read_text("utf-8").splitlines())
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in takewhile(bool, lines))
    return {row[0]: row[header.index(column)] for row in rows}


def draw(axes: Axes, title: str, figures: dict[str, str]) -> None:
    colours = [OURS if name.startswith("sensevox") else PEER for name in figures]
    bars = axes.barh(list(figures), [float(figure) for figure in figures.values()], color=colours)
    axes.bar_label(bars, list(figures.values()), padding=4)
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    # The salt and the missing date make the file the same each time.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sensevox"})
    figure, panels = plt.subplots(len(PANELS), figsize=(7.5, 4.8), layout="constrained")
    for axes, (title, table, column) in zip(panels, PANELS, strict=True):
        draw(axes, title, read_column(table, column))
    figure.supxlabel("Q8 stand-in with SenseVoiceSmall's shapes, loaded and warm", fontsize=9)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
