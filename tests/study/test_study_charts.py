from math import inf

import numpy as np
import pytest
from matplotlib.cbook import boxplot_stats

from neckline.report.study_charts import box_of
from neckline.study.statistics import ALPHA, fewest_patients, wilcoxon

PARTS = ("whislo", "q1", "med", "q3", "whishi")


def test_without_failures_the_box_is_the_usual_one():
    values = np.random.default_rng(0).lognormal(size=30)
    (usual,), box = boxplot_stats(values), box_of(values, 99)
    assert [box[part] for part in PARTS] == pytest.approx([usual[part] for part in PARTS])
    assert sorted(box["fliers"]) == sorted(usual["fliers"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 2, 3, 4, inf], [1, 2, 3, 4, 4]), ([1, 2, 3, inf, inf], [1, 2, 3, 99, 99]), ([inf, inf], [99] * 5)],
)
def test_failures_take_the_worst_ranks_of_a_box(values, expected):
    box = box_of(np.array(values, dtype=float), 99)
    assert [box[part] for part in PARTS] == expected


@pytest.mark.parametrize(("sources", "pairs", "fewest"), [(2, 1, 6), (3, 3, 7), (4, 6, 8)])
def test_the_fewest_patients_allow_for_holm(sources, pairs, fewest):
    too_few, enough = (pairs * wilcoxon(np.arange(1.0, count + 1)).p for count in (fewest - 1, fewest))
    assert too_few >= ALPHA > enough
    assert fewest_patients(sources) == fewest
