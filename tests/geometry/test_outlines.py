import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from io_phantoms import GRID, TURNS, bullseye, grid_at, grids, hook, in_order, masks_on, noise, same_voxels, whole

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import nearest_slices, structure_from_outlines
from neckline.geometry.outlines import outlines_of, structure_from_field
from neckline.geometry.planes import Planes
from neckline.geometry.polygons import enclosed_volume_cc, redrawn
from neckline.geometry.regrid import is_cut_off, moved

UNIT = Grid.axial((3, 60, 60), (1, 1, 1))


def square(low, high, z=1.0):
    return np.array([[low, low, z], [high, low, z], [high, high, z], [low, high, z]], dtype=float)


def filled(outlines, grid=UNIT):
    return structure_from_outlines("Filled", grid, outlines)


@given(st.data(), grids())
def test_any_mask_comes_back_from_its_outlines(data, grid):
    structure = Structure.from_mask("Any", grid, data.draw(masks_on(grid)))
    back = filled(outlines_of(structure), grid)
    assert same_voxels(back, structure)
    assert back.box == structure.box


@given(grids(), st.integers(0, 1000))
def test_a_field_of_any_scale_gives_outlines_clear_of_every_voxel_centre(grid, seed):
    random = np.random.default_rng(seed)
    field = random.normal(size=grid.shape) * 10.0 ** random.integers(-20, 20, grid.shape)
    field.flat[random.integers(0, field.size, 4)] = [0, np.nan, np.inf, -np.inf]
    structure = structure_from_field("Any", grid, field, grid.whole)
    assert np.array_equal(whole(filled(structure.outlines, grid)), field > 0)
    centres = shapely.multipoints(np.argwhere(np.ones(grid.shape[1:])))
    for outline, number in zip(structure.outlines, nearest_slices(structure.outlines, grid), strict=True):
        ring = shapely.LinearRing(grid.in_plane(outline - grid.slice_origins_mm[number]))
        assert ring.is_simple
        assert ring.distance(centres) > 0.005


def test_outlines_follow_the_zero_level_between_voxels():
    box = (slice(1, 2), slice(5, 58), slice(3, 55))
    rows, columns = np.mgrid[box[1], box[2]]
    disc = structure_from_field("Disc", UNIT, (20.3 - np.hypot(rows - 30.2, columns - 28.6))[None], box, kind="ORGAN")
    (outline,) = disc.outlines
    assert np.abs(np.hypot(outline[:, 0] - 28.6, outline[:, 1] - 30.2) - 20.3).max() < 0.09
    assert set(outline[:, 2]) == {1.0}
    assert len(outline) < 90  # of the 162 crossings
    assert disc.kind == "ORGAN"


def test_a_field_without_a_positive_value_is_empty():
    structure = structure_from_field("None", GRID, np.zeros(GRID.shape), GRID.whole)
    assert structure.is_empty
    assert structure.outlines == ()


def test_one_voxel_has_area_and_a_block_needs_only_its_corners():
    mask = np.zeros(UNIT.shape, dtype=bool)
    mask[0, 0, 0] = mask[2, 10:40, 10:50] = True
    voxel, block = outlines_of(Structure.from_mask("Two", UNIT, mask))
    assert shapely.Polygon(voxel).area == 0.5
    assert len(block) <= 9
    assert shapely.Polygon(block).bounds == (9.5, 9.5, 49.5, 39.5)


@pytest.mark.parametrize("winding", [1, -1])
def test_nested_outlines_alternate_whatever_their_winding(winding):
    rings = [square(0.5, 10.5), square(2.5, 8.5)[::winding], square(4.5, 6.5)]
    assert filled(rings).mask.sum() == 100 - 36 + 4
    assert enclosed_volume_cc(rings, spacing_mm=2) == pytest.approx(0.136)


def test_a_tiny_outline_does_not_affect_its_neighbour():
    assert filled([square(0.5, 10.5), square(20.2, 20.32)]).mask.sum() == 100


def test_only_voxel_centres_count():
    assert filled([square(0.01, 3.99)]).mask.sum() == 9


def test_outlines_through_voxel_centres_keep_their_area():
    assert filled([square(2, 6)]).mask.sum() == 16


def test_outlines_beyond_the_grid_are_clipped_but_kept():
    structure = filled([square(-500, 500), square(0, 5, z=40)])
    assert structure.mask.shape == (1, 60, 60)
    assert structure.mask.all()
    assert len(structure.outlines) == 2


@given(st.data(), grids(), st.booleans(), st.sampled_from([16, 1000]))
def test_keyholes_and_cuts_change_no_voxel(data, grid, keyhole, most_points):
    structure = Structure.from_mask("Any", grid, data.draw(masks_on(grid)))
    planes = Planes.of(outlines_of(structure), grid.normal).outlines
    outlines = [ring for plane in planes for ring in redrawn(plane, grid, keyhole=keyhole, most_points=most_points)]
    assert all(3 <= len(outline) <= most_points for outline in outlines)
    assert same_voxels(filled(outlines, grid), structure)


@pytest.mark.parametrize("structure", [bullseye(), noise(share=0.85)], ids=lambda structure: structure.name)
def test_keyholed_outlines_can_be_filled_one_by_one(structure):
    planes = Planes.of(outlines_of(structure), GRID.normal).outlines
    outlines = [ring for plane in planes for ring in redrawn(plane, GRID, keyhole=True, most_points=1000)]
    assert np.array_equal(sum(whole(filled([outline], GRID)).astype(int) for outline in outlines), whole(structure))


def test_a_mask_moves_exactly_between_all_axis_orders():
    original = noise()
    for axes, flipped in TURNS:
        mask, grid = in_order(whole(original), axes, flipped)
        assert np.array_equal(whole(moved(original, grid)), mask)
        assert same_voxels(moved(Structure.from_mask("Turned", grid, mask), GRID), original)


def test_a_shift_of_half_a_voxel_keeps_the_volume():
    block = filled([square(10.5, 20.5)])
    shifted = moved(block, Grid.axial((3, 60, 60), (1, 1, 1), (0.5, 0, 0.5)))
    assert shifted.mask.sum() == 100
    assert shifted.outlines is None


def test_a_mask_moves_to_finer_slices_by_position():
    fine = grid_at(np.arange(-110.25, -85, 0.5))
    assert moved(hook(), fine).volume_cc == pytest.approx(hook().volume_cc, rel=0.15)
    assert moved(hook(), fine).centre_mm == pytest.approx(hook().centre_mm, abs=0.3)


def test_a_mask_beyond_the_grid_is_noticed():
    assert not is_cut_off(hook(), GRID)
    assert is_cut_off(hook(), grid_at([-104, -101.5]))
    assert moved(hook(), grid_at([0, 1])).is_empty
