import math
from dataclasses import asdict, replace

import numpy as np
import pytest
from io_phantoms import TURNS, grid_at, in_order, tilted, whole
from metric_shapes import SPACE, blob, block, prism, square, within

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.surfaces import smooth_surface
from neckline.metrics.agreement import Status, agreement, volume_cc
from neckline.metrics.settings import BUILT_IN_TOLERANCES, MetricSettings, built_in_tolerances, chosen_tolerances
from neckline.outcome.errors import RefusedError

MODES = [{}, {"per_slice": True}, {"shared_slices": True}, {"lattice": True}, {"lattice": True, "per_slice": True}]
UNEVEN = grid_at(np.cumsum([2.0] * 10 + [5.0] * 10), SPACE)
EMPTY = Structure.empty("A", SPACE)


def same(first, second, tolerance=1e-6):
    return asdict(first) == pytest.approx(asdict(second), abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [blob(1), prism("A", range(3, 9))], ids=["voxels", "outlines"])
def test_a_copy_agrees_fully(shape, mode):
    found = agreement(shape, shape, within(0, **mode))
    assert (found.status, found.dice, found.surface_dice, found.added_path_mm) == (Status.COMPARED, 1, 1, 0)
    assert (found.hd_mm, found.superior_offset_mm, found.inferior_offset_mm) == pytest.approx((0, 0, 0))


def test_a_shorter_block():
    found = agreement(block("A", (4, 14)), block("A", (5, 10)))
    assert (found.dice, found.jaccard, found.containment, found.coverage) == pytest.approx((2 / 3, 0.5, 1, 0.5))
    assert (found.fnd, found.fpd, found.relative_volume_difference) == pytest.approx((2 / 3, 0, -0.5))
    assert (found.volume_reference_cc, found.volume_difference_cc) == pytest.approx((8.8, -4.4))
    assert (found.hd_mm, found.superior_offset_mm, found.inferior_offset_mm) == pytest.approx((10, -10, 2.5))
    assert (found.slices_reference_only, found.slices_test_only) == (5, 0)
    assert found.signed_distance_mm < 0 < found.signed_reverse_mm


def test_the_overlap_errors_add_up():
    found = agreement(blob(1), blob(2))
    assert found.dice + (found.fnd + found.fpd) / 2 == pytest.approx(1)
    assert found.mean_distance_mm == pytest.approx((found.mean_to_test_mm + found.mean_to_reference_mm) / 2)


def test_pooling_hides_a_spur_that_the_directed_percentile_shows():
    grid = Grid.axial((40, 40, 70), (1, 1, 1))
    ball = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - 20, axis=-1) < 15
    spurred = ball.copy()
    spurred[19:22, 19:22, 30:60] = True
    found = agreement(*(Structure.from_mask("A", grid, mask) for mask in (ball, spurred)))
    assert found.hd95_pooled_mm < 2
    assert found.hd95_mm == found.hd95_to_reference_mm > 8


def test_added_path_is_along_the_reference():
    long, short = prism("A", range(3, 9)), prism("A", range(3, 5))
    assert agreement(long, short, within(1)).added_path_mm == pytest.approx(4 * 60)
    assert agreement(short, long, within(1)).added_path_mm == 0


def test_a_smaller_square_within_each_slice():
    outer, inner = prism("A", range(3, 9)), prism("A", range(3, 9), x=-8.3, y=-6.1, side=11)
    found = agreement(outer, inner, within(1, per_slice=True))
    assert (found.signed_distance_mm, found.surface_dice, found.added_path_mm) == pytest.approx((-2, 0, 360))
    assert found.hd_mm == pytest.approx(2 * math.sqrt(2), abs=0.05)
    assert found.dice == pytest.approx(2 * 121 / (121 + 225))


def test_a_hole_is_not_part_of_the_volume_and_has_an_edge():
    solid = prism("A", [4])
    ring = structure_from_outlines("A", SPACE, [*solid.outlines, square(-5, -3, -90, 5)])
    found = agreement(ring, solid, within(1))
    assert (found.volume_reference_cc, found.added_path_mm) == pytest.approx((0.5, 20))
    assert volume_cc(ring) == pytest.approx(0.5)


def test_slices_that_one_lacks_still_count_against_surface_dice_in_two_dimensions():
    found = agreement(prism("A", range(3, 9)), prism("A", range(3, 6)), within(1, per_slice=True))
    assert (found.hd_mm, found.surface_dice) == pytest.approx((0, 2 / 3))


@pytest.mark.parametrize("make", [lambda a, b: block("A", (a, b)), lambda a, b: prism("A", range(a, b))])
def test_shared_slices_forgive_length_but_report_it(make):
    found = agreement(make(4, 14), make(6, 16), within(1, shared_slices=True))
    assert (found.dice, found.hd_mm, found.superior_offset_mm) == pytest.approx((1, 0, 5))
    apart = agreement(make(2, 5), make(9, 12), within(1, shared_slices=True, per_slice=True))
    assert (apart.status, apart.dice, apart.hd_mm) == (Status.NO_SHARED_SLICE, 0, 17.5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [blob(1), prism("A", range(3, 9))], ids=["voxels", "outlines"])
def test_empty_structures(shape, mode):
    missed = agreement(shape, EMPTY, within(2, **mode))
    assert (missed.status, missed.dice, missed.surface_dice, missed.coverage) == (Status.EMPTY_TEST, 0, 0, 0)
    assert missed.added_path_mm == missed.reference_path_mm > 0
    assert math.isnan(missed.hd95_mm)
    unasked = agreement(EMPTY, shape, within(2, **mode))
    assert (unasked.status, math.isnan(unasked.dice)) == (Status.EMPTY_REFERENCE, True)
    assert agreement(EMPTY, EMPTY, within(2, **mode)).status is Status.EMPTY_BOTH


@pytest.mark.parametrize("mode", MODES)
def test_the_order_of_the_array_does_not_matter(mode):
    pair = blob(1), blob(2)
    expected = agreement(*pair, within(2, **mode))
    for axes, flipped in TURNS[::3]:
        turned = [in_order(whole(each), axes, flipped, SPACE) for each in pair]
        found = agreement(*(Structure.from_mask("A", turned[0][1], mask) for mask, _ in turned), within(2, **mode))
        assert same(found, expected), (axes, flipped)


def test_outlines_are_measured_without_the_pixels_of_their_grid():
    other = in_order(np.zeros((20, 20, 20)), (2, 0, 1), [0, 1], Grid.axial((20, 20, 20), (2.5, 3, 4), (-31, -22, -100)))
    pair = prism("A", range(3, 9)), prism("A", range(4, 11), x=-7.7, side=12.4)
    moved_pair = [replace(Structure.empty("A", other[1]), outlines=each.outlines) for each in pair]
    assert same(agreement(*moved_pair), agreement(*pair))


@pytest.mark.parametrize(
    "make", [lambda a, b: block("A", (a, b), grid=UNEVEN), lambda a, b: prism("A", range(a, b), grid=UNEVEN)]
)
def test_uneven_slices(make):
    found = agreement(make(5, 10), make(5, 13))  # 4 slices of 2 mm and one of 3.5; the test has 3 more of 5 mm
    assert (found.coverage, found.containment) == pytest.approx((1, 11.5 / 26.5))
    assert found.superior_offset_mm == pytest.approx(15)
    assert found.hd_mm == pytest.approx(15, abs=0.4)  # a corner lies midway between two slices


def test_a_tilted_gantry():
    grid = tilted(SPACE, 25)
    found = agreement(block("A", (4, 8), grid=grid), block("A", (4, 12), grid=grid))
    assert (found.hd_mm, found.superior_offset_mm, found.inferior_offset_mm) == pytest.approx((10, 10, 0))
    assert found.volume_reference_cc == pytest.approx(3.52 * math.cos(math.radians(25)))


def test_the_area_of_a_sheared_block():
    grid = tilted(Grid.axial((200, 200, 200), (0.2, 0.1, 0.1)), 30)
    area_mm2 = smooth_surface(np.ones(grid.shape, dtype=bool), grid).sizes.sum()
    assert area_mm2 == pytest.approx(2 * (20 * 20 + 40 * 20 + 40 * 20 * math.cos(math.radians(30))), rel=0.01)


def test_distances_on_the_lattice_are_roots_of_whole_numbers():
    found = agreement(blob(1), blob(2), within(2, lattice=True))
    for distance in (found.hd_mm, found.hd95_mm, found.median_distance_mm):
        assert distance**2 == pytest.approx(round(distance**2))


def test_different_grids_are_a_fault_of_the_caller():
    with pytest.raises(ValueError, match="one grid"):
        agreement(blob(1), blob(1, grid=UNEVEN))


def test_tolerances_by_organ(tmp_path):
    assert agreement(blob(1, "Parotid_L"), blob(2)).tolerance_mm == 3
    assert agreement(blob(1), blob(2), name="Lens_R").tolerance_mm == 1
    checked = chosen_tolerances(BUILT_IN_TOLERANCES)
    assert all(checked.of(name) == value for name, value in built_in_tolerances().structures.items())
    own = tmp_path / "own.toml"
    own.write_text(
        'format = 1\ndefault_mm = 4\n[structures]\nmandible = 2\nsubmandibular = 5\n"Lt parotid" = 6\nMy_ROI = 7'
    )
    names = "Bone_Mandible", "Glnd_Submand_R", "Parotid_L", "Parotid_R", "my roi"
    assert list(map(chosen_tolerances(own).of, names)) == [2, 5, 6, 4, 7]


@pytest.mark.parametrize("value", [-1, math.nan, 1e6])
def test_impossible_tolerances_are_refused(value):
    with pytest.raises(RefusedError, match="--tolerance"):
        chosen_tolerances(None, value)


@pytest.mark.parametrize("mode", MODES)
def test_the_chunks_in_which_surfaces_are_found_play_no_part(mode, monkeypatch):
    grid = Grid.axial((30, 6, 7), (2, 1, 1))
    pair = [Structure.from_mask("A", grid, mask) for mask in np.random.default_rng(0).random((2, *grid.shape)) < 0.8]
    at_once = agreement(*pair, MetricSettings(**mode))
    monkeypatch.setattr("neckline.geometry.surfaces._CHUNK_VOXELS", 1)
    assert same(agreement(*pair, MetricSettings(**mode)), at_once, 0)
