"""Where the scan ends too soon or is too coarse."""

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.edges import EDGE_NAMES, cut_edges
from neckline.geometry.upright import Upright
from neckline.outcome.findings import Finding, Severity

_THICK_SLICE_MM = 4.0
_RIM_MM = 1.5
_RIM_ARC_MM = 100


def scan_findings(body: Structure) -> list[Finding]:
    findings = []
    if set(cut_edges(body)) - set(EDGE_NAMES[0]) or _reaches_rim(body):
        message = (
            f"{body.name} reaches the edge of the field of view. Beams through the missing tissue get a wrong dose."
        )
        findings.append(Finding(Severity.CHECK, "cut-off", message, body.name))
    if (thickest := float(Upright.of(body.grid).spacing_mm(body.grid).max())) > _THICK_SLICE_MM:
        message = f"The scan's voxels measure up to {thickest:.1f} mm, so outlines and the ends of organs are coarse."
        findings.append(Finding(Severity.CHECK, "coarse-scan", message))
    return findings


def _reaches_rim(body: Structure) -> bool:
    """Scanners reconstruct a circle. A patient who ends on the largest one, or along any for long, was cut by it."""
    grid = body.grid
    if grid.rows != grid.columns or body.is_empty:
        return False
    pixels = np.argwhere(body.mask.any(axis=0)) + np.array([body.box[1].start, body.box[2].start])
    radii_mm = np.linalg.norm(pixels - (grid.rows - 1) / 2, axis=1) * grid.spacing_mm[1]
    arc_mm = np.count_nonzero(radii_mm > radii_mm.max() - _RIM_MM) * grid.pixel_area_mm2 / _RIM_MM
    return bool(abs(radii_mm.max() - grid.rows / 2 * grid.spacing_mm[1]) < 2 * _RIM_MM or arc_mm > _RIM_ARC_MM)
