"""From one patient's named structures to one contour per source and structure of the study."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from neckline.geometry import Structure
from neckline.metrics.agreement import Status
from neckline.study.affixes import Affixes
from neckline.study.contours import contour_sha256
from neckline.study.inventory import State
from neckline.study.name_table import Meaning, NameTable
from neckline.study.reading import COMBINED, Loaded


@dataclass(frozen=True)
class Use:
    """What becomes of one structure of one file."""

    label: str
    index: int
    name: str
    source: str
    meaning: Meaning


@dataclass(frozen=True, eq=False)
class Assembled:
    state: State
    structure: Structure | None = None  # unless it is ambiguous or could not be placed
    parts: tuple[str, ...] = ()  # the structures that a union merges


@dataclass(frozen=True)
class Naming:
    table: NameTable
    affixes: Affixes
    bare_is_reference: bool = False  # in a combined set

    def uses(self, names: Mapping[str, Sequence[str]]) -> list[Use]:
        """`names` is by the label of the file."""
        found = []
        for label, of_label in names.items():
            for index, name in enumerate(of_label):
                source, bare = self._owner(label, name)
                if not self.affixes.plan.source(source).leave_out:
                    meaning = self.table.meaning(source, name, bare)
                    found += [Use(label, index, name, source, meaning)] if source else []
        return found

    def _owner(self, label: str, name: str) -> tuple[str, str]:
        if label != COMBINED:
            return label, self.affixes.without(label, name) or name
        return self.affixes.split(name) or (self.affixes.sources[0] if self.bare_is_reference else "", name)


def assemble(loaded: Loaded, uses: Sequence[Use]) -> dict[tuple[str, str], Assembled]:
    """By source and structure."""
    singles, unions = defaultdict(list), defaultdict(list)
    for use in uses:
        if use.meaning.structure:
            singles[use.source, use.meaning.structure].append(use)
        for union in use.meaning.unions:
            unions[use.source, union].append(use)
    # Names that a person gave one meaning are merged; where matching did, a person must choose.
    found = {
        key: _contour(loaded, group, key[1], merge=len(group) > 1 and all(use.meaning.edited for use in group))
        for key, group in singles.items()
    }
    for (source, union), group in unions.items():
        members = [found.get((source, use.meaning.structure)) for use in group]
        if (source, union) in found and found[source, union].state is State.DRAWN:
            continue  # the source drew the whole region as one
        unclear = any(member and member.state is State.AMBIGUOUS for member in members)
        found[source, union] = Assembled(State.AMBIGUOUS) if unclear else _contour(loaded, group, union, merge=True)
    return found


def _contour(loaded: Loaded, uses: Sequence[Use], name: str, *, merge: bool) -> Assembled:
    stored = [(use, replace(loaded.sets[use.label][use.index], name=name)) for use in uses]
    lost = [use for use, each in stored if each.is_empty and use.name in loaded.lost[use.label]]
    drawn = [(use, each) for use, each in stored if use not in lost and (each.outlines or not each.is_empty)]
    if not drawn:
        if lost:
            outside = loaded.lost[lost[0].label][lost[0].name] is Status.OUTSIDE_SCAN
            return Assembled(State.OUTSIDE_SCAN if outside else State.MISSING)
        return Assembled(State.EMPTY, stored[0][1])
    structures = [each for _, each in drawn]
    if merge:
        parts = tuple(sorted({use.meaning.structure or name for use, _ in drawn}))
        return Assembled(State.DRAWN, _union(structures), parts)
    if len(structures) > 1 and len(set(map(contour_sha256, structures))) > 1:
        return Assembled(State.AMBIGUOUS)
    return Assembled(State.DRAWN, structures[0])


def _union(structures: list[Structure]) -> Structure:
    filled = [each for each in structures if not each.is_empty]
    if len(filled) < 2:
        return (filled or structures)[0]
    return Structure.union(filled[0].name, filled)
