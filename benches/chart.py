"""Draws docs/performance.svg from the tables in docs/performance.md, so that each figure is written once."""

from itertools import dropwhile, takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
OURS, PEER = "#1f6feb", "#9aa4b0"
# The first cell of each table, and its title. A table's next two columns are ours and the peer's.
PANELS = {
    "Milliseconds": "NVIDIA H200, in ms, beside PyTorch's CUDA graphs: shorter is better",
    "Times real time": "Two CPU cores, times real time, beside a peer: longer is better",
}


def read_rows(table: str) -> list[list[str]]:
    lines = dropwhile(lambda line: not line.startswith(f"| {table}"), PAGE.read_text("utf-8").splitlines())
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in takewhile(bool, lines)][2:]


def draw(axes: Axes, title: str, rows: list[list[str]]) -> None:
    """Each pair of bars has its own scale, on which the peer is 1."""
    for column, name, colour, offset in [(1, "sensevox", OURS, -0.2), (2, "peer", PEER, 0.2)]:
        places, widths = (
            [row + offset for row in range(len(rows))],
            [float(row[column]) / float(row[2]) for row in rows],
        )
        bars = axes.barh(places, widths, height=0.4, color=colour, label=name)
        axes.bar_label(bars, [row[column] for row in rows], padding=4, fontsize=8)
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    # The salt and the missing date make the file the same each time.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sensevox"})
    figure, panels = plt.subplots(len(PANELS), figsize=(7.5, 6.2), layout="constrained")
    for axes, (table, title) in zip(panels, PANELS.items(), strict=True):
        draw(axes, title, read_rows(table))
    panels[0].legend(frameon=False)
    figure.supxlabel("SenseVoice is a stand-in with the real shapes. Each pair has its own scale.", fontsize=8)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
