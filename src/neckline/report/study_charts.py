"""The figures of a study's report."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from neckline.report.charts import add_legend, chart, data_address
from neckline.study.analysis import Groups, scores, volume_pairs
from neckline.study.measures import Measure, Row
from neckline.study.statistics import quantiles

_PANELS_ACROSS = 5
_FAILED = "#b71c1c"


def box_plots(groups: Groups, measures: Sequence[Measure], colours: Mapping[str, str]) -> str:
    """A panel per measure. A failure has no distance, so it stands beyond the longest and draws its box there."""
    with chart(13, 0.2 + len(groups) * (0.12 + 0.11 * len(colours))) as figure:
        panels = figure.subplots(1, len(measures), sharey=True, gridspec_kw={"wspace": 0.12, "top": 0.99, "bottom": 0})
        for axes, measure in zip(panels, measures, strict=True):
            values = {
                source: [np.array(list(scores(each.get(source, []), measure).values())) for each in groups.values()]
                for source in colours
            }
            edge = _scale(axes, measure, np.concatenate([each for own in values.values() for each in own]))
            width = 0.8 / len(colours)
            for lane, (source, colour) in enumerate(colours.items()):
                for place, each in enumerate(values[source]):
                    if each.size:
                        _box(axes, each, edge, place - 0.4 + (lane + 0.5) * width, 0.8 * width, colour)
        panels[0].set_yticks(range(len(groups)), list(groups))
        panels[0].set_ylim(len(groups) - 0.5, -0.5)
        add_legend(figure, colours)
        return data_address(figure)


def box_of(values: np.ndarray, edge: float) -> Row:
    """As Matplotlib draws it, with the quartiles of the tables. What is infinite is drawn at `edge`."""
    low, median, high = quantiles(values, (0.25, 0.5, 0.75))
    reach = 1.5 * (high - low) if high < math.inf else math.inf
    near = (values >= low - reach) & (values <= high + reach) if low < math.inf else np.isinf(values)
    ends = {"whislo": values[near].min(initial=low), "whishi": values[near].max(initial=high)}
    box = {name: min(value, edge) for name, value in {"q1": low, "med": median, "q3": high, **ends}.items()}
    return box | {"fliers": values[~near & np.isfinite(values)]}


def _box(axes: Axes, values: np.ndarray, edge: float, place: float, width: float, colour: str) -> None:
    axes.bxp(
        [box_of(values, edge)],
        positions=[place],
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
    if failures := int(np.isinf(values).sum()):
        axes.annotate(
            f"\N{MULTIPLICATION SIGN}{failures}",
            (edge, place),
            (2, 0),
            textcoords="offset points",
            va="center",
            color=_FAILED,
            size=8,
        )


def _scale(axes: Axes, measure: Measure, values: np.ndarray) -> float:
    """Returns where a failure is drawn."""
    axes.set_xlabel(measure.label)
    axes.grid(axis="x")
    if measure.is_share:
        axes.set_xlim(-0.03, 1.03)
        return 1
    longest = 1.3 * float(values[np.isfinite(values)].max(initial=1.5))
    ticks: dict[float, str] = {tick: str(tick) for tick in (0, 1, 3, 10, 30, 100, 300) if tick <= longest}
    edge, failed = 5 * longest, bool(np.isinf(values).any())
    if failed:
        ticks[edge] = "failed"
        axes.axvspan(2 * longest, 3 * edge, color=_FAILED, alpha=0.08, linewidth=0)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(-0.1, 3 * edge if failed else longest)
    return edge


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
