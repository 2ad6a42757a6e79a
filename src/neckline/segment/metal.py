"""Bones that lie against metal, whose bright streaks pass for bone."""

from collections.abc import Iterable

import numpy as np

from neckline.anatomy.body import METAL_HU
from neckline.anatomy.catalogue import entry
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import grown
from neckline.geometry.morphology import dilated_in_plane
from neckline.outcome.findings import Finding, Severity

_NEAR_MM = 4
_LEAST_MM3 = 100  # a speck of enamel can be as dense


def metal_findings(scan: Scan, structures: Iterable[Structure]) -> list[Finding]:
    findings = []
    steps = round(_NEAR_MM / scan.grid.spacing_mm[1:].max())
    for bone in (each for each in structures if entry(each.name).tissue == "bone" and each.origin is Origin.PREDICTED):
        box = grown(bone.box, (0, steps, steps), scan.grid.shape)
        near = dilated_in_plane(bone.mask_in(box), steps) & (scan.hu[box] >= METAL_HU)
        if np.count_nonzero(near) * np.prod(scan.grid.spacing_mm) > _LEAST_MM3:
            low, high = Structure.from_mask(bone.name, scan.grid, near, box).bounds_mm()[:, 2]
            message = f"{bone.name} lies against metal from z = {low:.0f} to {high:.0f} mm, and may follow its streaks."
            findings.append(Finding(Severity.CHECK, "metal", message, bone.name))
    return findings
