"""Distance to a structure's surface, finer than a voxel. A margin is where that distance is small enough."""

from dataclasses import replace

import numpy as np

from neckline.geometry.boxes import EMPTY_BOX, box_shape, box_start, overlap, shifted
from neckline.geometry.distance_kernels import nearest_side_squared, nearest_slab_squared
from neckline.geometry.filling import are_parallel, nearest_slices
from neckline.geometry.grid import Box, Grid
from neckline.geometry.outlines import outlines_of
from neckline.geometry.regrid import slices_across_body
from neckline.geometry.slabs import Slabs
from neckline.geometry.structure import Structure
from neckline.geometry.upright import Upright

_JUST_OUTSIDE_MM = 1e-6
_DECIMALS = 4  # of a millimetre or a voxel; rounding keeps arithmetic noise from deciding over a whole slice


def distance_mm(structure: Structure, box: Box, limit_mm: float) -> np.ndarray:
    """From each voxel centre of `box` to the surface: at most 0 on the mask, over 0 off it, and within ±`limit_mm`.

    In plane the surface follows the structure's outlines, or else runs midway between voxel centres with the corners
    cut. That is the outline a mask is exported with, and a larger mask never gets a smaller margin; what is left of
    the steps widens a margin around a curve by about a fifth of a pixel.

    Across, each slice is a slab that reaches halfway to its neighbours, and distance counts from the slab's face.
    So a margin reaches the next slice once it is half the spacing (3 mm does on 5 mm slices), and is there
    sqrt(margin² - gap²) wide; the margin achieved across slices is within half a slice of the one asked for.

    The two ends of the scan are not surface, and outlines beyond the scan do not count. Take a limit two voxels over
    the largest margin: whatever is farther reads as the limit, and an outline needs the values on both its sides.
    """
    if not 0 < limit_mm < np.inf:
        raise ValueError(f"Expected a limit over 0 mm, got {limit_mm}.")
    grid = structure.grid
    on_stored_slices = structure.outlines and are_parallel(structure.outlines, grid)
    if on_stored_slices or (across := slices_across_body(grid)) is grid:
        return _distance_mm(structure, box, float(limit_mm))
    axes = Upright.of(grid).axes
    own, wanted = (tuple(part[axis] for axis in axes) for part in (structure.box, box))
    turned = replace(structure, grid=across, box=own, mask=structure.mask.transpose(axes))
    return np.ascontiguousarray(_distance_mm(turned, wanted, float(limit_mm)).transpose(np.argsort(axes)))


def box_with_margin(grid: Grid, box: Box, margin_mm: float) -> Box:
    """The voxels within the margin of anything in `box`, whose outline may reach up to the next voxel centre."""
    if min(box_shape(box)) <= 0:
        return EMPTY_BOX
    positions, reach_mm = grid.positions_mm, max(margin_mm, 0)
    low, high = positions[max(box[0].start - 1, 0)], positions[min(box[0].stop, len(positions) - 1)]
    reached = np.flatnonzero(np.round(np.maximum(low - positions, positions - high) - reach_mm, _DECIMALS) <= 0)
    slices = slice(int(reached[0]), int(reached[-1]) + 1)
    drifts = _drifts(grid, box[0], slices)[_gaps_mm(grid, box[0], slices) <= reach_mm + grid.thicknesses_mm.max()]
    reach = reach_mm * np.linalg.norm(grid.in_plane(np.eye(3)), axis=0) + 1
    before, after = (np.ceil(np.round(reach + (way * drifts).max(axis=0), _DECIMALS)).astype(int) for way in (1, -1))
    sides = (slice(p.start - int(b), p.stop + int(a)) for p, b, a in zip(box[1:], before, after, strict=True))
    return overlap((slices, *sides), grid.whole)


def _distance_mm(structure: Structure, box: Box, limit_mm: float) -> np.ndarray:
    """Exact distances within each slab, and then for each voxel the nearest slab."""
    grid, inside = structure.grid, structure.mask_in(box)
    result = np.full(inside.shape, limit_mm, dtype=np.float32)
    slices, sides = _sides(structure, box_with_margin(grid, box, limit_mm + 2 * grid.spacing_mm[1:].max()))
    work = overlap(box, box_with_margin(grid, _box_of(slices, sides), limit_mm))
    if min(box_shape(work)):
        part = shifted(work, -box_start(box))
        squares = _squares_mm2(structure, slices, sides, work, limit_mm)
        result[part] = np.where(squares < np.float32(limit_mm**2), np.sqrt(squares), result[part])
    np.clip(result, _JUST_OUTSIDE_MM, limit_mm, out=result)
    return np.negative(result, out=result, where=inside)


def _squares_mm2(structure: Structure, slices: np.ndarray, sides: np.ndarray, box: Box, limit_mm: float) -> np.ndarray:
    grid, shape = structure.grid, box_shape(box)
    signs = 1 - 2 * structure.mask_in(box).view(np.int8)
    squares = np.full(shape, limit_mm**2, dtype=np.float32)
    # The empty slice at each end closes the solid for the voxels inside it.
    sources = slice(max(slices.min() - 1, 0), min(slices.max() + 2, grid.shape[0]))
    pairs = zip(_gaps_mm(grid, sources, box[0]), _drifts(grid, sources, box[0]), strict=True)
    for number, (gaps, drifts) in enumerate(pairs, sources.start):
        if not (near := drifts[gaps < limit_mm]).size:
            continue
        low, high = np.floor(near.min(axis=0)).astype(int), np.floor(near.max(axis=0)).astype(int) + 1
        window = (slice(p.start + int(a), p.stop + int(b)) for p, a, b in zip(box[1:], low, high, strict=True))
        plane = _in_plane_mm(structure, sides[slices == number], (slice(number, number + 1), *window), limit_mm)
        nearest_slab_squared(plane, drifts - low, gaps, limit_mm, signs, squares)
    return squares


def _in_plane_mm(structure: Structure, sides: np.ndarray, window: Box, limit_mm: float) -> np.ndarray:
    """The signed distance to the sides on one slice. The window may reach beyond the grid."""
    grid, (row_mm, column_mm) = structure.grid, structure.grid.spacing_mm[1:]
    skew_mm = grid.row_step_mm @ grid.column_step_mm / column_mm
    steps = np.array([grid.pixel_area_mm2 / column_mm, skew_mm, column_mm])
    ends = (sides - box_start(window)[1:]) @ np.array([steps[:2], [0, column_mm]])
    spans = ends[:, 1] - ends[:, 0]
    packed = np.column_stack([ends[:, 0], spans, 1 / np.maximum((spans**2).sum(axis=1), 1e-12)])
    reach_mm = limit_mm + row_mm + column_mm  # a tilted grid interpolates, which needs true values past the limit
    squares = np.full(box_shape(window)[1:], reach_mm**2, dtype=np.float32)
    nearest_side_squared(packed.astype(np.float32, order="C"), steps, reach_mm, squares)
    plane = np.sqrt(squares, out=squares)
    return np.negative(plane, out=plane, where=structure.mask_in(window)[0])


def _sides(structure: Structure, near: Box) -> tuple[np.ndarray, np.ndarray]:
    """The straight sides of the boundary, true at least within `near`: each one's slice, and its two (row, column)."""
    grid, outlines = structure.grid, structure.outlines
    if not outlines or not are_parallel(outlines, grid):
        shared = overlap(near, structure.box)
        outlines = outlines_of(Structure.from_mask("", grid, structure.mask_in(shared), shared))
    numbers = nearest_slices(outlines, grid)
    kept = tuple(ring for ring, at in zip(outlines, numbers, strict=True) if near[0].start <= at < near[0].stop)
    # As regions, so that the channel of a keyhole is not taken for surface.
    if (slabs := Slabs.of(replace(structure, outlines=kept))) is None:
        return np.empty(0, dtype=int), np.empty((0, 2, 2))
    _, rings, slices = slabs.rings
    points = grid.in_plane(slabs.points_mm - grid.slice_origins_mm[slices])
    first = np.flatnonzero(np.diff(rings) == 0)
    return slices[first], np.stack([points[first], points[first + 1]], axis=1)


def _box_of(slices: np.ndarray, sides: np.ndarray) -> Box:
    """Not the mask's box: the tip of an outline may hold no voxel centre."""
    if not slices.size:
        return EMPTY_BOX
    low, high = [slices.min(), *np.floor(sides.min(axis=(0, 1)))], [slices.max(), *np.ceil(sides.max(axis=(0, 1)))]
    return tuple(slice(int(first), int(last) + 1) for first, last in zip(low, high, strict=True))


def _gaps_mm(grid: Grid, sources: slice, targets: slice) -> np.ndarray:
    """(source, target): from the nearer face of a source's slab to a target slice."""
    positions = grid.positions_mm
    faces = np.concatenate([[-np.inf], (positions[:-1] + positions[1:]) / 2, [np.inf]])
    below, above = faces[:-1][sources, None] - positions[targets], positions[targets] - faces[1:][sources, None]
    return np.round(np.maximum(np.maximum(below, above), 0), _DECIMALS)


def _drifts(grid: Grid, sources: slice, targets: slice) -> np.ndarray:
    """(source, target, 2): add to a target's (row, column) for the same place on a source. Zero without tilt."""
    origins = grid.in_plane(grid.slice_origins_mm)
    return np.round(origins[targets] - origins[sources, None], _DECIMALS)
