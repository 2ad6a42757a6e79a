"""Which of a study's contours are there to be rated, and which version of each."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from neckline.study.inventory import FAILURES, Contour, Inventory, State
from neckline.study.rating_store import WHOLE_PATIENT, ContourKey

GEOMETRY_METRICS = {
    "dice": "Dice",
    "surface_dice": "Surface Dice",
    "hd95_mm": "HD95 (mm)",
    "added_path_mm": "Added path (mm)",
}


@dataclass(frozen=True)
class Candidate:
    """A contour that was drawn, or that a source failed to give although the reference has it."""

    key: ContourKey
    failed: bool
    has_reference: bool
    metrics: Mapping[str, float]  # those of GEOMETRY_METRICS that were measured
    parts: tuple[str, ...] = ()  # of a union, as its source or else the reference merged it


def key_of(contour: Contour) -> ContourKey:
    return ContourKey(contour.patient, contour.source, contour.structure, contour.sha256 or contour.state.value)


def whole_patient_keys(inventory: Inventory) -> list[ContourKey]:
    """For a time that covers all of a source's contours of a patient. It lapses when any of them changes.

    A union is the study's doing, not the source's.
    """
    keys = []
    for patient in inventory.patients:
        for source in inventory.sources:
            own = (each for each in patient.contours if each.source == source and not each.parts)
            drawn = sorted(each.sha256 for each in own if each.sha256)
            digest = hashlib.sha256("".join(drawn).encode()).hexdigest()
            keys.append(ContourKey(patient.pseudonym, source, WHOLE_PATIENT, digest))
    return keys


def candidates_of(inventory: Inventory, metrics: Iterable[Mapping[str, Any]] = ()) -> list[Candidate]:
    """In the order of the sources. `metrics` are the rows of the study's metrics.csv."""
    measured = {(row["patient"], row["source"], row["structure"]): _numbers(row) for row in metrics}
    contours = sorted(inventory.contours, key=lambda contour: inventory.sources.index(contour.source))
    drawn = {key_of(contour).place for contour in contours if contour.state is State.DRAWN}
    merged = {(each.patient, each.structure): each.parts for each in contours if each.source == inventory.reference}
    found = []
    for contour in contours:
        key = key_of(contour)
        has_reference = (key.patient, inventory.reference, key.structure) in drawn
        parts = contour.parts or merged.get((key.patient, key.structure), ())
        if key.place in drawn:
            found.append(Candidate(key, False, has_reference, measured.get(key.place, {}), parts))
        elif has_reference and contour.state in FAILURES:
            found.append(Candidate(key, True, has_reference, {}, parts))
    return found


def repeats(candidates: Sequence[Candidate]) -> set[ContourKey]:
    """The unions whose parts are among the candidates too, so that a total of all would count them twice."""
    places = {each.key.place for each in candidates}
    return {
        each.key
        for each in candidates
        if any((each.key.patient, each.key.source, part) in places for part in each.parts)
    }


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: row[name] for name in GEOMETRY_METRICS if row.get(name) is not None and math.isfinite(row[name])}
