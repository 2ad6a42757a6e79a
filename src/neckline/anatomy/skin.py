"""The body outline at the scan's own resolution."""

import numpy as np

from neckline.anatomy.body import PIXEL_MM
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import grown
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.resample import resampled

_SKIN_HU = -400
_EDGE_HU = 300
_SPECK_MM2 = 30
_ROUGH_WEIGHT = 3.2  # the image decides within about 1.5 mm of the rough outline, and nowhere else


def body_outline(scan: Scan, rough: Structure) -> Structure:
    box = scan.grid.box_around(rough.bounds_mm() + np.array([[-2], [2]]) * PIXEL_MM)
    part, around = scan.cropped(box), grown(rough.box, (2, 4, 4), rough.grid.shape)
    blur_mm = (0, 2.5 * PIXEL_MM, 2.5 * PIXEL_MM)
    field = resampled(rough.mask_in(around), rough.grid.cropped(around), part.grid, 0, blur_mm)
    for plane, hu in zip(field, part.hu, strict=True):
        edge = (hu.clip(_SKIN_HU - _EDGE_HU, _SKIN_HU + _EDGE_HU) - _SKIN_HU) / np.float32(_EDGE_HU * _ROUGH_WEIGHT)
        plane += edge - 0.5
    traced = structure_from_field(rough.name, scan.grid, field, box).outlines or ()
    # Where the skin grazes a slice, noise leaves specks and pinholes, each of which would be a contour to review.
    rings = [ring for ring in traced if np.linalg.norm(np.cross(ring, np.roll(ring, 1, 0)).sum(0)) / 2 > _SPECK_MM2]
    return structure_from_outlines(rough.name, scan.grid, rings, origin=Origin.PREDICTED)
