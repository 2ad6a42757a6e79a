"""Nodal levels that hold more than their vessels and fat."""

from collections.abc import Iterable

import numpy as np

from neckline.anatomy.catalogue import entry
from neckline.geometry import Scan, Structure
from neckline.geometry.upright import Upright
from neckline.outcome.findings import Finding, Severity

_LEAN_HU = 0
_HEIGHT_MM = 10


def mass_findings(scan: Scan, structures: Iterable[Structure]) -> list[Finding]:
    """An atlas stretches a level over a goitre without any misfit, since one soft tissue looks like another."""
    findings = []
    for structure in structures:
        if (most := entry(structure.name).lean_cm2) and (area := _lean_cm2(scan, structure)) > most:
            message = (
                f"{structure.name} holds {area:.0f} cm² of solid tissue on a slice, more than vessels usually fill. "
                "Look for a goitre or large nodes, and check this level and those next to it."
            )
            findings.append(Finding(Severity.CHECK, "mass", message, structure.name))
    return findings


def _lean_cm2(scan: Scan, structure: Structure) -> float:
    """What it reaches on enough slices that one streak or clavicle does not count."""
    upright = Upright.of(scan.grid)
    spacing = upright.spacing_mm(scan.grid)
    counts = np.sort(upright.view(structure.mask & (scan.hu[structure.box] > _LEAN_HU)).sum(axis=(1, 2)))
    return float(counts[-1 - int(_HEIGHT_MM / spacing[0]) :][0] * np.prod(spacing[1:]) / 100)
