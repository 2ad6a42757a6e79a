"""From voxels to outlines that, filled, give back exactly those voxels."""

from dataclasses import replace
from typing import Any

import numpy as np

from neckline.geometry.boxes import box_start
from neckline.geometry.filling import are_parallel
from neckline.geometry.grid import Box, Grid
from neckline.geometry.structure import Structure

# In voxels. An edge that cuts a corner passes _CLEARANCE / sqrt(2) = 0.057 from the voxel's centre. Dropping points
# moves it by at most _TOLERANCE and rounding by at most 0.009, so it stays on its side.
_CLEARANCE = 0.08
_TOLERANCE = 0.04
_COLUMN_ROW_TO_INDEX = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0]])


def structure_from_field(name: str, grid: Grid, field: np.ndarray, box: Box, **details: Any) -> Structure:
    """The voxels of `box` where `field` is positive, with outlines along its zero level."""
    structure = Structure.from_mask(name, grid, field > 0, box, **details)
    rings = _midway_rings(structure)
    if not rings:
        return replace(structure, outlines=())
    indices = np.concatenate(rings)
    indices += _shifts_to_zero_level(indices - box_start(box), field)
    return replace(structure, outlines=_finished(indices, [len(ring) for ring in rings], grid))


def outlines_of(structure: Structure) -> tuple[np.ndarray, ...]:
    """Outlines on the slices of its grid: its own if it has such, or else midway between voxel centres."""
    if structure.outlines is not None and are_parallel(structure.outlines, structure.grid):
        return structure.outlines
    rings = _midway_rings(structure)
    return _finished(np.concatenate(rings), [len(ring) for ring in rings], structure.grid) if rings else ()


def _rounded_mm(points_mm: np.ndarray, grid: Grid) -> np.ndarray:
    """To three decimals, and more where that would be over a hundredth of a voxel."""
    return np.round(points_mm, max(3, int(np.ceil(2 - np.log10(grid.spacing_mm.min())))))


def _midway_rings(structure: Structure) -> list[np.ndarray]:
    """Closed rings of (slice, row, column), with a point between each pair of neighbours that differ."""
    from contourpy import contour_generator

    rings, start = [], box_start(structure.box)
    for number, plane in enumerate(structure.mask):
        rows, columns = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
        if not rows.size:
            continue
        padded = np.zeros((rows[-1] - rows[0] + 3, columns[-1] - columns[0] + 3))
        padded[1:-1, 1:-1] = plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        corner = start + np.array([number, rows[0] - 1, columns[0] - 1])
        for line in contour_generator(z=padded, line_type="Separate").lines(0.5):
            rings.append(np.asarray(line) @ _COLUMN_ROW_TO_INDEX + corner)
    return rings


def _shifts_to_zero_level(midpoints: np.ndarray, field: np.ndarray) -> np.ndarray:
    """How far each point slides between its two voxels. At the field's edge there is no second value, so it stays."""
    low, high = np.floor(midpoints + 0.25).astype(int), np.ceil(midpoints - 0.25).astype(int)
    before, after = (field[tuple(np.clip(end, 0, np.array(field.shape) - 1).T)].astype(float) for end in (low, high))
    with np.errstate(all="ignore"):
        share = before / (before - after)
    share = np.where(np.isfinite(share), np.clip(share, _CLEARANCE, 1 - _CLEARANCE), 0.5)
    return (share - 0.5)[:, None] * (high - low)


def _finished(indices: np.ndarray, lengths: list[int], grid: Grid) -> tuple[np.ndarray, ...]:
    """Rings without their needless points, in millimetres."""
    import shapely

    lines = shapely.linestrings(indices[:, 1:], indices=np.repeat(np.arange(len(lengths)), lengths))
    lines = shapely.simplify(lines, _TOLERANCE, preserve_topology=False)
    kept, ring = shapely.get_coordinates(lines, return_index=True)
    slices = indices[np.cumsum(lengths) - 1, 0]
    points = _rounded_mm(grid.to_patient(np.column_stack([slices[ring], kept])), grid)
    points.flags.writeable = False
    return tuple(closed[:-1] for closed in np.split(points, np.flatnonzero(np.diff(ring)) + 1))
