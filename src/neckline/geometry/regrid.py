"""Moving a structure or a scan to another grid, through patient coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neckline.geometry.boxes import EMPTY_BOX, box_shape, box_start
from neckline.geometry.grid import Grid
from neckline.geometry.resample import aligned_axes
from neckline.geometry.scan import Scan
from neckline.geometry.structure import Structure
from neckline.geometry.upright import Upright

_SAME_VOXEL = 0.05  # of the finest spacing: positions in files are rounded
_TIE_BREAK = 0.501  # a centre exactly between two voxels always goes to the second, whatever the rounding


def moved(structure: Structure, grid: Grid) -> Structure:
    """Each voxel takes the value of the voxel that holds its centre, which unlike interpolation spares thin parts.

    Exact, and with outlines kept, if the grids have the same voxels in any order.
    """
    source = structure.grid
    if _nearly_same(source, grid):
        return replace(structure, grid=grid)
    box = EMPTY_BOX
    if not structure.is_empty:
        edges = [(part.start - 0.5, part.stop - 0.5) for part in structure.box]
        corners = source.to_patient(np.stack(np.meshgrid(*edges), axis=-1).reshape(-1, 3))
        box = grid.box_around(np.stack([corners.min(axis=0), corners.max(axis=0)]))
    mask = _sampled(structure, grid.cropped(box)) if min(box_shape(box)) else np.zeros(box_shape(box), dtype=bool)
    placed = Structure.from_mask(structure.name, grid, mask, box)
    outlines = structure.outlines if have_same_voxels(source, grid) else None
    return replace(structure, grid=grid, box=placed.box, mask=placed.mask, outlines=outlines)


def _sampled(structure: Structure, target: Grid) -> np.ndarray:
    padded = np.pad(structure.mask, 1)

    def in_padded(indices: np.ndarray, axis: int) -> np.ndarray:
        return np.clip(
            np.floor(indices + _TIE_BREAK) - structure.box[axis].start + 1, 0, padded.shape[axis] - 1
        ).astype(int)

    if aligned := aligned_axes(structure.grid, target):
        order, indices = aligned
        return padded[np.ix_(*(in_padded(indices[axis], axis) for axis in range(3)))].transpose(order)
    plane = np.moveaxis(np.indices(target.shape[1:]), 0, -1) @ np.stack([target.row_step_mm, target.column_step_mm])
    found = (structure.grid.to_index(plane + origin) for origin in target.slice_origins_mm)
    return np.stack([padded[tuple(in_padded(at[..., axis], axis) for axis in range(3))] for at in found])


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


def slices_across_body(grid: Grid) -> Grid:
    """The same voxels with axial slices, if they were stored in another order."""
    axes = Upright.of(grid).axes
    return turned(grid, axes) if axes[0] and is_nearly_regular(grid) else grid


def upright_scan(scan: Scan) -> Scan:
    return Scan(Upright.of(scan.grid).view(scan.hu), upright(scan.grid))


def _nearly_same(first: Grid, second: Grid) -> bool:
    return first is second or first.matches(second, _SAME_VOXEL * first.spacing_mm.min())
