"""Moving a structure or a scan to another grid, through patient coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neckline.geometry.boxes import EMPTY_BOX, box_shape, box_start, grown
from neckline.geometry.grid import Grid
from neckline.geometry.resample import resampled
from neckline.geometry.scan import Scan
from neckline.geometry.structure import Structure
from neckline.geometry.upright import Upright

_SAME_VOXEL = 0.05  # of the finest spacing: positions in files are rounded
# A voxel centre exactly on the border must not always fall inside, or always outside: that would change the volume.
_TIE_BREAK_MM = np.array([0.0011, 0.0017, 0.0029])


def moved(structure: Structure, grid: Grid) -> Structure:
    """Exact, with outlines kept, if the grids have the same voxels in any order; otherwise interpolated."""
    source = structure.grid
    if _nearly_same(source, grid):
        return replace(structure, grid=grid)
    outlines = structure.outlines if have_same_voxels(source, grid) else None
    around = grown(structure.box, (1, 1, 1), source.shape)
    reach_mm = np.array([[-1], [1]]) * source.thicknesses_mm.max() / 2
    box = EMPTY_BOX if structure.is_empty else grid.box_around(source.cropped(around).bounds_mm() + reach_mm)
    if min(box_shape(box)) <= 0:
        box, mask = EMPTY_BOX, np.zeros((0, 0, 0), dtype=bool)
    else:
        target = grid.cropped(box)
        target = replace(target, slice_origins_mm=target.slice_origins_mm + _TIE_BREAK_MM)
        mask = resampled(structure.mask_in(around), source.cropped(around), target, outside=0) > 0.5
    placed = Structure.from_mask(structure.name, grid, mask, box)
    return replace(structure, grid=grid, box=placed.box, mask=placed.mask, outlines=outlines)


def have_same_voxels(first: Grid, second: Grid) -> bool:
    """Whether they differ at most in the order and direction of their axes."""
    if _nearly_same(first, second):
        return True
    return is_nearly_regular(first) and is_nearly_regular(second) and _nearly_same(upright(first), upright(second))


def is_cut_off(structure: Structure, grid: Grid) -> bool:
    """Whether any of its voxel centres lies beyond `grid`."""
    size = np.array(grid.shape)
    for number, plane in enumerate(structure.mask):
        # The first and last voxel of each row are enough.
        rows = np.flatnonzero(plane.any(axis=1))
        columns = np.concatenate([plane[rows].argmax(axis=1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(axis=1)])
        ends = np.column_stack([np.full(len(columns), number), np.tile(rows, 2), columns]) + box_start(structure.box)
        if (np.abs(grid.to_index(structure.grid.to_patient(ends)) - (size - 1) / 2) > size / 2 + 1e-3).any():
            return True
    return False


def is_nearly_regular(grid: Grid) -> bool:
    return _nearly_same(grid, Grid.from_affine(grid.affine, grid.shape))


def evenly_spaced(grid: Grid) -> Grid:
    """From the first slice to the last, as fine as the closest pair, but at most four times finer than is usual."""
    step = max(np.diff(grid.positions_mm).min(), grid.spacing_mm[0] / 4)
    count = int(np.ceil(np.ptp(grid.positions_mm) / step - 0.01)) + 1
    return replace(grid, slice_origins_mm=np.linspace(grid.slice_origins_mm[0], grid.slice_origins_mm[-1], count))


def turned(grid: Grid, axes: Sequence[int], flipped: Sequence[int] = ()) -> Grid:
    """The voxels of a regular grid, with the `flipped` axes reversed and then all put in the order `axes`."""
    affine = grid.affine.copy()
    for axis in flipped:
        affine[:, 3] += affine[:, axis] * (grid.shape[axis] - 1)
        affine[:, axis] *= -1
    return Grid.from_affine(affine[:, [*axes, 3]], [grid.shape[axis] for axis in axes])


def upright(grid: Grid) -> Grid:
    """The voxels of a regular grid, with axes towards superior, posterior and left."""
    turn = Upright.of(grid)
    return turned(grid, turn.axes, turn.flipped)


def upright_scan(scan: Scan) -> Scan:
    return Scan(Upright.of(scan.grid).view(scan.hu), upright(scan.grid))


def _nearly_same(first: Grid, second: Grid) -> bool:
    return first is second or first.matches(second, _SAME_VOXEL * first.spacing_mm.min())
