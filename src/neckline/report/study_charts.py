"""The figures of a study's report."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import ScalarFormatter

from neckline.report.charts import add_legend, chart, data_address
from neckline.study.analysis import Groups, scores, volume_pairs
from neckline.study.measures import Measure, Row

_PANELS_ACROSS = 5


def box_plots(groups: Groups, measures: Sequence[Measure], colours: Mapping[str, str]) -> str:
    """A panel per measure. A failure has no distance, so it is marked at the edge."""
    with chart(13, 0.2 + len(groups) * (0.12 + 0.11 * len(colours))) as figure:
        panels = figure.subplots(1, len(measures), sharey=True, gridspec_kw={"wspace": 0.12, "top": 0.99, "bottom": 0})
        for axes, measure in zip(panels, measures, strict=True):
            for lane, (source, colour) in enumerate(colours.items()):
                values = [np.array(list(scores(each.get(source, []), measure).values())) for each in groups.values()]
                width = 0.8 / len(colours)
                _boxes(axes, values, np.arange(len(groups)) - 0.4 + (lane + 0.5) * width, 0.8 * width, colour)
            _scale(axes, measure)
        panels[0].set_yticks(range(len(groups)), list(groups))
        panels[0].set_ylim(len(groups) - 0.5, -0.5)
        add_legend(figure, colours)
        return data_address(figure)


def _boxes(axes: Axes, values: Sequence[np.ndarray], places: np.ndarray, width: float, colour: str) -> None:
    axes.boxplot(
        [each[np.isfinite(each)] for each in values],
        positions=places,
        widths=width,
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": colour, "edgecolor": colour},
        whiskerprops={"color": colour},
        medianprops={"color": "#1b2430"},
        flierprops={"marker": ".", "markerfacecolor": colour, "markeredgecolor": "none"},
    )
    failed = [place for place, each in zip(places, values, strict=True) if np.isinf(each).any()]
    axes.plot([1] * len(failed), failed, "x", color=colour, transform=axes.get_yaxis_transform(), clip_on=False)


def _scale(axes: Axes, measure: Measure) -> None:
    if measure.is_share:
        axes.set_xlim(-0.03, 1.03)
    else:
        longest = max(axes.get_xlim()[1] * 1.3, 2)
        axes.set_xscale("symlog", linthresh=1, linscale=0.5)
        axes.set_xticks([0, 1, 3, 10, 30, 100, 300])
        axes.set_xlim(-0.1, longest)
        axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.set_xlabel(measure.label)
    axes.grid(axis="x")


def volume_plots(groups: Groups, volumes: Sequence[Row], colours: Mapping[str, str]) -> str:
    """A panel per structure, with the line of identity and each source's regression."""
    lines = {(row["structure"], row["source"]): (row["slope"], row["intercept_cc"]) for row in volumes}
    down = math.ceil(len(groups) / _PANELS_ACROSS)
    with chart(11, 2.2 * down) as figure:
        spacing = {"wspace": 0.3, "hspace": 0.4, "top": 1 - 0.12 / down, "bottom": 0.2 / down, "left": 0.06, "right": 1}
        cells = figure.add_gridspec(down, _PANELS_ACROSS, **spacing)
        for number, (structure, of_structure) in enumerate(groups.items()):
            axes = figure.add_subplot(cells[number])
            pairs = {source: volume_pairs(rows) for source, rows in of_structure.items()}
            largest = 1.05 * max(each.max() for each in pairs.values())
            axes.plot([0, largest], [0, largest], "--", color="#8793a1", linewidth=0.8)
            for source, (reference, test) in pairs.items():
                ends = np.array([reference.min(), reference.max()])
                axes.plot(reference, test, ".", color=colours[source], markersize=4, clip_on=False)
                axes.plot(ends, np.polyval(lines[structure, source], ends), color=colours[source], linewidth=1)
            axes.set(xlim=(0, largest), ylim=(0, largest))
            axes.set_title(structure, fontsize=9)
            axes.locator_params(nbins=3)
        figure.supxlabel("Reference volume (cc)", y=0, fontsize=9)
        figure.supylabel("Source's volume (cc)", x=0, fontsize=9)
        add_legend(figure, colours)
        return data_address(figure)
