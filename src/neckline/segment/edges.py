"""Where the scan ends too soon or is too coarse."""

from collections.abc import Iterable

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.edges import EDGE_NAMES, cut_edges
from neckline.geometry.upright import Upright
from neckline.outcome.findings import Finding, Severity

_THICK_SLICE_MM = 4.0
_RIM_MM = 1.5
_RIM_ARC_MM = 100
_SHORT_OF_RIM_MM = 6  # a network takes the rim for skin, and leaves room for fat


def scan_findings(body: Structure, structures: Iterable[Structure] = ()) -> list[Finding]:
    findings, rim_mm = [], _rim_mm(body)
    if set(cut_edges(body)) - set(EDGE_NAMES[0]) or rim_mm:
        message = (
            f"{body.name} reaches the edge of the field of view. Beams through the missing tissue get a wrong dose."
        )
        findings.append(Finding(Severity.CHECK, "cut-off", message, body.name))
    for structure in structures if rim_mm else ():
        if _radii_mm(structure).max() > rim_mm - _SHORT_OF_RIM_MM and not set(cut_edges(structure)) - set(
            EDGE_NAMES[0]
        ):
            message = f"{structure.name} reaches the edge of the field of view: part of it may be missing."
            findings.append(Finding(Severity.CHECK, "cut-off", message, structure.name))
    if (thickest := float(Upright.of(body.grid).spacing_mm(body.grid).max())) > _THICK_SLICE_MM:
        message = f"The scan's voxels measure up to {thickest:.1f} mm, so outlines and the ends of organs are coarse."
        findings.append(Finding(Severity.CHECK, "coarse-scan", message))
    return findings


def _rim_mm(body: Structure) -> float:
    """The radius of the circle that the scanner reconstructed, if it cuts the patient; else 0.

    A patient who ends on the largest circle, or along any for long, was cut by it.
    """
    grid = body.grid
    if grid.rows != grid.columns or body.is_empty:
        return 0
    radii_mm = _radii_mm(body)
    widest_mm = float(radii_mm.max())
    arc_mm = np.count_nonzero(radii_mm > widest_mm - _RIM_MM) * grid.pixel_area_mm2 / _RIM_MM
    is_cut = abs(widest_mm - grid.rows / 2 * grid.spacing_mm[1]) < 2 * _RIM_MM or arc_mm > _RIM_ARC_MM
    return widest_mm if is_cut else 0


def _radii_mm(structure: Structure) -> np.ndarray:
    """From the middle of the image to each pixel that the structure covers on any slice."""
    grid, box = structure.grid, structure.box
    pixels = np.argwhere(structure.mask.any(axis=0)) + np.array([box[1].start, box[2].start])
    return np.linalg.norm(pixels - (grid.rows - 1) / 2, axis=1) * grid.spacing_mm[1]
