from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from io_phantoms import dicom_ct, re_exported, same_voxels

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Grid, Origin, Structure, StructureSet
from neckline.geometry.outlines import structure_from_field
from neckline.io.proposals import Proposed, encoded, keys_of, record_path, unedited
from neckline.study.drift import Period, judge
from neckline.study.edits import Offer, edits_of
from neckline.workflows.unedited import with_true_origins

GRID = Grid.axial((12, 60, 90), (2.5, 1, 1), (0, 0, 0))


def ball(name, x=20.0, radius=10.0):
    z, y, across = np.indices(GRID.shape)
    depth = radius - np.sqrt((2.5 * z - 13.7) ** 2 + (y - 30.2) ** 2 + (across - x) ** 2)
    return structure_from_field(name, GRID, depth, GRID.whole, origin=Origin.ESTIMATED)


@given(st.floats(20, 60), st.floats(4, 18), st.sampled_from([0.3, 1, 1.5]))
def test_a_re_export_is_no_edit_but_a_slice_a_bite_a_margin_or_a_shift_is(x, radius, step_mm):
    ours = ball("", x, radius)
    proposals = [Proposed.of(ours)]
    assert unedited(re_exported(ours, step_mm), proposals)
    skipped, bitten, middle = ours.mask.copy(), ours.mask.copy(), len(ours.mask) // 2
    skipped[middle], bitten[middle, :4] = False, False
    edited = [Structure.from_mask("", GRID, mask, ours.box) for mask in (skipped, bitten)]
    for each in (*edited, ball("", x, radius + 1), ball("", x + 2, radius)):
        assert not unedited(each, proposals)


@pytest.mark.parametrize("step_mm", [0.3, 1])
def test_a_touch_within_a_slices_allowance_stands_out_from_the_other_slices(step_mm):
    ours = ball("", 40, 14)
    mask = re_exported(ours, step_mm).mask_in(ours.box).copy()
    middle = mask[len(mask) // 2]
    middle[tuple(np.argwhere(middle)[:11].T)] = False
    assert not unedited(Structure.from_mask("", GRID, mask, ours.box), [Proposed.of(ours)])


def test_an_edit_too_small_to_be_seen_keeps_its_shape_and_the_mark_of_an_estimate(tmp_path):
    ct = dicom_ct(tmp_path / "ct", GRID)
    ours, path = ball("Chiasm"), record_path(tmp_path, keys_of(ct)[0], "1")
    path.parent.mkdir()
    path.write_bytes(encoded([Proposed.of(ours)]))
    mask = ours.mask.copy()
    mask[tuple(np.argwhere(mask)[0])] = False
    touched = Structure.from_mask("Chiasm", GRID, mask, ours.box, origin=Origin.DRAWN)
    (used,), (finding,) = with_true_origins(StructureSet(GRID, (touched,)), ct, tmp_path)
    assert same_voxels(used, touched) and not same_voxels(used, ours)
    assert (used.origin, "Chiasm" in finding.message) == (Origin.ESTIMATED, True)


def test_specks_on_different_slices_differ():
    low, high = (Structure.from_mask("", GRID, np.ones((1, 1, 2)), np.s_[z : z + 1, 0:1, 0:2]) for z in (1, 5))
    assert not unedited(low, [Proposed.of(high)])


LEFT, RIGHT = ball("Gland 1"), ball("Parotid_R", 65)
OFFERS = [Offer(LEFT, "Parotid_L", "one", 1), Offer(RIGHT, "Parotid_R", "one", 1)]


def fates(approved, offers=OFFERS):
    edits = edits_of(StructureSet(GRID, tuple(approved)), offers, NameMatcher())
    return [f"{edit.fate} {edit.version}".removesuffix(" one") for edit in edits]


@pytest.mark.parametrize(
    ("approved", "expected"),
    [
        ([ball("gland 1", 23), RIGHT], ["edited", "unedited"]),
        ([ball("Lt parotid", 40), Structure.empty("Parotid_R", GRID)], ["edited", "deleted"]),
        ([ball("whatever", 23)], ["edited", "deleted"]),
        ([ball("Glnd_Submand_L", 23), RIGHT], ["deleted", "unedited"]),
        ([ball("whatever"), ball("Parotid_R", 62)], ["unedited", "edited"]),
        ([LEFT, ball("Lt parotid", 23), RIGHT], ["edited", "unedited"]),
        ([replace(LEFT, name="Parotid_R"), replace(RIGHT, name="Parotid_L")], ["edited", "edited"]),
        ([ball("GTVp", 42)], []),
    ],
)
def test_each_proposal_finds_what_became_of_it(approved, expected):
    assert fates(approved) == expected


def test_an_unedited_contour_is_credited_to_the_version_that_made_it():
    offers = [OFFERS[0], Offer(ball("Parotid_L", 24), "Parotid_L", "two", 2)]
    assert (fates([LEFT], offers), fates([ball("Parotid_L", 28)], offers)) == (["unedited"], ["edited two"])


def test_targets_that_were_never_taken_are_not_deleted():
    high, low = (replace(ball(name, x, 5), kind="CTV") for name, x in (("CTV_High", 38), ("CTV_Low", 50)))
    offers = [
        OFFERS[0],
        *(Offer(each, name, "one", 2) for each, name in ((LEFT, "Parotid_L"), (high, "CTV_High"), (low, "CTV_Low"))),
    ]
    assert (fates([LEFT], offers), fates([LEFT, high], offers)) == (["unedited"], ["unedited", "unedited", "deleted"])


def test_drift_is_told_only_from_enough_scans():
    sizes = np.random.default_rng(0).uniform(0.5, 1.5, (4, 20))
    distances = [sizes[0], sizes[1], sizes[2] + 1, sizes[3][:9] + 5]
    periods = [Period("Brain", str(n), Counter(edited=len(each)), list(each)) for n, each in enumerate(distances)]
    periods += [Period("Eye_L", "0", Counter(unedited=20)), Period("Eye_L", "1", Counter(unedited=5, deleted=15))]
    judge(periods)
    assert [[change.split(":")[0] for change in each.changes] for each in periods] == [
        [], [], ["Larger edits"], [], [], ["Unedited less often", "Deleted more often"]
    ]  # fmt: skip
    assert periods[1].remark == "No difference shown." and periods[3].remark.startswith("Too few to tell")
    judge(periods[:1])
