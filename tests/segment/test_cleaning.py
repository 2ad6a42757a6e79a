import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neckline.models.listing import CleanUp
from neckline.segment.cleaning import clean

IDS = {"a": 1, "b": 2, "c": 3}


def cleaned(rows, **rules):
    """A row of digits for each slice, from the bottom."""
    labels = np.array([[list(map(int, row))] for row in rows], np.uint8)
    clean(labels, CleanUp(**rules), IDS)
    return ["".join(map(str, plane[0])) for plane in labels]


def test_only_the_named_labels_lose_their_smaller_pieces():
    assert cleaned(["1011020220"], largest_piece=("a", "c")) == ["0011020220"]


def test_on_each_slice_the_larger_group_takes_the_smallers_voxels():
    rules = {"one_per_slice": ((("a",), ("b", "c")),)}
    assert cleaned(["1112300", "2211330", "1100000"], **rules) == ["1111100", "2223330", "1100000"]


def test_specks_and_a_stub_at_the_bottom_are_cleared():
    rows = ["1100000000", "1111111111", "1100000000", "1000000000"]
    assert cleaned(rows, least_slice_voxels=1, least_bottom_share=0.2) == ["0" * 10, *rows[1:3], "0" * 10]


@given(st.integers(0, 1000))
def test_settling_slices_keeps_the_whole_and_leaves_no_rivals(seed):
    before = np.random.default_rng(seed).integers(0, 4, (4, 5, 6), np.uint8)
    clean(after := before.copy(), CleanUp(one_per_slice=((("a",), ("b",)),)), IDS)
    assert np.array_equal(after > 0, before > 0)
    assert np.array_equal(after == 3, before == 3)
    assert not any({1, 2} <= set(plane.flat) for plane in after)
