"""Distance vectors, against SciPy and against trying every voxel."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from neckline.geometry import Grid, Structure
from neckline.geometry.nearest import lattice_in, vectors_to

SHAPE = (9, 14, 12)


def blobs(random, grid):
    field = ndimage.gaussian_filter(random.normal(size=grid.shape), 1.5)
    return Structure.from_mask("", grid, field > np.quantile(field, random.uniform(0.3, 0.97)))


def some_box(random):
    return tuple(slice(*sorted(random.choice(size + 1, 2, replace=False).tolist())) for size in SHAPE)


@given(st.integers(0, 10_000))
def test_any_box_reads_as_scipys_transform_of_the_whole_grid(seed):
    random = np.random.default_rng(seed)
    grid = Grid.axial(SHAPE, random.uniform(0.5, 4, 3))
    structure, box = blobs(random, grid), some_box(random)
    mask, lattice = structure.mask_in(grid.whole), lattice_in(grid, box)
    where = random.random(lattice.shape) < 0.7
    outside, inside = (ndimage.distance_transform_edt(each, grid.spacing_mm) for each in (~mask, mask))
    assert vectors_to(structure, lattice, where).distance_mm == pytest.approx((outside - inside)[box][where], abs=1e-4)


@given(st.integers(0, 10_000), st.sampled_from([0, 0.3]), st.sampled_from([0, 2.5]))
def test_vectors_end_on_the_nearest_voxel_of_turned_tilted_and_uneven_grids(seed, tilt, finest_mm):
    random = np.random.default_rng(seed)
    turn, heights = Rotation.random(rng=random).as_matrix(), np.cumsum(random.uniform(1, 3, SHAPE[0]))
    origins = np.outer(heights * random.choice([1, -1]), [0, tilt, 1]) @ turn + 500
    grid = Grid(origins, 1.1 * turn[1], 0.8 * turn[0], *SHAPE[1:])
    structure, lattice = blobs(random, grid), lattice_in(grid, some_box(random), finest_mm)
    found = vectors_to(structure, lattice, np.ones(lattice.shape, bool))
    points = lattice.to_patient(np.argwhere(np.ones(lattice.shape)))
    rest = Structure.from_mask("", grid, ~structure.mask_in(grid.whole))
    for other, side in ((structure, found.distance_mm > 0), (rest, found.distance_mm < 0)):
        tree, ends = KDTree(other.points_mm()), points + found.distance_mm[:, None] * found.direction
        assert np.abs(found.distance_mm[side]) == pytest.approx(tree.query(points[side])[0], abs=1e-3)
        assert tree.query(ends[side])[0] == pytest.approx(0, abs=1e-3)


def test_directions_are_patient_axes_and_point_inwards_on_both_sides():
    grid = Grid.axial((3, 3, 10), (2, 1, 1))
    grid = replace(grid, column_step_mm=-grid.column_step_mm)
    right = Structure.from_mask("", grid, np.broadcast_to(np.arange(10) >= 5, grid.shape))
    found = vectors_to(right, lattice_in(grid, grid.whole), np.ones(grid.shape, bool))
    assert found.distance_mm[:10].tolist() == [5, 4, 3, 2, 1, -1, -2, -3, -4, -5]
    assert (found.direction == [-1, 0, 0]).all()
