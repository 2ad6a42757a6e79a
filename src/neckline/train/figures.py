"""What validation measured, as the report, the model card and the terminal show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neckline.outcome.findings import Finding, Severity

TRAINED, BUILT_IN_SOURCE = "trained", "built-in"
_POOR = 0.4


class Score(NamedTuple):
    case: str  # a pseudonym
    structure: str
    dice: float  # 0 where nothing was drawn


class CurvePoint(NamedTuple):
    patients: int
    scores: list[Score]  # on the held-out cases


class Table(NamedTuple):
    columns: Sequence[str]
    rows: list[list[str]]

    def markdown(self) -> list[str]:
        return [f"| {' | '.join(self.columns)} |", "|---" * len(self.columns) + "|"] + [
            f"| {' | '.join(row)} |" for row in self.rows
        ]


@dataclass
class Figures:
    held_out: dict[str, list[Score]] = field(default_factory=dict)  # by source
    folds: list[list[Score]] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    advice: str = ""  # whether more cases would help
    has_study: bool = False

    def summary(self) -> list[str]:
        said = []
        if ours := self.held_out.get(TRAINED):
            said.append(
                f"On {len(case_means(ours))} held-out patients the mean Dice is {mean_dice(ours):.3f}, and "
                f"{sum(score.dice == 0 for score in ours)} of {len(ours)} contours were missed altogether."
            )
            if theirs := self.held_out.get(BUILT_IN_SOURCE):
                shared = mean_dice(score for score in ours if score.structure in {each.structure for each in theirs})
                said.append(
                    f"On the structures that both draw, it scores {shared:.3f} and the built-in model "
                    f"{mean_dice(theirs):.3f}."
                )
        if scores := [score for fold in self.folds for score in fold]:
            said.append(f"In {len(self.folds)}-fold cross-validation the mean Dice is {mean_dice(scores):.3f}.")
        return said

    def findings(self) -> list[Finding]:
        scores = self.held_out.get(TRAINED) or [score for fold in self.folds for score in fold]
        poor = [name for name in _structures([scores]) if mean_dice(s for s in scores if s.structure == name) < _POOR]
        message = (
            f"The model scores a Dice under {_POOR} on {', '.join(poor)}. Train longer or on more cases before use."
        )
        return [Finding(Severity.CHECK, "poor-model", message)] if poor else []

    def held_out_table(self) -> Table:
        rows = []
        for structure in _structures(self.held_out.values()):
            for source, scores in self.held_out.items():
                if own := [score for score in scores if score.structure == structure]:
                    dice, worst = np.array([score.dice for score in own]), min(own, key=lambda score: score.dice)
                    figures = f"{dice.mean():.3f}", f"{np.median(dice):.3f}", str(np.count_nonzero(dice == 0))
                    rows.append([structure, source, str(len(own)), *figures, f"{worst.dice:.3f} ({worst.case})"])
        return Table(("Structure", "Model", "Patients", "Mean Dice", "Median", "Missed", "Worst"), rows)

    def folds_table(self) -> Table:
        columns = [*self.folds, [score for fold in self.folds for score in fold]]
        rows = [
            [structure, *(_cell([score for score in each if score.structure == structure]) for each in columns)]
            for structure in _structures(self.folds)
        ]
        return Table(("Mean Dice (cases)", *(f"Fold {at + 1}" for at in range(len(self.folds))), "All"), rows)

    def curve_table(self) -> Table:
        rows = [[str(point.patients), f"{mean_dice(point.scores):.3f}"] for point in self.curve]
        return Table(("Patients trained on", "Mean Dice on held-out patients"), rows)


def mean_dice(scores: Iterable[Score]) -> float:
    """Each structure weighs the same, however rarely it is drawn."""
    listed = list(scores)
    return float(np.mean([np.mean([s.dice for s in listed if s.structure == name]) for name in _structures([listed])]))


def case_means(scores: Sequence[Score]) -> dict[str, float]:
    cases = dict.fromkeys(score.case for score in scores)
    return {case: float(np.mean([score.dice for score in scores if score.case == case])) for case in cases}


def _structures(groups: Iterable[Sequence[Score]]) -> list[str]:
    return sorted({score.structure for group in groups for score in group})


def _cell(scores: Sequence[Score]) -> str:
    return f"{mean_dice(scores):.3f} ({len(scores)})" if scores else "-"
