"""Where the scan ends too soon or is too coarse."""

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.upright import Upright
from neckline.outcome.findings import Finding, Severity

_EDGE_NAMES = (("lower", "upper"), ("front", "back"), ("right", "left"))
_THICK_SLICE_MM = 4.0
_RIM_PIXELS = 3


def cut_edges(structure: Structure) -> list[str]:
    """The edges of the scan that the structure touches, in the patient's directions."""
    upright, edges = Upright.of(structure.grid), []
    for axis, names in zip(upright.axes, _EDGE_NAMES, strict=True):
        touches = structure.box[axis].start == 0, structure.box[axis].stop == structure.grid.shape[axis]
        ordered = touches[::-1] if axis in upright.flipped else touches
        edges += [name for name, touching in zip(names, ordered, strict=True) if touching]
    return edges


def scan_findings(body: Structure) -> list[Finding]:
    findings = []
    if set(cut_edges(body)) - set(_EDGE_NAMES[0]) or _reaches_rim(body):
        message = (
            f"{body.name} reaches the edge of the field of view. Beams through the missing tissue get a wrong dose."
        )
        findings.append(Finding(Severity.CHECK, "cut-off", message, body.name))
    if (thickest := float(Upright.of(body.grid).spacing_mm(body.grid).max())) > _THICK_SLICE_MM:
        message = f"The scan's voxels measure up to {thickest:.1f} mm, so outlines and the ends of organs are coarse."
        findings.append(Finding(Severity.CHECK, "coarse-scan", message))
    return findings


def _reaches_rim(body: Structure) -> bool:
    """Scanners reconstruct a circle inside the square image: a patient who ends right on that circle was cut."""
    grid = body.grid
    if grid.rows != grid.columns or body.is_empty:
        return False
    pixels = np.argwhere(body.mask.any(axis=0)) + np.array([body.box[1].start, body.box[2].start])
    return bool(abs(np.linalg.norm(pixels - (grid.rows - 1) / 2, axis=1).max() - grid.rows / 2) < _RIM_PIXELS)
