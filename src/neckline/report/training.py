"""The report of `neckline train organs`: what was measured, what was chosen, and how training went."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neckline.outcome.findings import Finding, for_reading
from neckline.report.charts import add_legend, chart, data_address, series_colours
from neckline.report.page import write_page
from neckline.train.figures import CurvePoint, Figures, case_means
from neckline.train.pack import Pack

if TYPE_CHECKING:
    from neckline.train.loop import Effort


def write_training_report(
    path: Path,
    name: str,
    pack: Pack,
    efforts: Sequence[Effort],
    figures: Figures,
    reasons: Sequence[str],
    findings: Sequence[Finding],
) -> None:
    networks = {part.name: effort for part, effort in zip(pack.recipe.parts, efforts, strict=True)}
    write_page(
        path,
        "training.html",
        name=name,
        pack=pack,
        networks=networks,
        figures=figures,
        reasons=reasons,
        findings=for_reading(findings),
        training_curves=_training_curves(networks),
        learning_curve=_learning_curve(figures.curve) if figures.curve else None,
    )


def _training_curves(networks: dict[str, Effort]) -> str:
    """A network has one colour in all folds."""
    kinds = {name: name.partition("-fold")[0] for name in networks}
    colours = series_colours(list(dict.fromkeys(kinds.values())))
    with chart(9, 2.6) as figure:
        loss, dice = figure.subplots(1, 2)
        for name, effort in networks.items():
            _, steps, losses, scores = np.array(effort.history).reshape(-1, 4).T
            loss.plot(steps, losses, ".-", color=colours[kinds[name]], markersize=3)
            dice.plot(steps, scores, ".-", color=colours[kinds[name]], markersize=3)
        loss.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
        dice.set(xlabel="Step", ylabel="Dice on training patches", ylim=(0, 1))
        add_legend(figure, colours)
        return data_address(figure)


def _learning_curve(curve: Sequence[CurvePoint]) -> str:
    counts = [point.patients for point in curve]
    patients = np.array([list(case_means(point.scores).values()) for point in curve])
    with chart(5, 2.8) as figure:
        axes = figure.subplots()
        axes.plot(counts, patients, color="#c9d0d9", linewidth=0.8)
        axes.plot(counts, patients.mean(axis=1), "o-", color="#0072b2")
        axes.set(xlabel="Patients trained on", ylabel="Dice on held-out patients", xticks=counts)
        return data_address(figure)
