"""What a person did to each structure that neckline proposed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.geometry import Structure, StructureSet
from neckline.io.proposals import Proposed, unedited
from neckline.metrics.agreement import agreement
from neckline.metrics.matching import matches
from neckline.study.likeness import best_fit

MEASURES = ("mean_distance_mm", "hd95_mm", "dice", "surface_dice", "added_path_mm", "relative_volume_difference")
_LEAST_DICE = 0.6  # for a structure whose new name says nothing


class Fate(StrEnum):
    EDITED = "edited"
    UNEDITED = "unedited"
    DELETED = "deleted"


@dataclass(frozen=True, eq=False)
class Offer:
    structure: Structure  # under the name that it was sent with
    standard: str
    version: str
    result: int  # the same for those that were sent together, and higher for later ones

    @property
    def part(self) -> tuple[int, bool]:
        """Results share their organs, so those do not show that a result's targets were taken."""
        return self.result, self.structure.kind == "CTV"


@dataclass(frozen=True)
class Edit:
    structure: str
    version: str
    fate: Fate
    measures: Mapping[str, float] = field(default_factory=dict)  # of edited ones only


def edits_of(approved: StructureSet, offers: Sequence[Offer], matcher: NameMatcher) -> list[Edit]:
    """One for each standard name. A result of which nothing came back was not used, and says nothing."""
    prints = {Proposed.of(offer.structure): offer for offer in offers}
    latest = {offer.standard: offer for offer in sorted(offers, key=lambda offer: offer.result)}
    sent_as = {alias_key(offer.structure.name): offer.standard for offer in offers}
    drawn = [replace(s, name=sent_as.get(alias_key(s.name), s.name)) for s in approved if not s.is_empty]
    same = {each: [prints[found] for found in unedited(each, [*prints])] for each in drawn}
    # An edited structure comes first, since people often keep a copy of the original beside it.
    edited = _by_name([each for each in drawn if not same[each]], latest, matcher)
    # One that holds another's unedited contour had its name corrected.
    moved = [each for each in drawn if same[each] and _meaning(each, matcher) not in {o.standard for o in same[each]}]
    edited = _by_name(moved, latest, matcher) | edited
    kept = {offer.standard: offer for each in drawn if each not in edited.values() for offer in same[each]}
    free = [each for each in drawn if not same[each] and each not in edited.values()]
    edited |= _by_overlap(free, {name: latest[name] for name in latest.keys() - edited - kept.keys()}, matcher)
    used = {latest[name].part for name in edited} | {offer.part for found in same.values() for offer in found}
    edits = []
    for name, offer in latest.items():
        if name in edited:
            measured = agreement(edited[name], offer.structure, name=name)
            edits.append(Edit(name, offer.version, Fate.EDITED, {each: getattr(measured, each) for each in MEASURES}))
        elif name in kept:
            edits.append(Edit(name, kept[name].version, Fate.UNEDITED))
        elif offer.part in used:
            edits.append(Edit(name, offer.version, Fate.DELETED))
    return edits


def _meaning(structure: Structure, matcher: NameMatcher) -> str:
    return matcher.match(structure.name) or structure.name


def _by_name(drawn: list[Structure], offers: Mapping[str, Offer], matcher: NameMatcher) -> dict[str, Structure]:
    if not drawn:
        return {}
    ours = tuple(replace(offer.structure, name=name) for name, offer in offers.items())
    found = matches(StructureSet(drawn[0].grid, tuple(drawn)), StructureSet(drawn[0].grid, ours), matcher)
    return {each.test.name: each.reference for each in found if each.test and each.reference and not each.guessed}


def _by_overlap(free: list[Structure], offers: Mapping[str, Offer], matcher: NameMatcher) -> dict[str, Structure]:
    """The best fits first. A name that means another structure is believed, except among CTVs."""
    fits = []
    for name, offer in offers.items():
        for number, each in enumerate(free):
            meaning = matcher.match(each.name) or name
            may_be = meaning == name or meaning[:3] == name[:3] == "CTV"
            if may_be and (fit := best_fit(offer.structure, {"": each})) and fit[1] >= _LEAST_DICE:
                fits.append((-fit[1], name, number))
    found: dict[str, Structure] = {}
    for _, name, number in sorted(fits):
        if name not in found and free[number] not in found.values():
            found[name] = free[number]
    return found
