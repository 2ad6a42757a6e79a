"""Which of a study's contours are there to be rated, and which version of each."""

import hashlib
import math
from collections.abc import Iterable, Mapping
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


def key_of(contour: Contour) -> ContourKey:
    return ContourKey(contour.patient, contour.source, contour.structure, contour.sha256 or contour.state.value)


def whole_patient_keys(inventory: Inventory) -> list[ContourKey]:
    """For a time that covers all of a source's contours of a patient. It lapses when any of them changes."""
    keys = []
    for patient in inventory.patients:
        for source in inventory.sources:
            drawn = sorted(each.sha256 for each in patient.contours if each.source == source and each.sha256)
            digest = hashlib.sha256("".join(drawn).encode()).hexdigest()
            keys.append(ContourKey(patient.pseudonym, source, WHOLE_PATIENT, digest))
    return keys


def candidates_of(inventory: Inventory, metrics: Iterable[Mapping[str, Any]] = ()) -> list[Candidate]:
    """In the order of the sources. `metrics` are the rows of the study's metrics.csv."""
    measured = {(row["patient"], row["source"], row["structure"]): _numbers(row) for row in metrics}
    contours = sorted(inventory.contours, key=lambda contour: inventory.sources.index(contour.source))
    drawn = {key_of(contour).place for contour in contours if contour.state is State.DRAWN}
    found = []
    for contour in contours:
        key = key_of(contour)
        has_reference = (key.patient, inventory.reference, key.structure) in drawn
        if key.place in drawn:
            found.append(Candidate(key, False, has_reference, measured.get(key.place, {})))
        elif has_reference and contour.state in FAILURES:
            found.append(Candidate(key, True, has_reference, {}))
    return found


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: row[name] for name in GEOMETRY_METRICS if row.get(name) is not None and math.isfinite(row[name])}
