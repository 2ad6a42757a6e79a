"""The way from each point of a lattice to a structure's surface, as a signed distance and a direction."""

from dataclasses import dataclass, replace

import numpy as np

from neckline.geometry.boxes import bounding_box, box_start, grown
from neckline.geometry.grid import Box, Grid
from neckline.geometry.nearest_kernels import nearest_offsets
from neckline.geometry.regrid import moved
from neckline.geometry.structure import Structure


@dataclass(frozen=True, eq=False)
class Vectors:
    """Distance times direction leads from a point to the nearest voxel centre on the other side of the surface."""

    distance_mm: np.ndarray  # negative inside
    direction: np.ndarray  # (..., 3): a unit (x, y, z) that points into the structure, on both sides of its surface


def lattice_in(grid: Grid, box: Box, finest_mm: float = 0) -> Grid:
    """Every so many voxels of a box, about `finest_mm` apart. It is square to the slices, also under gantry tilt."""
    part = grid.cropped(box)
    strides = np.clip(np.rint(finest_mm / grid.spacing_mm), 1, part.shape).astype(int)
    picks = [
        np.arange((size - 1) % stride // 2, size, stride) for size, stride in zip(part.shape, strides, strict=True)
    ]
    positions = part.positions_mm[picks[0]]
    drifts = part.in_plane(part.slice_origins_mm - part.slice_origins_mm[0])
    low, high = np.rint(drifts.min(axis=0)), np.rint(drifts.max(axis=0))
    rows, columns = (np.ceil((high - low) / strides[1:]).astype(int) + [len(pick) for pick in picks[1:]]).tolist()
    corner = part.to_patient([0, picks[1][0] + low[0], picks[2][0] + low[1]])
    origins = corner + (positions - part.positions_mm[0])[:, None] * part.normal
    steps = part.row_step_mm * strides[1], part.column_step_mm * strides[2]
    return Grid(origins, *steps, rows, columns, part.lone_slice_mm * strides[0])


def unit_axes(grid: Grid) -> np.ndarray:
    """As rows: across the slices, down the rows and along the columns."""
    axes = np.stack([grid.normal, grid.row_step_mm, grid.column_step_mm])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def vectors_to(structure: Structure, lattice: Grid, where: np.ndarray) -> Vectors:
    """At the points `where` of a lattice from `lattice_in`. It is exact however far the structure lies from them.

    The ends of the scan are not surface.
    """
    grid, axes = structure.grid, unit_axes(structure.grid)
    inside = moved(replace(structure, outlines=None), lattice).mask_in(lattice.whole) & where
    around = grown(structure.box, (1, 1, 1), grid.shape)
    offsets = np.empty((*lattice.shape, 3), np.float32)
    if (outside := where & ~inside).any():
        box = bounding_box(outside)
        offsets[box] = _offsets(structure.mask, grid, structure.box, lattice.cropped(box), axes)
    if inside.any():
        box = bounding_box(inside)
        outwards = _offsets(~structure.mask_in(around), grid, around, lattice.cropped(box), axes)
        np.copyto(offsets[box], outwards, where=inside[box][..., None])
    ways = offsets.reshape(-1, 3).compress(where.ravel(), axis=0) @ axes.astype(np.float32)
    distance_mm = np.maximum(np.sqrt(np.einsum("ij,ij->i", ways, ways)), np.float32(1e-6))
    np.negative(distance_mm, out=distance_mm, where=inside[where])
    return Vectors(distance_mm, ways / distance_mm[:, None])


def _offsets(mask: np.ndarray, grid: Grid, box: Box, lattice: Grid, axes: np.ndarray) -> np.ndarray:
    first = box_start(box)
    origins = grid.slice_origins_mm[box[0]] + first[1] * grid.row_step_mm + first[2] * grid.column_step_mm
    corner = lattice.slice_origins_mm[0]
    heights = (lattice.slice_origins_mm - corner) @ axes[0]
    rows, columns = (
        np.arange(size) * step for size, step in zip(lattice.shape[1:], lattice.spacing_mm[1:], strict=True)
    )
    mask = np.require(mask, requirements=["C", "W"])  # one compiled variant
    return nearest_offsets(mask, (origins - corner) @ axes.T, grid.spacing_mm[1:].copy(), heights, rows, columns)
