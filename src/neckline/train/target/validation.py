"""What the scores come to: tests between groups, and whether the model beats a margin. A patient counts once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy import stats

from neckline.study.statistics import ALPHA, Estimate, hodges_lehmann, holm, paired_differences, wilcoxon
from neckline.train.target.nested import Nested
from neckline.train.target.scoring import MARGINS, Method, Scored

T = TypeVar("T")
CROSS_VALIDATION, HELD_OUT = "Cross-validation", "Held out"
LEAST_GAIN = 0.01  # in Dice; less is not worth a model
_FEWEST_PATIENTS = 6  # with fewer, no signed-rank test can reach p < 0.05


@dataclass(frozen=True)
class Contest:
    """The model against one margin, in Dice."""

    margin: Method
    patients: int
    model_median: float
    margin_median: float
    gain: Estimate
    p: float
    wins: int

    @property
    def is_won(self) -> bool:
        return self.p < ALPHA and self.gain.value >= LEAST_GAIN


@dataclass(frozen=True)
class RankSum:
    first: str
    second: str
    medians: tuple[float, float]
    p: float
    p_holm: float


@dataclass(frozen=True, eq=False)
class Validation:
    scored: Sequence[Scored]  # each by a network that never saw the patient
    runs: dict[str, Nested]  # by the cases that share a network
    unscored: int = 0  # held-out cases that the model refuses

    @cached_property
    def parts(self) -> dict[str, list[Scored]]:
        names = {False: CROSS_VALIDATION, True: HELD_OUT}
        return _grouped((names[each.example.held_out], each) for each in self.scored)

    @cached_property
    def groups(self) -> dict[str, list[Scored]]:
        return dict(sorted(_grouped((each.example.profile.label, each) for each in self.scored).items()))

    @cached_property
    def beats_margins(self) -> bool:
        """All of them, so the tests need no correction. Held-out patients must not say the opposite."""
        agrees = HELD_OUT not in self.parts or all(each.gain.value > 0 for each in contests(self.parts[HELD_OUT]))
        return agrees and all(each.is_won for each in contests(self.scored))

    @cached_property
    def verdict(self) -> str:
        closest = min(contests(self.scored), key=lambda each: (each.is_won, each.gain.value))
        margin = f"{self.margin_text(closest.margin)}" + (" without crops" if closest.margin is Method.PLAIN else "")
        figures = (
            f"median Dice {closest.model_median:.3f} against {closest.margin_median:.3f} for a margin of {margin}, "
            f"in {closest.patients} patients that it had not seen (p {p_text(closest.p)})"
        )
        if self.beats_margins:
            return f"The model is better than any uniform margin: {figures}."
        if closest.patients < _FEWEST_PATIENTS:
            return f"The model is no better than a uniform margin, as far as so few patients can show: {figures}."
        if closest.is_won:
            return f"The model is no better than a uniform margin in the held-out patients. Over all: {figures}."
        return f"The model is no better than a uniform margin: {figures}. Use the margin."

    def margin_text(self, margin: Method) -> str:
        """Each fold tunes its own."""
        if margin is Method.FIXED:
            return margin.removesuffix(" margin")
        chosen = {each.choice.margins_mm[margin is Method.PLAIN] for each in self.scored}
        return " to ".join(f"{mm:g}" for mm in sorted({min(chosen), max(chosen)})) + " mm"

    def rank_sums(self) -> list[RankSum]:
        """Of the model's Dice: between all pairs of groups, and by nodal status over all sites."""
        sets = {label: by_patient(own, Method.MODEL) for label, own in self.groups.items()}
        pairs = list(combinations(sets, 2))
        names = {True: "All node-positive", False: "All node-negative", None: ""}
        by_nodes = _grouped((names[each.example.profile.has_nodes], each) for each in self.scored)
        if len(by_nodes) == 2 and len(sets) > 2:
            sets |= {label: by_patient(own, Method.MODEL) for label, own in by_nodes.items()}
            pairs.insert(0, (names[True], names[False]))
        p_values = [float(stats.mannwhitneyu(sets[a], sets[b]).pvalue) for a, b in pairs]
        return [
            RankSum(a, b, (float(np.median(sets[a])), float(np.median(sets[b]))), p, adjusted)
            for (a, b), p, adjusted in zip(pairs, p_values, holm(p_values) if pairs else [], strict=True)
        ]

    def summary(self) -> list[str]:
        lines = []
        for part, own in self.parts.items():
            medians = {method: float(np.median(by_patient(own, method))) for method in (Method.MODEL, *MARGINS)}
            told = ", ".join(f"{method.lower()} {dice:.3f}" for method, dice in medians.items())
            lines.append(f"{part}, median Dice of {len(by_patient(own, Method.MODEL))} patients: {told}.")
        if self.unscored:
            lines.append(f"The model refuses {self.unscored} further held-out case(s), which have no score.")
        return [*lines, self.verdict]


def by_patient(scored: Sequence[Scored], method: Method, column: str = "dice") -> np.ndarray:
    values = _grouped((each.example.patient, getattr(each.scores[method], column)) for each in scored)
    return np.array([np.mean(own) for own in values.values()])


def contests(scored: Sequence[Scored], column: str = "dice", margins: Sequence[Method] = MARGINS) -> list[Contest]:
    """By the signed-rank test, since each patient has both volumes."""
    model, found = by_patient(scored, Method.MODEL, column), []
    for margin in margins:
        other = by_patient(scored, margin, column)
        gains, medians = paired_differences(model, other), (float(np.median(model)), float(np.median(other)))
        found.append(
            Contest(margin, len(gains), *medians, hodges_lehmann(gains), wilcoxon(gains).p, int(sum(gains > 0)))
        )
    return found


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"


def _grouped(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
