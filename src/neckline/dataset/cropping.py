"""Cutting a scan and its masks to the patient. No voxel is changed, so this only needs to be generous and quick."""

import numpy as np

from neckline.anatomy.catalogue import BODY
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import box_start, overlap, shifted
from neckline.geometry.grid import Box
from neckline.geometry.morphology import opened_in_plane, pieces
from neckline.outcome.errors import RefusedError

_PIXEL_MM = 4
_SOLID_HU = -250
_LIMB_CC = 100
_MARGIN_MM = 25  # for ears and nose, which the opening removes, and for a PTV that reaches through the skin


def bulk_of(scan: Scan) -> Structure:
    """What is thick and solid on every few pixels of an upright scan: the patient, and at worst some equipment."""
    own = scan.grid
    rows, columns = np.maximum(np.rint(_PIXEL_MM / own.spacing_mm[1:]), 1).astype(int).tolist()
    solid = scan.hu[:, ::rows, ::columns] > _SOLID_HU
    grid = Grid(own.slice_origins_mm, own.row_step_mm * rows, own.column_step_mm * columns, *solid.shape[1:])
    labels, sizes = pieces(opened_in_plane(solid, 1))
    if not sizes[1:].any():
        raise RefusedError("No patient is seen in its CT. Export the planning CT.")
    keep = sizes >= min(sizes[1:].max(), _LIMB_CC * 1000 / np.prod(grid.spacing_mm))
    keep[0] = False
    return Structure.from_mask(BODY, grid, keep[labels])


def box_of(bulk: Structure, grid: Grid) -> Box:
    return grid.box_around(bulk.bounds_mm() + np.array([[-1], [1]]) * _MARGIN_MM)


def cut(structure: Structure, box: Box, cropped: Grid) -> Structure:
    shared = overlap(structure.box, box)
    mask = structure.mask_in(shared)
    if not mask.any():
        return Structure.empty(structure.name, cropped)
    return Structure.from_mask(structure.name, cropped, mask, shifted(shared, -box_start(box)), origin=structure.origin)
