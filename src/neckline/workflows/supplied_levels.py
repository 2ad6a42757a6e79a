"""Nodal levels that a physician drew in other units than the catalogue's: IV, V, II-IV, or IIa and IIb."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neckline.anatomy.catalogue import side
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Origin, Structure
from neckline.outcome.findings import Finding, Severity
from neckline.segment.anatomy import Anatomy
from neckline.segment.dividing import divided_at, floor_mm
from neckline.segment.organs import Organ, Status
from neckline.targets.disease import level_of
from neckline.targets.lumps import union
from neckline.targets.protocol import LEVEL_PREFIX

# Levels that lie one above the other, from the top. No plane parts one such column from the next.
_COLUMNS = (("II", "III", "IVA", "IVB"), ("VA", "VB"))
_WHOLES = {"IV": ("IVA", "IVB"), "V": ("VA", "VB")}
_HALVES = {"II": ("IIA", "IIB"), "VI": ("VIA", "VIB")}
_NUMERAL = r"(?:[iv]{1,3}|[1-7])[ab]?"
_RANGE = re.compile(rf"(?<![a-z0-9])({_NUMERAL}) ?(?:-|to) ?({_NUMERAL})(?![a-z0-9])", re.IGNORECASE)
_LEAST_HEIGHT = 0.5  # of the estimate's; a shorter end is taken for an overshoot of the level beside it


@dataclass(frozen=True, eq=False)
class Merged:
    structure: Structure
    levels: tuple[str, ...]  # standard names, from the top


def merged_levels(structures: Sequence[Structure], matcher: NameMatcher) -> tuple[list[Merged], list[Finding]]:
    """And a finding for each that is a level by its name, and cannot be used."""
    ends = {structure: found for structure in structures if (found := _ends(structure.name, matcher))}
    merged = [Merged(structure, levels) for structure in ends if (levels := _between(*ends[structure]))]
    used = {each.structure for each in merged}
    singles = {first: structure for structure, (first, last) in ends.items() if first == last}
    for whole, halves in _HALVES.items():
        for end in ("_L", "_R", ""):
            both = [singles[name] for half in halves if (name := LEVEL_PREFIX + half + end) in singles]
            if len(both) == 2 and bool(end) == (whole == "II"):
                joined = replace(union(both), name=" with ".join(each.name for each in both))
                merged.append(Merged(joined, (LEVEL_PREFIX + whole + end,)))
                used |= set(both)
    message = "is not used: it cannot be made into whole levels of the 2013 atlas."
    unused = [structure.name for structure in ends if structure not in used]
    return merged, [Finding(Severity.CHECK, "supplied-level-unused", f"{name} {message}", name) for name in unused]


def with_merged_levels(anatomy: Anatomy, merged: Sequence[Merged]) -> tuple[Anatomy, list[Finding]]:
    """They replace estimates. A level that was drawn alone, or in a shorter chain, wins over them."""
    organs, findings = dict(anatomy.organs), []
    estimates = {name: organ.structure for name, organ in organs.items() if organ.structure}
    for each in sorted(merged, key=lambda each: len(each.levels)):
        parts = _divided(each, estimates)
        parts = {name: part for name, part in parts.items() if name in organs}
        parts = {name: part for name, part in parts.items() if organs[name].status is not Status.SUPPLIED}
        organs |= {name: Organ(name, Status.SUPPLIED, part) for name, part in parts.items()}
        name = each.structure.name
        if not parts:
            message = f"{name} is not used: its levels are drawn already, or there is no estimate to divide it by."
            findings.append(Finding(Severity.CHECK, "supplied-level-unused", message, name))
        else:
            is_cut = any(part.origin is not each.structure.origin for part in parts.values())
            how = ", divided at the planes where the estimated levels end" if is_cut else ""
            message = f"{name} is used as {', '.join(parts)}{how}."
            findings.append(Finding(Severity.CHECK if is_cut else Severity.NOTE, "supplied-merged", message, name))
    replaced = {name for name in organs if organs[name] is not anatomy.organs[name]}
    return Anatomy(organs, [finding for finding in anatomy.findings if finding.structure not in replaced]), findings


def _ends(name: str, matcher: NameMatcher) -> tuple[str, str] | None:
    """The standard names of its first and last level."""
    whole = matcher.match(name)
    first, last = (whole or matcher.match(_RANGE.sub(end, name, count=1)) or "" for end in (r"\1", r"\2"))
    return (first, last) if first.startswith(LEVEL_PREFIX) and last.startswith(LEVEL_PREFIX) else None


def _between(first: str, last: str) -> tuple[str, ...]:
    top, bottom = (_WHOLES.get(level_of(name), [level_of(name)])[at] for name, at in ((first, 0), (last, -1)))
    for column in _COLUMNS:
        if side(first) and {top, bottom} <= set(column):
            levels = column[column.index(top) : column.index(bottom) + 1]
            return tuple(LEVEL_PREFIX + level + first[-2:] for level in levels)
    return ()


def _divided(merged: Merged, estimates: dict[str, Structure]) -> dict[str, Structure]:
    """The planes are estimates, and so the parts are marked as such."""
    whole, names = merged.structure, list(merged.levels)
    heights = whole.points_mm()[:, 2]
    if len(names) > 1:
        if not set(names[:-1]) <= estimates.keys():
            return {}
        spans = {name: estimates[name].points_mm()[:, 2] for name in names if name in estimates}
        last = spans.get(names[-1])
        if last is not None and spans[names[-2]].min() - heights.min() < _LEAST_HEIGHT * np.ptp(last):
            names.pop()
    if len(names) == 1:
        return {names[0]: replace(whole, name=names[0])}
    parts = divided_at(whole, names, [floor_mm(estimates[name]) for name in names[:-1]], Origin.ESTIMATED)
    return {part.name: part for part in parts if not part.is_empty}
