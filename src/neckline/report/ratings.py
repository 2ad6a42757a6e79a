"""The ratings section of a study's report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neckline.report.charts import add_legend, chart, data_address, series_colours, stacked_bars
from neckline.study.inventory import Inventory
from neckline.study.rating_analysis import RatingResults, ScaleResults, Table, analyse_ratings, rating_tables
from neckline.study.rating_contours import GEOMETRY_METRICS
from neckline.study.rating_scales import SCALES, Grade
from neckline.study.rating_scores import Tally
from neckline.study.rating_store import RatingStore


@dataclass(frozen=True)
class ScalePart:
    results: ScaleResults
    grades: Sequence[Grade]
    source_chart: str
    structure_chart: str
    geometry_chart: str | None


@dataclass(frozen=True)
class RatingsSection:
    """A page that has this as `ratings` shows it with `{% include "ratings.html" %}`."""

    results: RatingResults
    reference: str
    parts: list[ScalePart]
    tables: dict[str, Table]  # for NAME.csv and a sheet each; none before the first rating or time
    metric_labels = GEOMETRY_METRICS


def ratings_section(out: Path, inventory: Inventory, metrics: Iterable[Mapping[str, Any]]) -> RatingsSection:
    """From the ratings kept in the study folder `out`. `metrics` are the rows of metrics.csv, with numbers as such."""
    results = analyse_ratings(RatingStore(out), inventory, metrics)
    parts = [_part(on_scale, inventory.sources[1:]) for on_scale in results.scales]
    return RatingsSection(results, inventory.reference, parts, rating_tables(results))


def _part(results: ScaleResults, sources: Sequence[str]) -> ScalePart:
    grades = SCALES[results.scale]
    by_source = {f"{each.source} · {each.rater}": each for each in results.tallies if each.rater and not each.structure}
    by_structure = {
        f"{each.structure} · {each.source}": each for each in results.tallies if each.structure and not each.rater
    }
    geometry = _against_geometry(results, sources) if results.scored else None
    return ScalePart(results, grades, _bars(by_source, grades), _bars(by_structure, grades), geometry)


def _bars(bars: Mapping[str, Tally], grades: Sequence[Grade]) -> str:
    """Failures stand with the lowest score, as they do in the means."""
    labels = [f"{grade.score} {grade.label}" for grade in grades]
    if any(tally.failures for tally in bars.values()):
        labels[0] += ", or not given"
    return stacked_bars({name: (t.counts[0] + t.failures, *t.counts[1:]) for name, t in bars.items()}, labels)


def _against_geometry(results: ScaleResults, sources: Sequence[str]) -> str:
    colours = series_colours(sources)
    # Each source has its own narrow lane within a score, or equal scores would hide each other.
    lanes = dict(zip(sources, np.linspace(-0.14, 0.14, len(sources) + 2)[1:-1], strict=True))
    with chart(11, 2.6) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(1, len(GEOMETRY_METRICS), sharey=True)
        for axes, (metric, label) in zip(panels, GEOMETRY_METRICS.items(), strict=True):
            shown = [(each, score) for each, score in results.scored if metric in each.metrics]
            for source, colour in colours.items():
                own = [(each.metrics[metric], score) for each, score in shown if each.key.source == source]
                values, scores = np.array(own).reshape(-1, 2).T
                axes.plot(values, scores + lanes[source], "o", color=colour, markersize=3, alpha=0.6)
            axes.set(xlabel=label, yticks=range(1, results.scale + 1), ylim=(0.6, results.scale + 0.4))
            axes.grid(axis="y")
        panels[0].set_ylabel("Mean score")
        add_legend(figure, colours)
        return data_address(figure)
