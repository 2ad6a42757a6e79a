from itertools import product

import numpy as np
import pytest
from scipy import stats

from neckline.study import analysis, statistics
from neckline.study.measures import MEASURES

# Twenty patients as (D, L, C), rebuilt to fit the left parotid's median distances in Miovecz et al.
PAROTID = np.repeat(
    [(0, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 0), (0, 0, 1), (0, 1, 1), (1, 1, 1)], (3, 1, 2, 1, 2, 9, 2), axis=0
).astype(float)


def groups_of(values, sources="DLC", column="median_distance_mm"):
    rows = [
        {"patient": patient, "source": source, "structure": "Organ", "dice": 0.8, column: value}
        | {"failed": np.isinf(value), "with_dose": False}
        for patient, of_patient in enumerate(values)
        for source, value in zip(sources, of_patient, strict=True)
    ]
    return analysis.grouped(rows, sources)


def distance_tests(values, sources="DLC"):
    return [row for row in analysis.paired_tests(groups_of(values, sources)) if row["metric"] == "median_distance_mm"]


def test_tied_distances_give_the_exact_p_values():
    rows = distance_tests(PAROTID)
    assert rows[0]["friedman_p"] == pytest.approx(0.0037, abs=5e-5)
    assert [row["p_holm"] for row in rows] == pytest.approx([0.0771, 0.0190, 0.6875], abs=5e-5)
    assert [row["verdict"] for row in rows] == ["cannot tell", "D is closer", "cannot tell"]


@pytest.mark.parametrize("seed", range(8))
def test_wilcoxon_counts_every_pattern_of_signs(seed):
    differences = np.random.default_rng(seed).integers(-3, 5, 11).astype(float)
    nonzero = differences[differences != 0]
    ranks = stats.rankdata(abs(nonzero))
    sums = np.array(list(product((-1, 1), repeat=len(ranks)))) @ ranks
    assert statistics.wilcoxon(differences).p == pytest.approx((abs(sums) >= abs(np.sign(nonzero) @ ranks)).mean())


@pytest.mark.parametrize(("count", "method"), [(25, "exact"), (statistics.MOST_EXACT + 1, "asymptotic")])
def test_wilcoxon_agrees_with_scipy_where_there_are_no_ties(count, method):
    differences = np.random.default_rng(1).normal(0.1, 1, count)
    assert statistics.wilcoxon(differences).p == pytest.approx(stats.wilcoxon(differences, method=method).pvalue)


def test_equal_sources_and_rounding_noise_show_no_difference():
    values = np.tile([[0.1 + 0.2, 0.3, 0.3]], (12, 1))
    assert {(row["friedman_p"], row["p"], row["n_nonzero"]) for row in distance_tests(values)} == {(1, 1, 0)}


def test_five_patients_cannot_tell_however_clear_the_difference():
    (row,) = distance_tests([(1, 9 + each) for each in range(5)], "AB")
    assert (row["p"], row["verdict"], row["difference_high"]) == (0.0625, "cannot tell", np.inf)


def test_holm_keeps_the_order_and_stops_at_one():
    assert statistics.holm([0.04, 0.01, 0.7, 0.03, 0.6]) == pytest.approx([0.12, 0.05, 1, 0.12, 1])


def test_hodges_lehmann_interval_is_where_wilcoxon_stops_rejecting():
    differences = np.random.default_rng(2).normal(1, 1, 15)
    shift = statistics.hodges_lehmann(differences)
    for end, outwards in ((shift.low, -1e-7), (shift.high, 1e-7)):
        assert statistics.wilcoxon(differences - end - outwards).p <= 0.05
        assert statistics.wilcoxon(differences - end + outwards).p > 0.05


def test_a_failure_takes_the_worst_rank_and_leaves_no_mean():
    values = [(np.inf, 5)] * 7 + [(1, 2)]
    (row,) = distance_tests(values, "AB")
    summary = next(row for row in analysis.summaries(groups_of(values, "AB")) if row["metric"] == "median_distance_mm")
    assert row["verdict"] == "B is closer"
    assert (summary["mean"], summary["median"], summary["failures"], summary["mean_of_drawn"]) == (np.inf, np.inf, 7, 1)
    assert MEASURES["dice"].score({"failed": True, "with_dose": False}) == 0


def test_no_failure_in_twenty_still_allows_fourteen_percent():
    assert statistics.share(20, 20).low == pytest.approx(0.05 ** (1 / 20))


def test_volume_agreement_by_hand():
    found = statistics.volume_agreement(np.array([10.0, 20, 30]), np.array([12.0, 23, 34]))
    assert (found.bias.value, found.limit_low, found.slope, found.intercept) == pytest.approx((3, 1.04, 1.1, 1))
    assert found.bias.high == pytest.approx(3 + 4.3027 / np.sqrt(3), abs=1e-3)
