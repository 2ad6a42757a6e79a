"""From outlines to voxels: a voxel is inside if an odd number of outlines surround its centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neckline.geometry.boxes import EMPTY_BOX
from neckline.geometry.grid import Box, Grid
from neckline.geometry.structure import Structure

Outlines = Sequence[np.ndarray]

ON_SLICE = 0.25  # of the slice spacing: how far off its slice an outline may lie


def structure_from_outlines(name: str, grid: Grid, outlines: Outlines, **details: Any) -> Structure:
    """Each outline is filled on its nearest slice. All are kept, also those beyond the grid."""
    slices = nearest_slices(outlines, grid)
    within = np.flatnonzero((slices >= 0) & (slices < grid.shape[0]))
    box, mask = _filled([outlines[number] for number in within.tolist()], slices[within], grid)
    mask.flags.writeable = False
    return Structure(name, grid, box, mask, tuple(outlines), **details)


def slice_numbers(outlines: Outlines, grid: Grid) -> np.ndarray:
    """Where each outline lies among the slices, as a fractional index."""
    return grid.to_index(centres_mm(outlines))[:, 0]


def nearest_slices(outlines: Outlines, grid: Grid) -> np.ndarray:
    return np.rint(slice_numbers(outlines, grid)).astype(int)


def centres_mm(outlines: Outlines) -> np.ndarray:
    """The mean point of each outline."""
    if not outlines:
        return np.empty((0, 3))
    lengths, starts = _layout(outlines)
    return np.add.reduceat(np.concatenate(outlines), starts) / lengths[:, None]


def are_parallel(outlines: Outlines, grid: Grid) -> bool:
    """Whether every outline lies in a plane parallel to the slices."""
    if not outlines:
        return True
    heights, starts = np.concatenate(outlines) @ grid.normal, _layout(outlines)[1]
    spreads = np.maximum.reduceat(heights, starts) - np.minimum.reduceat(heights, starts)
    return bool(spreads.max() <= ON_SLICE * grid.spacing_mm[0])


def reaches_beyond(outlines: Outlines, grid: Grid) -> bool:
    """Whether part of an outline is missing from the mask: past an end slice, or a voxel or more past a side."""
    if not outlines:
        return False
    slices = nearest_slices(outlines, grid)
    if slices.min() < 0 or slices.max() >= grid.shape[0]:
        return True
    points = _in_plane(outlines, slices, grid)
    return bool(points.min() < -1 or (points > grid.shape[1:]).any())


def _layout(outlines: Outlines) -> tuple[np.ndarray, np.ndarray]:
    """Each outline's length and start among the concatenated points."""
    lengths = np.array([len(outline) for outline in outlines])
    return lengths, np.cumsum(lengths) - lengths


def _in_plane(outlines: Outlines, slices: np.ndarray, grid: Grid) -> np.ndarray:
    origins = np.repeat(grid.in_plane(grid.slice_origins_mm)[slices], _layout(outlines)[0], axis=0)
    # Rounded so that a point drawn on a voxel centre is not pushed to either side by arithmetic noise.
    return np.round(grid.in_plane(np.concatenate(outlines)) - origins, 6)


def _filled(outlines: Outlines, slices: np.ndarray, grid: Grid) -> tuple[Box, np.ndarray]:
    runs = _runs(outlines, slices, grid) if outlines else np.empty((0, 2), dtype=int)
    if not runs.size:
        return EMPTY_BOX, np.zeros((0, 0, 0), dtype=bool)
    firsts = np.stack(np.unravel_index(runs[:, 0], (*grid.shape[:2], grid.columns + 1)))
    lengths = runs[:, 1] - runs[:, 0]
    low = firsts.min(axis=1)
    high = np.array([firsts[0].max() + 1, firsts[1].max() + 1, (firsts[2] + lengths).max()])
    starts = np.ravel_multi_index(tuple(firsts - low[:, None]), high - low)
    edges = np.concatenate([[0], np.column_stack([starts, starts + lengths]).ravel(), [np.prod(high - low)]])
    mask = np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges)).reshape(high - low)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True)), mask


def _runs(outlines: Outlines, slices: np.ndarray, grid: Grid) -> np.ndarray:
    """Start and stop of each stretch of inside voxels, as flat indices into the grid with one column added."""
    lengths, starts = _layout(outlines)
    rows, columns = _in_plane(outlines, slices, grid).T
    this = np.arange(len(rows))
    following = this + 1
    following[starts + lengths - 1] = starts
    # Every edge is taken from its lower end, so the two sides of a keyhole cancel exactly.
    rising = rows < rows[following]
    low, high = np.where(rising, this, following), np.where(rising, following, this)
    next_row = np.clip(np.ceil(rows), 0, grid.rows).astype(int)
    counts = next_row[high] - next_row[low]
    low, high = np.repeat(low, counts), np.repeat(high, counts)
    row = next_row[low] + np.arange(len(low)) - np.repeat(np.cumsum(counts) - counts, counts)
    crossing = columns[low] + (row - rows[low]) / (rows[high] - rows[low]) * (columns[high] - columns[low])
    column = np.clip(np.ceil(crossing - 1e-9), 0, grid.columns).astype(int)
    runs = np.sort((np.repeat(slices, lengths)[low] * grid.rows + row) * (grid.columns + 1) + column).reshape(-1, 2)
    return runs[runs[:, 0] < runs[:, 1]]
