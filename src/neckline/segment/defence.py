"""Holding an imported model against the built-in one, on the scan at hand.

The built-in contours are rough and definitions differ, so the limits find what is gross: a wrong side, a wrong
orientation, a shift, or labels in the wrong order. One gross fault, or many lesser ones, discredit the whole model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from neckline.anatomy.catalogue import Place, entry, mirror_name, side
from neckline.geometry import Origin, Scan
from neckline.geometry.edges import cut_edges
from neckline.models.label_names import stated_side
from neckline.models.listing import Listing
from neckline.segment.listed import Drawing
from neckline.segment.nearness import Sampled, both_ways_mm, down_to, median_distance_mm, overlap_within
from neckline.segment.reference import Reference

# From the built-in structure of the same name: what counts as on it, and as somewhere else.
_CLOSE_MM = {Origin.PREDICTED: 2.0, Origin.ESTIMATED: 4.0}
_FAR_MM = {Origin.PREDICTED: 8.0, Origin.ESTIMATED: 15.0}
_LEAST_OVERLAP = 0.5
_CLEAR_GAIN = 0.15  # in overlap, from moving the contours or exchanging their names
_LEAST_SHIFT_MM = 6
_MIDLINE_MM, _MOST_ACROSS = 5, 0.25  # this share may lie this far on the other side
_OFF_CENTRE_MM = 8
_OUTSIDE_BODY_MM = 10
_MOST_VOLUME = 4  # times the greatest usual one
_MOST_DOUBTFUL = 0.4  # of the structures that could be checked
# The values that at least half of a structure has. They leave room for partial volumes, marrow and contrast.
_TISSUE_HU = {
    "bone": (100, 32767),
    "air": (-32768, -200),
    **dict.fromkeys(["flesh", "uniform"], (-50, 250)),
    **dict.fromkeys(["gland", "space"], (-200, 300)),
}


@dataclass(frozen=True)
class Verdict:
    faults: list[str]  # any withholds the model
    doubts: dict[str, str]  # by structure
    unchecked: list[str]  # of these, nothing is known but that they lie in the patient, and on their side


def compared_with(listing: Listing) -> list[str]:
    """The structures that the check would like from the built-in model."""
    places = [(name, _place(listing, name)) for name in listing.structures]
    return [*listing.structures, *(each for name, place in places if place for each in place.names_for(name))]


def is_in_scan(listing: Listing, name: str, reference: Reference) -> bool | None:
    """Whether its place is wholly in the scan, as far as the built-in model tells."""
    place = _place(listing, name)
    names = [name] if name in reference.organs else place.names_for(name) if place else []
    found = reference.among(names)
    if reference.is_beyond_scan(names) or any(cut_edges(each) and not entry(each.name).runs_on for each in found):
        return False
    return True if found else None


def judge(scan: Scan, listing: Listing, drawing: Drawing, reference: Reference) -> Verdict:
    return _Trial(scan, listing, drawing, reference).verdict()


def _place(listing: Listing, name: str) -> Place | None:
    return listing.structures[name].place or entry(name).place


class _Trial:
    def __init__(self, scan: Scan, listing: Listing, drawing: Drawing, reference: Reference) -> None:
        self._scan, self._listing, self._reference = scan, listing, reference
        self._theirs = {name: Sampled(structure) for name, structure in drawing.structures.items()}
        self._ours = cache(lambda name: Sampled(reference.trusted[name]))
        self._shared = [name for name in self._theirs if name in reference.trusted]
        self._overlaps = {name: self._overlap(name, name) for name in self._shared}
        self._distances_mm = {name: mm for name in self._theirs if (mm := self._distance_mm(name)) is not None}

    def verdict(self) -> Verdict:
        doubts = dict(self._doubts())
        faults = [*self._missing(), *self._sides(), *self._shift(), *self._places(), *self._order()]
        checked = {*self._distances_mm, *doubts, *(name for name in self._theirs if entry(name).tissue in _TISSUE_HU)}
        if len(doubts) > _MOST_DOUBTFUL * len(checked):
            faults += [f"{name} {doubt}" for name, doubt in doubts.items()]
        return Verdict(faults, doubts, [name for name in self._theirs if name not in self._distances_mm])

    def _missing(self) -> Iterator[str]:
        states = {name: is_in_scan(self._listing, name, self._reference) for name in self._listing.structures}
        expected = [name for name, state in states.items() if state]
        missing = [name for name in expected if name not in self._theirs]
        if not self._theirs and any(state is not False for state in states.values()):
            yield "it drew nothing"
        elif len(missing) > len(expected) / 2:
            yield f"it did not draw {len(missing)} of the {len(expected)} structures whose place is in the scan"

    def _sides(self) -> Iterator[str]:
        sided = {name: sign for name in self._theirs if (sign := stated_side(name))}
        if not (midline := self._reference.midline):
            yield from ["no midline was found to check its sides by"] * bool(sided)
            return
        offsets = {name: midline.offset_mm(self._theirs[name].points_mm) for name in sided}
        for name, sign in sided.items():
            # Those close to the midline are told by their partner.
            partner = offsets.get(mirror_name(name)) if side(name) else None
            is_swapped = partner is not None and sign * (offsets[name].mean() - partner.mean()) < 0
            if is_swapped or np.mean(sign * offsets[name] < -_MIDLINE_MM) > _MOST_ACROSS:
                yield f"{name} lies on the patient's {'right' if sign > 0 else 'left'}"
        pairs = [name for name in sided if side(name) > 0 and mirror_name(name) in sided]
        middles = np.array([(offsets[name].mean() + offsets[mirror_name(name)].mean()) / 2 for name in pairs])
        if len(pairs) > 1 and abs(middle := np.median(middles)) > _OFF_CENTRE_MM and (middles * middle > 0).all():
            yield f"its pairs are centred {abs(middle):.0f} mm off the midline"

    def _shift(self) -> Iterator[str]:
        """Differing definitions move centres too, but not so that moving them all back helps."""
        if not (names := [name for name in self._shared if not entry(name).runs_on]):
            return
        offsets = [self._ours(name).points_mm.mean(0) - self._theirs[name].points_mm.mean(0) for name in names]
        shift_mm = np.median(offsets, axis=0)
        gain = np.mean([self._overlap(name, name, shift_mm) - self._overlaps[name] for name in names])
        is_telling = len(names) > 1 or self._ours(names[0]).structure.origin is Origin.PREDICTED
        if is_telling and np.linalg.norm(shift_mm) > _LEAST_SHIFT_MM and gain > _CLEAR_GAIN:
            yield f"its contours are shifted by {np.linalg.norm(shift_mm):.0f} mm"

    def _places(self) -> Iterator[str]:
        for name, distance_mm in self._distances_mm.items():
            if name in self._shared:
                if distance_mm > _FAR_MM[self._ours(name).structure.origin]:
                    yield f"{name} lies {distance_mm:.0f} mm from the built-in one"
            elif (place := _place(self._listing, name)) and distance_mm > place.within_mm:
                yield f"{name} lies {distance_mm:.0f} mm from {' and '.join(place.near)}"
        for name, theirs in self._theirs.items():
            if theirs.structure.volume_cc > _MOST_VOLUME * (entry(name).volume_cc or (np.inf,))[-1]:
                yield f"{name} measures {theirs.structure.volume_cc:.0f} cc"

    def _order(self) -> Iterator[str]:
        heights = {name: theirs.points_mm[:, 2].mean() for name, theirs in self._theirs.items()}
        for name, height in heights.items():
            above = (entry(name).under or "") + name[-2:] * abs(side(name))
            if height > heights.get(above, np.inf):
                yield f"{name} lies above {above}"
        for first, second in combinations([name for name in self._shared if self._overlaps[name] < 1 - _CLEAR_GAIN], 2):
            if all(self._fits_better(own, other) for own, other in ((first, second), (second, first))):
                yield f"{first} and {second} have changed places"

    def _doubts(self) -> Iterator[tuple[str, str]]:
        body = Sampled(self._reference.body)
        for name, theirs in self._theirs.items():
            low, high = _TISSUE_HU.get(entry(name).tissue, (-np.inf, np.inf))
            hu = theirs.values(self._scan.hu)
            if median_distance_mm(theirs.points_mm, [body]) > _OUTSIDE_BODY_MM:
                yield name, "lies outside the patient"
            elif self._overlaps.get(name, 1) < _LEAST_OVERLAP:
                yield name, "has little in common with the built-in one"
            elif np.mean((hu >= low) & (hu <= high)) < 0.5:
                yield name, "lies mostly on another kind of tissue"

    def _fits_better(self, own: str, other: str) -> bool:
        return self._overlap(own, other) > max(self._overlaps[own] + _CLEAR_GAIN, _LEAST_OVERLAP)

    def _overlap(self, their_name: str, our_name: str, shift_mm: np.ndarray | float = 0) -> float:
        ours = self._ours(our_name)
        return overlap_within(self._theirs[their_name], ours, _CLOSE_MM[ours.structure.origin], shift_mm)

    def _distance_mm(self, name: str) -> float | None:
        """To its own kind, or else to its neighbours. None if the built-in model has nothing to measure from."""
        if name in self._shared:
            return min(float(np.median(mm)) for mm in both_ways_mm(self._theirs[name], self._ours(name)))
        place = _place(self._listing, name)
        names = place.names_for(name) if place else []
        if not names or not set(names) <= self._reference.trusted.keys():
            return None
        points, near = self._theirs[name].points_mm, [self._ours(each) for each in names]
        if entry(name).runs_on:
            points = down_to(points, min(each.points_mm[:, 2].min() for each in near))
        return median_distance_mm(points, near)
