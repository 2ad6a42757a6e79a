"""Telling which of a physician's structures are the gross tumour."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Origin, Structure, StructureSet
from neckline.io.names import unmarked
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.targets.protocol import LEVEL_PREFIX

_STRAY_CC = 0.1
# What tells one lesion from another: a number, a side or a level. Two digits are more often a PET threshold.
_LABELS = r"(?:[ _.-]*(?:[1-9](?!\d)[ab]?|l|r|lt|rt|left|right|level|lvl|neck|rp|[iv]{1,3}[ab]?))*"
_NODE = r"(?:n|nd|ln|lk|rpn|rpln|nodal|(?:lymph[ _-]?)?nodes?)"
_NODAL = re.compile(rf"gtv{_LABELS}[ _-]*{_NODE}{_LABELS}|{_NODE}[ _-]*gtv{_LABELS}")
_PRIMARY = re.compile(rf"gtv[ _-]*(?:p|t|nx|prim|primary){_LABELS}")
_LESION = re.compile(rf"{_LABELS}[ _-]*(?:(?:gross|involved|positive)[ _-]*)?(?:{_NODE}|tumou?r|primary){_LABELS}")
_LONGEST_NAME = 32  # the patterns are slow on long names


@dataclass(frozen=True, eq=False)
class Gtvs:
    primary: tuple[Structure, ...]
    nodal: tuple[Structure, ...]
    may_be_mixed: bool = False  # the primary's name does not rule out that nodes are joined to it

    @property
    def all(self) -> tuple[Structure, ...]:
        return (*self.primary, *self.nodal)


def find_gtvs(
    given: StructureSet, gtvp: Sequence[str], gtvn: Sequence[str], matcher: NameMatcher
) -> tuple[Gtvs, list[Finding]]:
    """Those named in `gtvp` and `gtvn`; where either is empty, those whose names leave no doubt."""
    roles = {structure: role_of(structure.name, matcher) for structure in given}
    primary, nodal = [named(given, name) for name in gtvp], [named(given, name) for name in gtvn]
    free = [structure for structure in given if not structure.is_empty and structure not in primary + nodal]
    nodal = nodal or [structure for structure in free if roles[structure] == "nodal"]
    primary = primary or [structure for structure in free if roles[structure] == "primary"]
    plain = [structure for structure in free if roles[structure] == "plain"]
    primary = primary or (plain if len(plain) == 1 else [])
    if not primary:
        drawn = [structure for structure in given if not structure.is_empty]
        choices = ", ".join(structure.name for structure in [s for s in drawn if roles[s]] or drawn)
        raise RefusedError(f"No structure is clearly the primary GTV. Draw it, or name it with --gtvp from: {choices}.")
    is_mixed = any(roles[structure] != "primary" or structure in nodal for structure in primary)
    gtvs = Gtvs(tuple(dict.fromkeys(primary)), tuple(s for s in dict.fromkeys(nodal) if s not in primary), is_mixed)
    strays = [structure for structure in free if roles[structure] and _strays(structure, gtvs.all)]
    if not gtvp and (unclear := [structure.name for structure in strays if roles[structure] != "lesion"]):
        raise RefusedError(
            f"It is unclear whether {', '.join(unclear)} belongs to the tumour. Name each GTV with --gtvp and --gtvn."
        )
    return gtvs, list(_unused(strays, [s for s in given if s.is_empty and roles[s]]))


def named(given: StructureSet, name: str) -> Structure:
    """Letter case counts only where it must, and the mark of an estimate not at all."""
    name = name if name in given else unmarked(name.strip(), Origin.DRAWN)[0]
    found = [s for s in given if s.name == name] or [s for s in given if s.name.lower() == name.strip().lower()]
    if len(found) != 1:
        raise RefusedError(
            f"{len(found) or 'No'} structures are named '{name}'. The names are: {', '.join(given.names)}."
        )
    if found[0].is_empty:
        raise RefusedError(f"{name} has no contours on this CT. Draw it, or name another.")
    return found[0]


def role_of(name: str, matcher: NameMatcher) -> str | None:
    """Surely a GTV: primary, nodal or plain. Perhaps one: unclear if the name has GTV in it, else lesion."""
    meaning, text = matcher.match(name) or "", name.strip().lower()
    if meaning.startswith("GTV"):
        return {"p": "primary", "n": "nodal"}.get(meaning[3:4], "plain")
    if meaning.startswith(LEVEL_PREFIX) and re.search("node(?!s)", text) and "level" not in text:
        return "lesion"  # such as "Node L II"
    if meaning and not meaning.startswith(("LN_L", "LN_R")) and meaning != "LN":
        return None
    if text.startswith(LEVEL_PREFIX.lower()):  # a chain of levels
        return None
    patterns = {"primary": _PRIMARY, "nodal": _NODAL, "lesion": _LESION} if len(text) <= _LONGEST_NAME else {}
    roles = (role for role, pattern in patterns.items() if pattern.fullmatch(text))
    return next(roles, "unclear" if "gtv" in text else None)


def _strays(structure: Structure, used: Sequence[Structure]) -> bool:
    outside = structure.mask & ~np.any([other.mask_in(structure.box) for other in used], axis=0)
    volume_cc = Structure.from_mask("", structure.grid, outside, structure.box).volume_cc
    return volume_cc > min(_STRAY_CC, structure.volume_cc / 2)


def _unused(strays: Sequence[Structure], empty: Sequence[Structure]) -> Iterator[Finding]:
    for structure in strays:
        message = "is named like tumour and reaches outside the GTVs that were used. If it is, add --gtvp or --gtvn."
        yield Finding(Severity.PROBLEM, "gtv-unused", f"{structure.name} {message}", structure.name)
    for structure in empty:
        message = "is named like tumour, but has no volume on this CT."
        yield Finding(Severity.CHECK, "gtv-empty", f"{structure.name} {message}", structure.name)
