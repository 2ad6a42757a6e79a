"""How large a structure is, as one length."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from neckline.geometry.boxes import box_start
from neckline.geometry.filling import are_parallel, nearest_slices
from neckline.geometry.grid import Grid
from neckline.geometry.regrid import slices_across_body
from neckline.geometry.structure import Structure

_PIXEL_CORNERS = np.array([[0, -0.5, -0.5], [0, -0.5, 0.5], [0, 0.5, -0.5], [0, 0.5, 0.5]])
_POINTS_AT_ONCE = 512


def longest_diameter_mm(structure: Structure) -> float:
    """The longest line, in any direction, between two points of its slabs; 0 if it is empty.

    A slab is bounded by its outlines, or else by the outer corners of its pixels, and reaches halfway to the next
    slice. So this errs towards too long: for a ball, by up to about a slice.
    """
    grid, points, slices = _rim(structure)
    if not len(points):
        return 0.0
    faces = (grid.to_patient(np.outer(slices + half, [1, 0, 0])) for half in (-0.5, 0.5))
    corners = np.concatenate([points + np.outer((face - points) @ grid.normal, grid.normal) for face in faces])
    hull = corners[ConvexHull(corners, qhull_options="QJ").vertices]  # QJ: also for a flat outline
    return max(float(cdist(hull[at : at + _POINTS_AT_ONCE], hull).max()) for at in range(0, len(hull), _POINTS_AT_ONCE))


def sphere_diameter_mm(structure: Structure) -> float:
    """Of the sphere with the same volume."""
    return float(np.cbrt(6000 * structure.volume_cc / np.pi))


def _rim(structure: Structure) -> tuple[Grid, np.ndarray, np.ndarray]:
    """Points that span each slab, with the slice of each, and the grid that those slices belong to."""
    if outlines := structure.outlines:
        for grid in (structure.grid, slices_across_body(structure.grid)):
            if are_parallel(outlines, grid):
                slices = np.repeat(nearest_slices(outlines, grid), [len(outline) for outline in outlines])
                return grid, np.concatenate(outlines), slices
    # The first and last voxel of each row are enough.
    counts = np.cumsum(structure.mask, axis=2, dtype=np.uint16)
    ends = np.argwhere(structure.mask & ((counts == 1) | (counts == counts[:, :, -1:]))) + box_start(structure.box)
    corners = (ends[:, None] + _PIXEL_CORNERS).reshape(-1, 3)
    return structure.grid, structure.grid.to_patient(corners), corners[:, 0]
