"""The report of `neckline train target`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neckline.geometry import Structure
from neckline.geometry.structure import Colour
from neckline.outcome.findings import Finding, for_reading
from neckline.report import learned_charts as charts
from neckline.report import learned_tables as tables
from neckline.report.page import write_page
from neckline.report.planes import Picture, around, middle_mm, three_planes
from neckline.targets.learned.model import Description
from neckline.train.target.recipe import Recipe
from neckline.train.target.scoring import PTV_MM, Method, Scored
from neckline.train.target.validation import LEAST_GAIN, Validation

_COLOURS: dict[str, Colour] = {"Drawn": (0, 220, 90), "Model": (0, 190, 255), "GTV": (255, 40, 40)}


def write_learned_report(
    path: Path, description: Description, validation: Validation, recipe: Recipe, findings: Sequence[Finding]
) -> None:
    scored, epochs = validation.scored, recipe.grid.epochs
    ranked = sorted(scored, key=lambda each: each.scores[Method.MODEL].dice)
    shown = {ranked[-1]: "Best", ranked[len(ranked) // 2]: "Median", ranked[1]: "Second worst", ranked[0]: "Worst"}
    networks = [
        {
            "label": label,
            "run": run,
            "thresholds": charts.thresholds(run, epochs, [each for each in scored if each.example in run.outer]),
            "epochs": charts.by_epochs(run, epochs),
        }
        for label, run in validation.runs.items()
    ]
    write_page(
        path,
        "learned.html",
        description=description,
        validation=validation,
        recipe=recipe,
        findings=for_reading(findings),
        tables=tables,
        charts=charts,
        networks=networks,
        cases=[(title, each, _pictures(each)) for each, title in reversed(shown.items())],
        colours={name: "#" + bytes(colour).hex() for name, colour in _COLOURS.items()},
        LEAST_GAIN=LEAST_GAIN,
        PTV_MM=PTV_MM,
    )


def _pictures(scored: Scored) -> list[Picture]:
    case = scored.example.load()
    layers = scored.example.target, scored.predicted, Structure.union("", case.gtvs.all)
    coloured = [replace(each, colour=colour) for each, colour in zip(layers, _COLOURS.values(), strict=True)]
    return three_planes(case.scan, coloured, middle_mm(case.gtvs.primary[0]), around(coloured, 8))
