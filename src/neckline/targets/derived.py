"""Volumes made from finished CTVs: PTVs, and shells that exclude the higher doses."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from neckline.geometry import Structure
from neckline.geometry.distance import box_with_margin, distance_mm
from neckline.geometry.outlines import structure_from_field
from neckline.targets.canvas import TIE_MM
from neckline.targets.protocol import Dose


def ptvs(ctvs: Mapping[Dose, Structure], margin_mm: float) -> list[Structure]:
    """Even margins, cropped by nothing."""
    found = []
    for ctv in ctvs.values():
        reach_mm = margin_mm + 2 * ctv.grid.spacing_mm.max()
        box = box_with_margin(ctv.grid, ctv.box, reach_mm)
        field = margin_mm + TIE_MM - distance_mm(ctv, box, reach_mm)
        name = ctv.name.replace("CTV", "PTV") if ctv.name.startswith("CTV") else f"PTV_{ctv.name}"
        found.append(structure_from_field(name, ctv.grid, field, box, origin=ctv.origin))
    return found


def shells(ctvs: Mapping[Dose, Structure]) -> list[Structure]:
    found = []
    for inner, outer in pairwise(ctv for dose, ctv in ctvs.items() if dose != "small"):
        shell = Structure.from_mask("", outer.grid, outer.mask & ~inner.mask_in(outer.box), outer.box)
        found.append(replace(shell, name=f"{outer.name}-{inner.name.removeprefix('CTV_')}", origin=outer.origin))
    return [shell for shell in found if not shell.is_empty]
