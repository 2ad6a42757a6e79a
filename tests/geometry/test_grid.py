import numpy as np
import pytest
from hypothesis import given
from io_phantoms import GRID, TURNS, grid_at, grids, hook, in_order, tilted

from neckline.geometry import Grid, Structure
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.upright import Upright


def points_of(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


@given(grids())
def test_indices_and_points_are_inverse_also_beyond_the_scan(grid):
    indices = np.random.default_rng(0).uniform(-10, 25, (50, 3))
    assert grid.to_index(grid.to_patient(indices)) == pytest.approx(indices, abs=1e-6)


@given(grids())
def test_cropping_moves_no_voxel(grid):
    box = tuple(slice(size // 2, size) for size in grid.shape)
    assert points_of(grid.cropped(box)) == pytest.approx(points_of(grid)[box], abs=1e-6)


@given(grids())
def test_resampling_onto_the_same_grid_changes_nothing(grid):
    values = np.random.default_rng(0).normal(size=grid.shape)
    assert resampled(values, grid, grid, np.nan) == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("source", [GRID, tilted(), grid_at([0, 1, 2, 5, 8, 14])])
def test_resampling_keeps_a_ramp_and_marks_what_lies_outside(source):
    slope, target = np.array([0.3, -0.7, 1.1]), axial_grid(source.bounds_mm() + np.array([[-6], [6]]), (1.3, 0.9, 1.7))
    found = resampled(points_of(source) @ slope, source, target, np.nan)
    indices = source.to_index(points_of(target))
    inside = ((indices >= 0) & (indices <= np.array(source.shape) - 1)).all(axis=-1)
    assert inside.sum() > 100
    assert found[inside] == pytest.approx(points_of(target)[inside] @ slope, abs=1e-3)
    assert np.isnan(found[(indices < -0.51).any(axis=-1)]).all()


def test_blur_averages_detail_along_the_patient_axis_that_was_asked_for():
    stripes = np.indices(GRID.shape)[2] % 2 * 100.0
    stored, grid = in_order(stripes, (2, 0, 1), ())
    assert resampled(stored, grid, GRID, 0, (0, 0, 2.2))[..., 1:-1] == pytest.approx(50)
    assert resampled(stored, grid, GRID, 0, (5, 1.6, 0)) == pytest.approx(stripes, abs=1e-3)


@pytest.mark.parametrize("turn", TURNS)
def test_every_storage_order_is_seen_upright(turn):
    values = np.arange(np.prod(GRID.shape)).reshape(GRID.shape)
    stored, grid = in_order(values, *turn)
    upright = Upright.of(grid)
    assert np.array_equal(upright.view(stored), values)
    assert np.array_equal(upright.stored(values), stored)
    assert upright.heights_mm(grid) == pytest.approx(GRID.slice_origins_mm[:, 2])


def test_volume_weighs_each_slice_by_its_own_thickness():
    grid = Grid([[0, 0, 0], [0, 0, 2], [0, 0, 8]], [0, 10, 0], [10, 0, 0], 1, 1)
    assert Structure.from_mask("", grid, np.ones(grid.shape)).volume_cc == pytest.approx(0.2 + 0.4 + 0.6)


def test_a_structure_is_kept_in_its_box_and_seen_in_any_other():
    structure, box = hook(), (slice(1, 4), slice(0, 6), slice(3, 17))
    assert structure.mask.size < np.prod(GRID.shape)
    assert np.array_equal(structure.mask_in(box), structure.mask_in(GRID.whole)[box])


@pytest.mark.parametrize("heights", [[0, 0], [0, 3, 1], [0, np.nan]])
def test_slices_out_of_order_are_refused(heights):
    with pytest.raises(ValueError, match="its "):
        grid_at(heights)
