"""Charts as SVG data addresses, for `<img src="...">` in a page that loads nothing from outside."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#d55e00", "#0072b2", "#f0e442", "#999999")
_STYLE: Any = {
    "text.parse_math": False,  # names are text, also with a $ in them
    "svg.fonttype": "none",
    "svg.hashsalt": "neckline",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e7ec",
}


def series_colours(names: Sequence[str]) -> dict[str, str]:
    return {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(names)}


@contextmanager
def chart(width_inches: float, height_inches: float) -> Iterator[Figure]:
    """Draw, and call `data_address`, within the block."""
    # The browser sets the text, so a glyph that Matplotlib's font lacks does not matter.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width_inches, height_inches))


def add_legend(figure: Figure, colours: Mapping[str, str]) -> None:
    handles = [Patch(color=colour) for colour in colours.values()]
    figure.legend(handles, list(colours), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)


def data_address(figure: Figure) -> str:
    """With a margin, since the browser's font may be wider than the one that the labels were measured in."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", bbox_inches="tight", pad_inches=0.25, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def stacked_bars(counts: Mapping[str, Sequence[int]], categories: Sequence[str]) -> str:
    """A bar of shares per key, with the counts written in. `categories` run from worst to best."""
    shades = matplotlib.colormaps["RdYlBu"](np.linspace(0.15, 0.85, len(categories)))
    colours = {category: matplotlib.colors.to_hex(shade) for category, shade in zip(categories, shades, strict=True)}
    table = np.array(list(counts.values())).reshape(-1, len(categories))
    shares = 100 * table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    with chart(7, 0.3 + 0.28 * len(table)) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        for column, colour in enumerate(colours.values()):
            starts = shares[:, :column].sum(axis=1)
            axes.barh(range(len(table)), shares[:, column], left=starts, color=colour)
            for row in np.flatnonzero(table[:, column]).tolist():
                middle = starts[row] + shares[row, column] / 2
                axes.text(middle, row, str(table[row, column]), ha="center", va="center_baseline")
        for row in np.flatnonzero(~table.any(axis=1)).tolist():
            axes.text(1, row, "not yet rated", va="center_baseline", color="#55606e")
        axes.set_yticks(range(len(table)), list(counts))
        axes.set(xlim=(0, 100), ylim=(len(table) - 0.4, -0.6), xlabel="% of ratings")
        add_legend(figure, colours)
        return data_address(figure)
