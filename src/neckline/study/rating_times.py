"""Minutes saved per patient: drawing the reference by hand, against starting from a source's contours."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

import numpy as np

from neckline.study.rating_contours import Candidate, repeats
from neckline.study.rating_store import WHOLE_PATIENT, ContouringTime, ContourKey, Rating

_Minutes = Mapping[str, float]  # by structure


class Basis(StrEnum):
    EDITING = "editing"  # imported times for checking and correcting
    RATING = "rating only"  # no edit was made, so the saving is an upper limit


@dataclass(frozen=True)
class TimeSaved:
    source: str
    basis: Basis
    patients: int
    manual_minutes: float  # all are means per patient
    assisted_minutes: float
    saved_minutes: float
    saved_minutes_low: float | None  # a 95% interval
    saved_minutes_high: float | None


def time_saved(
    candidates: Sequence[Candidate], reference: str, times: Sequence[ContouringTime], ratings: Sequence[Rating]
) -> list[TimeSaved]:
    """On editing times where a source has any, else on the time that rating took."""
    entered = _means((each.contour, each.minutes) for each in times)
    rating = _means((each.contour, each.seconds / 60) for each in ratings if each.seconds is not None)
    wanted: dict[str, dict[str, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    for candidate in candidates:
        if candidate.has_reference and candidate.key.source != reference:
            wanted[candidate.key.source][candidate.key.patient].append(candidate)
    found = []
    for source, patients in wanted.items():
        for basis, spent in ((Basis.EDITING, entered), (Basis.RATING, rating)):
            pairs = [
                _pair(entered[patient, reference], spent[patient, source], contours, basis)
                for patient, contours in patients.items()
            ]
            if any(pairs):
                found.append(_summary(source, basis, np.array([pair for pair in pairs if pair])))
                break
    return found


def _means(timed: Iterable[tuple[ContourKey, float]]) -> Mapping[tuple[str, str], _Minutes]:
    """By patient and source, over the people who were timed."""
    values: dict[ContourKey, list[float]] = defaultdict(list)
    for key, minutes in timed:
        values[key].append(minutes)
    means: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for key, each in values.items():
        means[key.patient, key.source][key.structure] = fmean(each)
    return means


def _pair(manual: _Minutes, spent: _Minutes, contours: Sequence[Candidate], basis: Basis) -> tuple[float, float] | None:
    """One patient's manual and assisted minutes for the same structures."""
    if not manual or not spent:
        return None
    # A contour that a source failed to give is drawn by hand. An upper limit may assume that this is instant.
    failed = [each.key.structure for each in contours if each.failed]
    redrawn = {name: manual.get(name, 0.0) for name in failed if name in manual or basis is Basis.RATING}
    # Where only the whole patient was timed by hand, its cost is unknown, and leaving the patient out would flatter.
    unknown = set(failed) - redrawn.keys() - spent.keys() if WHOLE_PATIENT in manual.keys() - spent.keys() else set()
    spent = {**dict.fromkeys(unknown, 0.0), **redrawn, **spent}
    repeated, structures = repeats(contours), {each.key.structure for each in contours}
    unions = {each.key.structure: structures.intersection(each.parts) for each in contours if each.key in repeated}
    structures -= unions.keys()
    if WHOLE_PATIENT not in manual and WHOLE_PATIENT not in spent:
        structures &= set(manual).union(*(parts for name, parts in unions.items() if name in manual))
    by_hand, assisted = _total(manual, structures, unions), _total(spent, structures, unions)
    if by_hand is None or assisted is None:
        return None
    return by_hand, max(assisted, by_hand) if unknown & structures else assisted


def _total(minutes: _Minutes, structures: set[str], unions: Mapping[str, set[str]]) -> float | None:
    """A union's time stands in for those of its parts, unless they all have their own."""
    if WHOLE_PATIENT in minutes:
        return minutes[WHOLE_PATIENT]
    for name, parts in unions.items():
        if name in minutes and parts <= structures and not parts <= minutes.keys():
            structures = structures - parts | {name}
    return sum(minutes[name] for name in sorted(structures)) if structures and minutes.keys() >= structures else None


def _summary(source: str, basis: Basis, pairs: np.ndarray) -> TimeSaved:
    from scipy import stats

    saved = pairs[:, 0] - pairs[:, 1]
    low = high = None
    if np.ptp(saved) > 1e-9:
        low, high = map(float, stats.t.interval(0.95, len(saved) - 1, saved.mean(), stats.sem(saved)))
    manual, assisted = pairs.mean(axis=0).tolist()
    return TimeSaved(source, basis, len(pairs), manual, assisted, float(saved.mean()), low, high)
