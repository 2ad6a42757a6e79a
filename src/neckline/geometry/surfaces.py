"""The surface of a mask as weighted points, and the distances between two such surfaces."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neckline.geometry.cells import cell_areas_mm2, cell_lengths_mm
from neckline.geometry.grid import Grid

_CHUNK_VOXELS = 2**20
_SLICES_APART_MM = 1e6  # keeps a search for the nearest point within its own slice


@dataclass(frozen=True, eq=False)
class Distances:
    """From each element of one surface to the other surface."""

    signed_mm: np.ndarray  # negative inside the other; infinite where there is nothing to measure to
    sizes: np.ndarray  # areas; lengths, if measured within slices
    slices: np.ndarray

    def weighted(self, by_slice: np.ndarray) -> Self:
        return type(self)(self.signed_mm, self.sizes * by_slice[self.slices], self.slices)


@dataclass(frozen=True, eq=False)
class Surface:
    """Elements that sit on a lattice, which two masks of one box share."""

    mask: np.ndarray
    places: np.ndarray  # flat indices into the lattice, rising
    voxels: np.ndarray  # flat indices into the mask, of a voxel that touches each element
    slices: np.ndarray
    points_mm: np.ndarray
    sizes: np.ndarray

    def distances_to(self, other: Self, reach_mm: float = np.inf) -> Distances:
        """Those over `reach_mm` are infinite."""
        distances = np.zeros(len(self.places))
        apart = np.flatnonzero(np.append(other.places, -1)[np.searchsorted(other.places, self.places)] != self.places)
        found = nearest(self.points_mm[apart], other.points_mm, reach_mm)[0]
        # Off its surface, the other mask is the same in all the voxels around.
        distances[apart] = np.where(other.mask.ravel()[self.voxels[apart]], -found, found)
        return Distances(distances, self.sizes, self.slices)


def smooth_surface(mask: np.ndarray, grid: Grid) -> Surface:
    """An element at each corner where inside and outside voxels meet, with the area that marching cubes gives it."""
    places, codes, (levels, rows, columns) = _mixed_corners(mask, across_slices=True)
    numbers = np.arange(-1, grid.shape[0] + 1)
    origins = grid.to_patient(np.outer(numbers, [1, 0, 0]) - [0, 0.5, 0.5])
    steps = list(map(tuple, np.diff(origins, axis=0).round(4).tolist()))
    by_step = {step: cell_areas_mm2(np.array(step), grid.row_step_mm, grid.column_step_mm) for step in set(steps)}
    areas = np.array([by_step[step] for step in steps])
    points = _points((origins[1:] + origins[:-1]) / 2, grid.row_step_mm, grid.column_step_mm, levels, rows, columns)
    return Surface(mask, places, _touching(mask, levels, rows, columns), levels, points, areas[levels, codes])


def slice_edges(mask: np.ndarray, grid: Grid) -> Surface:
    """The same within each slice, with the length that marching squares gives each element."""
    places, codes, (slices, rows, columns) = _mixed_corners(mask, across_slices=False)
    steps = np.stack([grid.row_step_mm, grid.column_step_mm])
    row_step, column_step = np.pad(np.linalg.cholesky(steps @ steps.T), ((0, 0), (1, 0)))  # as seen in the plane
    origins = np.outer(np.arange(grid.shape[0]), [_SLICES_APART_MM, 0, 0])
    points = _points(origins, row_step, column_step, slices, rows, columns)
    return Surface(mask, places, _touching(mask, slices, rows, columns), slices, points, cell_lengths_mm(*steps)[codes])


def border_voxels(mask: np.ndarray, grid: Grid) -> Surface:
    """The centre of each voxel that has a face to the outside. All count alike."""
    padded = np.pad(mask, 1)
    core = mask.copy()
    for axis in range(3):
        for side in (slice(2, None), slice(None, -2)):
            core &= padded[tuple(side if other == axis else slice(1, -1) for other in range(3))]
    places = np.flatnonzero(mask & ~core)
    slices, rows, columns = np.unravel_index(places, mask.shape)
    points = _points(grid.slice_origins_mm, grid.row_step_mm, grid.column_step_mm, slices, rows, columns)
    return Surface(mask, places, places, slices, points, np.ones(len(places)))


def apart_by_slice(slices: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """Points (n, 2) in their planes, placed so that `nearest` never looks in another slice."""
    return np.column_stack([slices * _SLICES_APART_MM, points_mm])


def nearest(points_mm: np.ndarray, targets_mm: np.ndarray, reach_mm: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """The distance to the nearest target and its index. The distance is infinite if none is within reach."""
    if not len(points_mm) or not len(targets_mm):
        return np.full(len(points_mm), np.inf), np.zeros(len(points_mm), dtype=int)
    from scipy.spatial import KDTree

    tree = KDTree(targets_mm, leafsize=48, balanced_tree=False, compact_nodes=False)
    return tree.query(points_mm, distance_upper_bound=min(reach_mm, _SLICES_APART_MM / 2))


def _mixed_corners(mask: np.ndarray, *, across_slices: bool) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    """Those between inside and outside voxels: flat index, code and indices. In chunks, to spare memory."""
    more, full = (1, 255) if across_slices else (0, 15)
    shape = (len(mask) + more, mask.shape[1] + 1, mask.shape[2] + 1)
    step, places, codes = max(_CHUNK_VOXELS // (shape[1] * shape[2]), 8), [], []
    for start in range(0, shape[0], step):
        stop = min(start + step, shape[0])
        ends = (max(more - start, 0), max(stop - len(mask), 0))
        padded = np.pad(mask[max(start - more, 0) : stop], (ends, (1, 1), (1, 1)))
        found = _corner_codes(padded, (2, 1, 0)[: 2 + more]).ravel()
        mixed = np.flatnonzero(found - np.uint8(1) < full - 1)
        places.append(mixed + start * shape[1] * shape[2])
        codes.append(found[mixed])
    flat = np.concatenate(places)
    return flat, np.concatenate(codes), np.unravel_index(flat, shape)


def _corner_codes(padded: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """For each corner, a bit for each voxel around it: 1 for the next column, 2 the next row, 4 the next slice."""
    codes = padded.view(np.uint8)
    for axis, factor in zip(axes, (2, 4, 16), strict=False):
        before = (slice(None),) * axis
        following = codes[*before, 1:] * np.uint8(factor)
        following += codes[*before, :-1]
        codes = following
    return codes


def _touching(mask: np.ndarray, *corners: np.ndarray) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(corners, mask.shape, mode="clip"))


def _points(origins: np.ndarray, row_step: np.ndarray, column_step: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    slices, rows, columns = indices
    points = np.empty((len(slices), 3))
    for axis in range(3):
        points[:, axis] = origins[:, axis][slices] + rows * row_step[axis] + columns * column_step[axis]
    return points
