from dataclasses import replace

import numpy as np
import pytest
import shapely

from neckline.geometry import Grid, Structure
from neckline.geometry.boxes import EMPTY_BOX, bounding_box, overlap
from neckline.geometry.distance import box_with_margin, distance_mm
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.regrid import turned

ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def centres(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


def centred_grid(slice_mm, pixel_mm=1.0):
    spacing = np.array([slice_mm, pixel_mm, pixel_mm])
    half = np.ceil(36 / spacing).astype(int)
    return Grid.axial(2 * half + 1, spacing, -(half * spacing)[::-1] + [0.13, 0.31, 0])


def drawn(grid, ring_at):
    rings = [(ring_at(z), z) for z in grid.positions_mm]
    return structure_from_outlines("", grid, [np.c_[ring, np.full(len(ring), z)] for ring, z in rings if ring.any()])


def random_case(seed, tilt=0.0):
    """Two overlapping or separate discs a slice, on uneven slices. Also each slice's region."""
    rng = np.random.default_rng(seed)
    z = np.cumsum(rng.uniform(1, 5, 14))
    grid = Grid(np.c_[0 * z, tilt * (z - z.mean()), z], [0, 1.1, 0], [0.9, 0, 0], 44, 50)
    regions = {
        number: shapely.union_all(shapely.buffer(shapely.points(rng.uniform(15, 30, (2, 2))), rng.uniform(2, 7, 2)))
        for number in (4, 5, 6, 8)
    }
    outlines = [
        np.c_[ring.coords, np.full(len(ring.coords), z[number])][:-1]
        for number, region in regions.items()
        for ring in shapely.get_rings(shapely.get_parts(region))
    ]
    return structure_from_outlines("", grid, outlines), regions


@pytest.mark.parametrize(("tilt", "tolerance_mm"), [(0, 1e-3), (0.35, 0.4)])
@pytest.mark.parametrize("seed", range(2))
def test_it_is_the_distance_to_the_nearest_slab(seed, tilt, tolerance_mm):
    structure, regions = random_case(seed, tilt)
    grid = structure.grid
    points, z = centres(grid)[:, ::2, ::2], grid.positions_mm
    expected = np.full(points.shape[:3], 12.0)
    for number, region in regions.items():
        low, high = (z[number] + z[[number - 1, number + 1]]) / 2
        gaps = np.abs(points[..., 2] - points[..., 2].clip(low, high))
        expected = np.minimum(expected, np.hypot(shapely.distance(region, shapely.points(points[..., :2])), gaps))
    found = distance_mm(structure, grid.whole, 12)
    assert found.dtype == np.float32
    assert np.array_equal(found <= 0, structure.mask_in(grid.whole))
    errors = found[:, ::2, ::2].clip(0) - expected
    assert np.abs(errors).max() < tolerance_mm
    assert errors.max() < 0.1  # a margin never falls short by more


@pytest.mark.parametrize("with_outlines", [True, False])
@pytest.mark.parametrize("slice_mm", [1, 2, 3.27, 5])
@pytest.mark.parametrize("shape", ["sphere", "cylinder", "box"])
def test_margins_of_analytic_shapes(shape, slice_mm, with_outlines):
    grid, margin = centred_grid(slice_mm), 8.0
    half_height = (12 // slice_mm + 0.5) * slice_mm
    corner = np.array([0.13, 0.31]) + 14.5  # between voxels, or a mask could not tell where the box ends
    ring_at = {
        "sphere": lambda z: CIRCLE * np.sqrt(max(15**2 - z**2, 0)),
        "cylinder": lambda z: CIRCLE * 15 * (abs(z) < half_height),
        "box": lambda z: (SQUARE * 14.5 + corner - 14.5) * (abs(z) < half_height),
    }[shape]
    structure = drawn(grid, ring_at)
    structure = structure if with_outlines else replace(structure, outlines=None)
    grown = structure_from_field("", grid, margin - distance_mm(structure, grid.whole, margin + 3), grid.whole)
    points = np.concatenate(grown.outlines)
    middle = shapely.points(points[np.abs(points[:, 2]) < 1e-3, :2])
    assert np.abs(shapely.distance(shapely.Polygon(ring_at(0)), middle) - margin).max() < 0.5
    top_mm = np.abs(structure.bounds_mm()[:, 2]).max()
    assert np.abs(np.abs(grown.bounds_mm()[:, 2]) - top_mm - margin).max() <= slice_mm / 2 + 1e-6


@pytest.mark.parametrize("slice_mm", [3.27, 5])
def test_three_millimetres_reach_the_next_thick_slice(slice_mm):
    grid = centred_grid(slice_mm)
    disc = drawn(grid, lambda z: CIRCLE * 10 * (abs(z) < 0.1))
    assert (distance_mm(disc, grid.whole, 6) <= 3).any(axis=(1, 2)).sum() == 3


def test_inside_it_is_the_distance_to_the_nearest_wall_or_face():
    grid = Grid.axial((15, 40, 40), (2, 1, 1))
    block = Structure.from_mask("", grid, np.ones((9, 30, 30), bool), np.s_[3:12, 5:35, 5:35])
    found = distance_mm(block, grid.whole, 8)
    assert [found[7, 20, 6], found[3, 20, 20], found[10, 20, 20], found[7, 20, 20]] == pytest.approx([-1.5, -1, -3, -8])


def test_the_channel_of_a_keyhole_is_not_surface():
    grid = centred_grid(3)
    ring = np.vstack([CIRCLE * 25, [[25, 0]], CIRCLE[:1] * 5, CIRCLE[::-1] * 5])
    assert distance_mm(drawn(grid, lambda z: ring), grid.whole, 20)[12, 36, 51] == pytest.approx(-9.87, abs=0.05)


def test_an_outline_that_holds_no_voxel_centre_still_counts():
    grid = Grid.axial((5, 20, 20), (2, 1, 1))
    speck = structure_from_outlines("", grid, [np.c_[SQUARE * 0.2 + 10.5, [4] * 4]])
    assert distance_mm(speck, grid.whole, 5)[2, 10, 13] == pytest.approx(np.hypot(2.3, 0.3), abs=1e-3)


@pytest.mark.parametrize("with_outlines", [True, False])
@pytest.mark.parametrize("tilt", [0, 0.4])
def test_any_box_shows_the_same_values(tilt, with_outlines):
    structure, rng = random_case(3, tilt)[0], np.random.default_rng(0)
    structure = structure if with_outlines else replace(structure, outlines=None)
    whole = distance_mm(structure, structure.grid.whole, 6)
    for _ in range(25):
        box = tuple(slice(*sorted(rng.choice(size + 1, 2, replace=False).tolist())) for size in whole.shape)
        assert np.allclose(distance_mm(structure, box, 6), whole[box], atol=1e-3)


@pytest.mark.parametrize("with_outlines", [True, False])
@pytest.mark.parametrize("tilt", [0, -0.3])
def test_mirrored_and_shifted_input_gives_the_same_distances(tilt, with_outlines):
    structure = random_case(4, tilt)[0]
    grid, shift = structure.grid, np.array([-211.37, 93.1, -1033.3])
    moved = replace(grid, slice_origins_mm=grid.slice_origins_mm + shift)
    mirror = structure_from_outlines(
        "", moved, [ring * [-1, 1, 1] + [0.9 * 49, 0, 0] + shift for ring in structure.outlines]
    )
    if not with_outlines:
        structure, mirror = replace(structure, outlines=None), replace(mirror, outlines=None)
    assert np.allclose(distance_mm(mirror, grid.whole, 9)[..., ::-1], distance_mm(structure, grid.whole, 9), atol=2e-3)


@pytest.mark.parametrize("with_outlines", [True, False])
@pytest.mark.parametrize(("axes", "flipped"), [((0, 2, 1), (0,)), ((2, 0, 1), (1,)), ((1, 2, 0), (0, 2))])
def test_the_order_of_storage_plays_no_part(axes, flipped, with_outlines):
    grid = centred_grid(3, 1.5)
    ball = drawn(grid, lambda z: CIRCLE * np.sqrt(max(150 - z**2, 0)) * [1, 0.6] + 3 * (z**2 < 150))
    ball = ball if with_outlines else replace(ball, outlines=None)
    mask = np.flip(ball.mask_in(grid.whole), flipped).transpose(axes)
    stored = Structure.from_mask("", turned(grid, axes, flipped), mask, outlines=ball.outlines)
    expected = np.flip(distance_mm(ball, grid.whole, 10), flipped).transpose(axes)
    assert np.allclose(distance_mm(stored, stored.grid.whole, 10), expected, atol=2e-3)


@pytest.mark.parametrize("tilt", [0, 0.5, -0.5])
@pytest.mark.parametrize("margin_mm", [0, 3, 7.5])
def test_the_box_with_a_margin_holds_the_margin(tilt, margin_mm):
    structure = random_case(5, tilt)[0]
    grid = structure.grid
    needed = bounding_box(distance_mm(structure, grid.whole, 20) <= margin_mm)
    assert overlap(needed, box_with_margin(grid, structure.box, margin_mm)) == needed


def test_nothing_is_everywhere_far_and_everything_is_deep():
    grid = Grid.axial((3, 30, 30), (2, 1, 1))
    assert (distance_mm(Structure.empty("", grid), grid.whole, 5) == 5).all()
    full = Structure.from_mask("", grid, np.ones(grid.shape, bool))
    assert (distance_mm(full, np.s_[0:3, 14:16, 14:16], 5) == -5).all()
    assert distance_mm(full, EMPTY_BOX, 5).size == 0
    assert box_with_margin(grid, EMPTY_BOX, 5) == EMPTY_BOX
    with pytest.raises(ValueError, match="limit"):
        distance_mm(full, grid.whole, 0)
