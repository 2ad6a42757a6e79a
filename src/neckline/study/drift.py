"""Whether a version's contours are edited otherwise than those of the version before."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from scipy.stats import false_discovery_control, fisher_exact, mannwhitneyu

from neckline.study.edits import Fate

LEAST_SCANS = 10
FALSE_DISCOVERIES = 0.05


@dataclass(eq=False)
class Period:
    """One structure under one version."""

    structure: str
    version: str
    fates: Counter[str] = field(default_factory=Counter)
    distances_mm: list[float] = field(default_factory=list)  # of the edited ones
    changes: list[str] = field(default_factory=list)
    remark: str = "The first version."

    @property
    def median_mm(self) -> float | None:
        return median(self.distances_mm) if self.distances_mm else None


def judge(periods: Sequence[Period]) -> None:
    """Fill in changes and remarks. A structure's periods stand together, the oldest first."""
    tests = []
    for before, now in pairwise(periods):
        if before.structure == now.structure:
            now.remark = _remark(before, now)
            tests += [(now, p, words) for p, words in _tests(before, now)]
    # With some fifty structures, a few would otherwise stand out by chance after every upgrade.
    for (period, _, words), p in zip(tests, false_discovery_control([p for _, p, _ in tests]), strict=True):
        if p < FALSE_DISCOVERIES:
            period.changes.append(words)
            period.remark = period.remark.removeprefix("No difference shown.").strip()


def _remark(before: Period, now: Period) -> str:
    if min(before.fates.total(), now.fates.total()) < LEAST_SCANS:
        return f"Too few to tell: each version needs {LEAST_SCANS} scans."
    has_sizes = min(len(before.distances_mm), len(now.distances_mm)) >= LEAST_SCANS
    return "No difference shown." + ("" if has_sizes else " Too few were edited to compare the size of edits.")


def _tests(before: Period, now: Period) -> Iterator[tuple[float, str]]:
    if min(before.fates.total(), now.fates.total()) < LEAST_SCANS:
        return
    for fate in (Fate.UNEDITED, Fate.DELETED):
        table = [[each.fates[fate], each.fates.total() - each.fates[fate]] for each in (before, now)]
        old, new = (row[0] / sum(row) for row in table)
        words = f"{fate.capitalize()} {'more' if new > old else 'less'} often: {new:.0%}, from {old:.0%}."
        yield fisher_exact(table).pvalue, words
    if min(len(before.distances_mm), len(now.distances_mm)) >= LEAST_SCANS:
        found = mannwhitneyu(now.distances_mm, before.distances_mm)
        is_larger = found.statistic > len(now.distances_mm) * len(before.distances_mm) / 2
        words = f"{'Larger' if is_larger else 'Smaller'} edits: {now.median_mm:.2f} mm, from {before.median_mm:.2f} mm."
        yield found.pvalue if found.pvalue <= 1 else 1, words  # not a number if all are equal
