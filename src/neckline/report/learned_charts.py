"""The figures of a learned target's validation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neckline.report.charts import add_legend, chart, data_address, series_colours
from neckline.report.learned_tables import SHOWN
from neckline.train.target.examples import THRESHOLDS
from neckline.train.target.nested import Nested
from neckline.train.target.scoring import DISTANCE_THRESHOLDS, PTV_MM, WITH_PTV, Method, Scored
from neckline.train.target.validation import Validation, by_patient

_BLUE, _GREY = "#0072b2", "#55606e"


def pairs(scored: Sequence[Scored]) -> str:
    """A point above the diagonal is a patient whom the model serves better."""
    model = by_patient(scored, Method.MODEL)
    with chart(6.6, 3) as figure:
        for axes, margin in zip(figure.subplots(1, 2, sharey=True), (Method.FIXED, Method.TUNED), strict=True):
            other = by_patient(scored, margin)
            ends = (min(model.min(), other.min()) - 0.03, 1)
            axes.plot(ends, ends, color=_GREY, linewidth=0.8)
            axes.plot(other, model, "o", color=_BLUE, markersize=3.5, alpha=0.7)
            axes.set(xlabel=f"Dice: {margin.lower()}", xlim=ends)
        figure.axes[0].set(ylabel="Dice: model")
        return data_address(figure)


def groups(validation: Validation) -> str:
    columns = ("dice", "fnd", "fpd", "mean_distance_mm", "hd95_pooled_mm")
    with chart(10, 0.7 + 0.35 * len(validation.groups)) as figure:
        for axes, column in zip(figure.subplots(1, len(columns), sharey=True), columns, strict=True):
            _boxes(axes, {label: by_patient(own, Method.MODEL, column) for label, own in validation.groups.items()})
            axes.set(xlabel=SHOWN[column][0])
        return data_address(figure)


def volumes(scored: Sequence[Scored]) -> str:
    titles = {"volume_cc": "Volume, cc", "ptv_cc": f"PTV at {PTV_MM} mm, cc"}
    titles |= {"cranial_mm": "Cranial expansion, mm", "caudal_mm": "Caudal expansion, mm"}
    with chart(10, 1.7) as figure:
        for axes, (column, title) in zip(figure.subplots(1, len(titles), sharey=True), titles.items(), strict=True):
            _boxes(axes, {method.value: by_patient(scored, method, column) for method in WITH_PTV})
            axes.set(xlabel=title)
        return data_address(figure)


def thresholds(run: Nested, epochs: Sequence[int], scored: Sequence[Scored]) -> str:
    distances_mm = np.array([each.distances_mm for each in scored if each.distances_mm is not None])
    with chart(10, 2.4) as figure:
        dice, mean, hd95 = figure.subplots(1, 3, gridspec_kw={"wspace": 0.3})
        _band(dice, THRESHOLDS, run.curves["Outer loop"][:, epochs.index(run.final.epochs)], _BLUE)
        for column, axes in enumerate((mean, hd95) if distances_mm.size else ()):
            _band(axes, DISTANCE_THRESHOLDS, distances_mm[..., column], _BLUE)
        for axes, title in zip(figure.axes, ("Dice", "Mean distance, mm", "HD95 pooled, mm"), strict=True):
            axes.axvline(run.final.threshold, color=_GREY, linestyle=":")
            axes.set(xlabel="Threshold", ylabel=title, xlim=(0, 1))
        _zoom(dice, run.curves["Outer loop"])
        return data_address(figure)


def by_epochs(run: Nested, epochs: Sequence[int]) -> str:
    colours = series_colours([f"{count} epochs" for count in epochs])
    with chart(10, 2.4) as figure:
        for axes, (title, curves) in zip(figure.subplots(1, 3, sharey=True), run.curves.items(), strict=True):
            for at, colour in enumerate(colours.values()):
                _band(axes, THRESHOLDS, curves[:, at], colour)
            axes.set(xlabel=f"Threshold ({title.lower()})", xlim=(0, 1))
        figure.axes[0].set(ylabel="Dice")
        _zoom(figure.axes[0], *run.curves.values())
        add_legend(figure, colours)
        return data_address(figure)


def _zoom(axes: Any, *curves: np.ndarray) -> None:
    """To the tops of the curves: their ends always fall away."""
    means = np.concatenate([each.mean(axis=0) for each in curves])
    axes.set(ylim=(max(means.max(axis=1).min() - 0.12, 0), min(means.max() + 0.03, 1)))


def _band(axes: Any, along: np.ndarray, curves: np.ndarray, colour: str) -> None:
    """The mean of the cases, with its standard error."""
    mean, error = curves.mean(axis=0), curves.std(axis=0) / np.sqrt(max(len(curves) - 1, 1))
    axes.plot(along, mean, color=colour)
    axes.fill_between(along, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)


def _boxes(axes: Any, values: Mapping[str, np.ndarray]) -> None:
    finite = [own[np.isfinite(own)] for own in values.values()]
    places = np.arange(len(finite))[::-1]
    style = {"medianprops": {"color": _BLUE, "linewidth": 2}, "flierprops": {"markersize": 3}}
    axes.boxplot(finite, positions=places, orientation="horizontal", widths=0.55, manage_ticks=False, **style)
    axes.set_yticks(places, list(values))
    axes.grid(axis="x")
