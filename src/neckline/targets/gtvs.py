"""Telling which of a physician's structures are the gross tumour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure, StructureSet
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

_STRAY_CC = 0.1


@dataclass(frozen=True, eq=False)
class Gtvs:
    primary: tuple[Structure, ...]
    nodal: tuple[Structure, ...]  # if none, the primary's structures may hold nodes too

    @property
    def all(self) -> tuple[Structure, ...]:
        return (*self.primary, *self.nodal)


def find_gtvs(
    given: StructureSet, gtvp: Sequence[str], gtvn: Sequence[str], matcher: NameMatcher
) -> tuple[Gtvs, list[Finding]]:
    """Those named in `gtvp` and `gtvn`; where either is empty, those whose names leave no doubt."""
    meanings = {structure: matcher.match(structure.name) or "" for structure in given}
    likely = [s for s in given if not s.is_empty and ("gtv" in s.name.lower() or meanings[s].startswith("GTV"))]
    primary, nodal = [named(given, name) for name in gtvp], [named(given, name) for name in gtvn]
    free = [structure for structure in likely if structure not in primary + nodal]
    nodal = nodal or [structure for structure in free if meanings[structure].startswith("GTVn")]
    primary = primary or [structure for structure in free if meanings[structure].startswith("GTVp")]
    plain = [s for s in free if meanings[s].startswith("GTV") and s not in nodal]
    primary = primary or (plain if len(plain) == 1 else [])
    if not primary:
        choices = [structure.name for structure in likely or given if not structure.is_empty]
        raise RefusedError(f"No structure is clearly the primary GTV. Name it with --gtvp, from: {', '.join(choices)}.")
    gtvs = Gtvs(tuple(dict.fromkeys(primary)), tuple(s for s in dict.fromkeys(nodal) if s not in primary))
    strays = [structure.name for structure in likely if _cc_outside(structure, gtvs.all) > _STRAY_CC]
    if strays and not gtvp:
        raise RefusedError(
            f"It is unclear whether {', '.join(strays)} belongs to the tumour. Name each GTV with --gtvp and --gtvn."
        )
    message = "is named like a GTV and reaches outside those that were used. It was not treated as tumour."
    return gtvs, [Finding(Severity.CHECK, "gtv-unused", f"{name} {message}", name) for name in strays]


def named(given: StructureSet, name: str) -> Structure:
    """Letter case counts only where it must."""
    found = [s for s in given if s.name == name] or [s for s in given if s.name.lower() == name.strip().lower()]
    if len(found) != 1:
        raise RefusedError(
            f"{len(found) or 'No'} structures are named '{name}'. The names are: {', '.join(given.names)}."
        )
    if found[0].is_empty:
        raise RefusedError(f"{name} has no contours on this CT. Draw it, or name another.")
    return found[0]


def _cc_outside(structure: Structure, others: Sequence[Structure]) -> float:
    outside = structure.mask & ~np.any([other.mask_in(structure.box) for other in others], axis=0)
    return Structure.from_mask("", structure.grid, outside, structure.box).volume_cc
