"""The tables of a learned target's validation."""

from collections.abc import Sequence
from dataclasses import asdict, fields

import numpy as np

from neckline.io.tables import Table
from neckline.train.target.recipe import Recipe, Setting
from neckline.train.target.scoring import WITH_PTV, Method, Score, Scored
from neckline.train.target.validation import CROSS_VALIDATION, HELD_OUT, Validation, by_patient, contests, p_text

# Each column of `Score` that is shown: its heading and decimals.
SHOWN = {
    "dice": ("Dice", 3),
    "fpd": ("FPD", 3),
    "fnd": ("FND", 3),
    "mean_distance_mm": ("Mean distance, mm", 1),
    "hd95_pooled_mm": ("HD95 pooled, mm", 1),
    "hd95_mm": ("HD95, mm", 1),
    "volume_cc": ("Volume, cc", 1),
    "relative_volume_difference": ("Relative volume difference", 3),
}
_STATISTICS = ("Least", "Median", "Most", "Mean", "SD")

Shown = tuple[list[str], list[list[str]]]  # headings and rows; the page joins rows with the same first cell


def metrics_table(validation: Validation) -> Table:
    rows = [
        {
            "case": each.example.name,
            "patient": each.example.patient,
            "group": each.example.profile.label,
            "part": (HELD_OUT if each.example.held_out else CROSS_VALIDATION).lower(),
            "method": method.lower(),
            **asdict(score),
        }
        for each in validation.scored
        for method, score in each.scores.items()
    ]
    return Table(["case", "patient", "group", "part", "method", *(field.name for field in fields(Score))], rows)


def against_margins(validation: Validation, column: str = "dice") -> Shown:
    """Over all patients, then over each part and group where there are several."""
    sets = {"All": list(validation.scored)}
    for split in (validation.parts, validation.groups):
        sets |= split if len(split) > 1 else {}
    margins = [Method.FIXED, Method.TUNED, *([Method.PLAIN] if column == "dice" else [])]
    rows = [
        [
            f"{label} ({each.patients})",
            each.margin if each.margin is Method.FIXED else f"{each.margin} ({validation.margin_text(each.margin)})",
            f"{each.model_median:.3f}",
            f"{each.margin_median:.3f}",
            f"{each.gain.value:+.3f}"
            + (f" ({each.gain.low:+.3f} to {each.gain.high:+.3f})" if each.patients > 5 else ""),
            f"{each.wins} of {each.patients}",
            _p(each.p),
        ]
        for label, own in sets.items()
        for each in contests(own, column, margins)
    ]
    return ["Patients", "Against", "Model", "Margin", "Gain (95% interval)", "Model wins", "p"], rows


def by_method(validation: Validation) -> Shown:
    rows = [
        [part, method, *(_spread(by_patient(own, method, column), places)[1] for column, (_, places) in SHOWN.items())]
        for part, own in validation.parts.items()
        for method in Method
    ]
    return ["", "", *(heading for heading, _ in SHOWN.values())], rows


def by_group(validation: Validation) -> Shown:
    groups = validation.groups | ({"All": list(validation.scored)} if len(validation.groups) > 1 else {})
    rows = []
    for label, own in groups.items():
        columns = [_spread(by_patient(own, Method.MODEL, column), places) for column, (_, places) in SHOWN.items()]
        rows += [
            [f"{label} ({len(by_patient(own, Method.MODEL))})", *row] for row in zip(_STATISTICS, *columns, strict=True)
        ]
    return ["Group (patients)", "", *(heading for heading, _ in SHOWN.values())], rows


def between_groups(validation: Validation) -> Shown:
    rows = [
        [each.first, each.second, "{:.3f} and {:.3f}".format(*each.medians), _p(each.p), _p(each.p_holm)]
        for each in validation.rank_sums()
    ]
    return ["Group", "Against", "Median Dice", "p", "p after Holm"], rows


def volumes(scored: Sequence[Scored]) -> Shown:
    tumours = {each.example.patient: each.example.profile.volume_cc for each in scored}
    rows = [["GTV", "Drawn", *_spread(np.array(list(tumours.values())), 1)]]
    return _of_methods(scored, {"volume_cc": "Target", "ptv_cc": "PTV"}, rows)


def expansions(scored: Sequence[Scored]) -> Shown:
    return _of_methods(scored, {"cranial_mm": "Cranial", "caudal_mm": "Caudal"}, [])


def grid_search(validation: Validation, recipe: Recipe) -> Shown:
    rows = []
    for label, run in validation.runs.items():
        for setting, dice in zip(recipe.grid.settings, run.grid_dice, strict=True):
            marks = [
                " ★" if (setting, epochs) == (run.final.setting, run.final.epochs) else ""
                for epochs in recipe.grid.epochs
            ]
            rows.append([label, _told(setting, recipe), *(f"{d:.3f}{m}" for d, m in zip(dice, marks, strict=True))])
    return ["Network", "Setting", *(f"{epochs} epochs" for epochs in recipe.grid.epochs)], rows


def _of_methods(scored: Sequence[Scored], titles: dict[str, str], rows: list[list[str]]) -> Shown:
    rows += [
        [title, m, *_spread(by_patient(scored, m, column), 1)] for column, title in titles.items() for m in WITH_PTV
    ]
    return ["", "", *_STATISTICS], rows


def _told(setting: Setting, recipe: Recipe) -> str:
    parts = [f"{' and '.join(map(str, setting.widths))} units", "mirrored" if setting.mirror else "sides as drawn"]
    if recipe.learning.pretrain_epochs:
        for name in ("l2", "sparsity", "proportion"):
            parts.append(f"{name} {'/'.join(f'{getattr(each, name):g}' for each in setting.penalties)}")
    prices = {"decay": setting.decay, "lasso": setting.lasso}
    return ", ".join([*parts, *(f"{name} {value:g}" for name, value in prices.items() if value)])


def _spread(values: np.ndarray, places: int) -> list[str]:
    """As `_STATISTICS`."""
    values = values[np.isfinite(values)]
    found = [*np.quantile(values, [0, 0.5, 1]), values.mean()] if values.size else []
    found += [values.std(ddof=1)] if values.size > 1 else []
    return [f"{value:z.{places}f}" for value in found] + ["\N{EN DASH}"] * (len(_STATISTICS) - len(found))


def _p(p: float) -> str:
    return p_text(p).removeprefix("= ")
