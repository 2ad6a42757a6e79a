"""How far raters agree with each other, and with the geometry."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean

import numpy as np

from neckline.study.rating_contours import GEOMETRY_METRICS, Candidate, repeats
from neckline.study.rating_store import ContourKey, Rating

FEWEST_PATIENTS = 5  # for an interval
FEWEST_CONTOURS = 5  # for a correlation
_RESAMPLES = 2000


@dataclass(frozen=True)
class RaterAgreement:
    first_rater: str
    second_rater: str
    contours: int
    same_score: float  # as a share
    kappa_linear: float | None
    kappa_linear_low: float | None  # a 95% interval
    kappa_linear_high: float | None
    kappa_quadratic: float | None


@dataclass(frozen=True)
class Correlation:
    structure: str | None  # None pools them all
    metric: str
    contours: int
    spearman: float | None


def rater_agreements(ratings: Sequence[Rating], scale: int) -> list[RaterAgreement]:
    """For each pair of raters, on the contours that both rated."""
    scores: dict[str, dict[ContourKey, int]] = defaultdict(dict)
    for rating in ratings:
        scores[rating.rater][rating.contour] = rating.score
    found = []
    for first, second in combinations(sorted(scores), 2):
        by_patient: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((scale, scale)))
        for key in sorted(scores[first].keys() & scores[second].keys()):
            by_patient[key.patient][scores[first][key] - 1, scores[second][key] - 1] += 1
        if by_patient:
            found.append(_agreement(first, second, np.stack(list(by_patient.values()))))
    return found


def weighted_kappa(tables: np.ndarray, power: int) -> np.ndarray:
    """Cohen's, for cross-tables (..., scale, scale). NaN where both raters gave one and the same score throughout."""
    scores = np.arange(tables.shape[-1])
    weights = np.abs(scores[:, None] - scores) ** power
    observed = (weights * tables).sum(axis=(-2, -1)) * tables.sum(axis=(-2, -1))
    by_chance = np.einsum("...i,ij,...j->...", tables.sum(axis=-1), weights, tables.sum(axis=-2))
    with np.errstate(invalid="ignore"):
        return 1 - observed / by_chance


def _agreement(first: str, second: str, by_patient: np.ndarray) -> RaterAgreement:
    table = by_patient.sum(axis=0)
    linear, quadratic = (_number(weighted_kappa(table, power)) for power in (1, 2))
    same = float(np.trace(table) / table.sum())
    low, high = _interval(by_patient)
    return RaterAgreement(first, second, int(table.sum()), same, linear, low, high, quadratic)


def _interval(by_patient: np.ndarray) -> tuple[float | None, float | None]:
    """Whole patients are resampled, since the contours of one patient are not independent."""
    count = len(by_patient)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    kappas = weighted_kappa(np.tensordot(draws, by_patient, axes=1), 1)
    if count < FEWEST_PATIENTS or np.isnan(kappas).mean() > 0.025:
        return None, None
    low, high = np.nanpercentile(kappas, [2.5, 97.5]).tolist()
    return (low, high) if low < high else (None, None)  # no spread in a sample is not certainty


def mean_scores(candidates: Sequence[Candidate], ratings: Sequence[Rating]) -> list[tuple[Candidate, float]]:
    """Each rated contour that was measured against a reference, with its raters' mean score."""
    scores: dict[ContourKey, list[int]] = defaultdict(list)
    for rating in ratings:
        scores[rating.contour].append(rating.score)
    return [(each, fmean(scores[each.key])) for each in candidates if each.metrics and each.key in scores]


def correlations(scored: Sequence[tuple[Candidate, float]]) -> list[Correlation]:
    from scipy.stats import spearmanr

    structures = sorted({candidate.key.structure for candidate, _ in scored})
    repeated = repeats([candidate for candidate, _ in scored])
    found = []
    for structure, metric in product([None, *structures] if scored else [], GEOMETRY_METRICS):
        pairs = np.array(
            [
                (candidate.metrics[metric], score)
                for candidate, score in scored
                if metric in candidate.metrics
                and (candidate.key.structure == structure if structure else candidate.key not in repeated)
            ]
        )
        telling = len(pairs) >= FEWEST_CONTOURS and np.ptp(pairs, axis=0).all()
        found.append(Correlation(structure, metric, len(pairs), float(spearmanr(pairs).statistic) if telling else None))
    return found


def _number(value: np.ndarray) -> float | None:
    return float(value) if np.isfinite(value) else None
