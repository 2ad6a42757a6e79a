"""Paired tests, effect sizes and agreement of volumes. Numbers in, numbers out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

ALPHA = 0.05
TIE_DECIMALS = 6  # differences that agree this far are tied, whatever their rounding noise
MOST_EXACT = 500  # pairs; beyond, the normal approximation is as good and far quicker
_FAILURE = 1e9  # stands in for infinity, so that two failures tie


@dataclass(frozen=True)
class SignedRank:
    p: float
    nonzero: int
    rank_biserial: float  # from -1, all differences negative, to 1


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval, which is infinite where there are too few values."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class VolumeAgreement:
    bias: Estimate
    limit_low: float
    limit_high: float
    slope: float
    intercept: float
    r_squared: float


def paired_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A failure, which is infinite, differs from any contour by more than two contours do."""
    return np.round(np.minimum(first, _FAILURE) - np.minimum(second, _FAILURE), TIE_DECIMALS)


def friedman(table: np.ndarray) -> float:
    """The p-value for a row per patient and three or more columns: chi-square, corrected for ties."""
    rounded = np.round(np.minimum(table, _FAILURE), TIE_DECIMALS)
    return float(stats.friedmanchisquare(*rounded.T).pvalue) if np.ptp(rounded, axis=1).any() else 1.0


def wilcoxon(differences: np.ndarray) -> SignedRank:
    """Two-sided. Zeros are dropped, ties share their mean rank, and the signs are counted exactly given those ranks.

    SciPy's exact method assumes that there are no ties, and its default then falls back to an approximation.
    """
    nonzero = differences[differences != 0]
    if not nonzero.size:
        return SignedRank(1.0, 0, 0.0)
    doubled = np.rint(2 * stats.rankdata(np.abs(nonzero))).astype(int)
    positive, total = int(doubled[nonzero > 0].sum()), int(doubled.sum())
    smaller = min(positive, total - positive)
    if nonzero.size <= MOST_EXACT:
        tail = _chances_of_sums(doubled, smaller).sum()
    else:
        tail = special.ndtr((2 * smaller - total) / np.linalg.norm(doubled))
    return SignedRank(min(1.0, 2 * float(tail)), nonzero.size, 2 * positive / total - 1)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)].tolist()


def hodges_lehmann(differences: np.ndarray) -> Estimate:
    """The typical difference: the median of the means of all pairs, with Tukey's interval."""
    first, second = np.triu_indices(len(differences))
    means = np.sort(differences[first] + differences[second]) / 2
    skipped = _means_outside_interval(len(differences))
    ends = (means[skipped], means[-1 - skipped]) if skipped >= 0 else (-np.inf, np.inf)
    values = np.array([np.median(means), *ends])
    return Estimate(*np.where(np.abs(values) > _FAILURE / 10, np.copysign(np.inf, values), values).tolist())


def share(successes: int, trials: int) -> Estimate:
    """Clopper and Pearson's bounds, each one-sided at 95%."""
    failures = trials - successes
    low = special.betaincinv(successes, failures + 1, ALPHA) if successes else 0
    high = special.betaincinv(successes + 1, failures, 1 - ALPHA) if failures else 1
    return Estimate(successes / trials, float(low), float(high))


def volume_agreement(reference: np.ndarray, test: np.ndarray) -> VolumeAgreement:
    """Bland and Altman's bias and limits, and the least-squares line of test on reference. NaN where undefined."""
    differences, count = test - reference, len(test)
    bias = float(differences.mean())
    spread = float(differences.std(ddof=1)) if count > 1 else np.nan
    reach = float(special.stdtrit(count - 1, 1 - ALPHA / 2) * spread / np.sqrt(count))
    line = np.nan, np.nan, np.nan
    if count > 2 and np.ptp(reference) > 0:
        fit = stats.linregress(reference, test)
        line = float(fit.slope), float(fit.intercept), float(fit.rvalue**2)
    return VolumeAgreement(
        Estimate(bias, bias - reach, bias + reach), bias - 1.96 * spread, bias + 1.96 * spread, *line
    )


def quantiles(values: np.ndarray, shares: Sequence[float]) -> list[float]:
    """Linear between neighbours, and infinite where a failure has a part in it."""
    found = np.quantile(np.minimum(values, _FAILURE), shares)
    return np.where(found > _FAILURE / 10, np.inf, found).tolist()


def _chances_of_sums(ranks: np.ndarray, largest: int) -> np.ndarray:
    """Of each sum up to `largest`, when every rank counts with a chance of one half."""
    chances = np.zeros(largest + 1)
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank]
    return chances / 2.0 ** len(ranks)


@cache
def _means_outside_interval(count: int) -> int:
    """At each end; -1 if not even the whole range reaches 95%."""
    middle = count * (count + 1) // 4
    if count > MOST_EXACT:
        return int(middle + special.ndtri(ALPHA / 2) * np.sqrt(count * (count + 1) * (2 * count + 1) / 24))
    return int((np.cumsum(_chances_of_sums(np.arange(1, count + 1), middle)) <= ALPHA / 2).sum()) - 1


def fewest_patients(sources: int) -> int:
    """That must differ, all the same way, for any pair of this many sources to pass Holm's correction."""
    pairs = max(sources * (sources - 1) // 2, 1)
    return int(np.log2(2 * pairs / ALPHA)) + 1
