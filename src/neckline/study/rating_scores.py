"""Counts and mean scores on one scale."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from statistics import fmean

from neckline.study.rating_contours import Candidate, repeats
from neckline.study.rating_scales import LOWEST_SCORE
from neckline.study.rating_store import Rating


@dataclass(frozen=True)
class Tally:
    structure: str | None  # None pools them all, as for the rater
    source: str
    rater: str | None
    counts: tuple[int, ...]  # of ratings, from the lowest score up
    failures: int  # missing or empty contours, once for each rater
    unrated: int
    mean_seconds: float | None

    @property
    def rated(self) -> int:
        return sum(self.counts)

    @property
    def mean_score(self) -> float | None:
        """A failure takes the lowest score, so that leaving out a hard contour never helps a source."""
        total = self.rated + self.failures
        return (self._points + LOWEST_SCORE * self.failures) / total if total else None

    @property
    def mean_score_of_rated(self) -> float | None:
        return self._points / self.rated if self.rated else None

    @property
    def _points(self) -> int:
        return sum(score * count for score, count in enumerate(self.counts, LOWEST_SCORE))


_Outcome = tuple[Candidate, Rating | None]


def tallies(candidates: Sequence[Candidate], ratings: Sequence[Rating], scale: int) -> list[Tally]:
    """For each source: by structure and pooled, by rater and pooled. Pooled rows come first."""
    groups: dict[tuple[str | None, str, str | None], list[_Outcome]] = defaultdict(list)
    for rater in {rating.rater for rating in ratings}:
        own = {rating.contour: rating for rating in ratings if rating.rater == rater}
        reached = _within_reach(candidates, list(own.values()))
        repeated = repeats(reached)
        for candidate in reached:
            key = candidate.key
            structures = (key.structure,) if key in repeated else (None, key.structure)
            for group in product(structures, [key.source], (None, rater)):
                groups[group].append((candidate, own.get(key)))
    order = list(dict.fromkeys(candidate.key.source for candidate in candidates))
    ordered = sorted(groups, key=lambda group: (group[0] or "", order.index(group[1]), group[2] or ""))
    return [_tally(*group, groups[group], scale) for group in ordered]


def _within_reach(candidates: Sequence[Candidate], own: Sequence[Rating]) -> Sequence[Candidate]:
    """A rater may take on some sources, structures or patients only, and is not charged with the others."""
    for part in map(attrgetter, ("source", "structure", "patient")):
        # One that has nothing but failures was not passed over by choice.
        passed_over = {part(each.key) for each in candidates if not each.failed} - {part(each.contour) for each in own}
        candidates = [each for each in candidates if part(each.key) not in passed_over]
    return candidates


def _tally(structure: str | None, source: str, rater: str | None, outcomes: list[_Outcome], scale: int) -> Tally:
    given = [rating for _, rating in outcomes if rating]
    counts = Counter(rating.score for rating in given)
    seconds = [rating.seconds for rating in given if rating.seconds is not None]
    failures = sum(candidate.failed for candidate, _ in outcomes)
    return Tally(
        structure,
        source,
        rater,
        counts=tuple(counts[score] for score in range(LOWEST_SCORE, scale + 1)),
        failures=failures,
        unrated=len(outcomes) - len(given) - failures,
        mean_seconds=fmean(seconds) if seconds else None,
    )
