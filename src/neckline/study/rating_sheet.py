"""The rows of a spreadsheet as ratings and times, each checked against the study's inventory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from neckline.anatomy.names import NameMatcher
from neckline.io.spreadsheet import Columns, Row
from neckline.outcome.errors import RefusedError
from neckline.study.inventory import Inventory, State
from neckline.study.rating_contours import candidates_of, key_of, whole_patient_keys
from neckline.study.rating_scales import LOWEST_SCORE, SCALES
from neckline.study.rating_store import WHOLE_PATIENT, ContouringTime, ContourKey, Rating, rater_name

MAX_MINUTES = 999
_PATIENT_COLUMNS = ("pseudonym", "folder", "patient")
COLUMNS = Columns(
    headings={
        "patient": ("patient", "patient id", "patientid", "case"),
        "pseudonym": ("pseudonym",),
        "folder": ("folder",),
        "source": ("source", "model", "vendor"),
        "structure": ("structure", "organ", "roi"),
        "rater": ("rater", "observer", "reviewer"),
        "scale": ("scale",),
        "score": ("score", "rating"),
        "minutes": ("minutes", "min", "time min", "time minutes", "time in minutes"),
    },
    suffice=lambda found: (
        not found.isdisjoint(_PATIENT_COLUMNS)
        and (found >= {"source", "structure", "rater", "score"} if "score" in found else "minutes" in found)
    ),
    needed="patient, source, structure, rater and score, or with patient and minutes",
)


class SheetReader:
    """A refusal never quotes a cell: any of them might hold a patient's name."""

    def __init__(self, inventory: Inventory, rows: Sequence[Row], scale: int | None, raters: Iterable[str]) -> None:
        self._inventory, self._scale, self._raters = inventory, scale, set(raters)
        self._patients = _patients_meant(inventory, rows)
        self._sources = {"manual": inventory.reference, "reference": inventory.reference} | _index(inventory.sources)
        self._structures = dict.fromkeys(("", "all", "(all)", "total"), WHOLE_PATIENT) | _index(inventory.structures)
        self._standard_name = cache(NameMatcher().match)
        self._states = {key_of(each).place: each.state for each in inventory.contours}
        self._keys = {key.place: key for key in [*map(key_of, inventory.contours), *whole_patient_keys(inventory)]}
        self._failures = {each.key for each in candidates_of(inventory) if each.failed}

    def entries(self, row: Row) -> list[Rating | ContouringTime]:
        cells = defaultdict(str, row.cells)
        if not cells["score"] and not cells["minutes"]:
            return []
        if "source" not in row.cells:
            cells["source"] = self._inventory.reference
        key = self._key(row, cells)
        rater = self._rater(cells["rater"]) if cells["rater"] or cells["score"] else ""
        found: list[Rating | ContouringTime] = []
        if cells["score"]:
            scale = self._scale_of(cells)
            score = _score(cells["score"], scale)
            if not (key in self._failures and score == LOWEST_SCORE):  # which is how a failure counts already
                self._check_drawn(key)
                found.append(Rating(rater, scale, key, score))
        if cells["minutes"]:
            if key.structure != WHOLE_PATIENT and key not in self._failures:
                self._check_drawn(key)
            found.append(ContouringTime(rater, key, _minutes(cells["minutes"])))
        return found

    def _key(self, row: Row, cells: Mapping[str, str]) -> ContourKey:
        if (patient := self._patients.get(row.place)) is None:
            raise RefusedError("The patient is not in the study. Write the report's pseudonym, or the folder's name.")
        if (source := self._sources.get(_plain(cells["source"]))) is None:
            raise RefusedError(f"The source is none of {', '.join(self._inventory.sources)}. Correct it.")
        structure = self._structures.get(_plain(cells["structure"]))
        if structure is None and (standard := self._standard_name(cells["structure"])):
            structure = self._structures.get(_plain(standard))
        if structure is None or (structure == WHOLE_PATIENT and cells["score"]):
            raise RefusedError(f"The structure is none of {', '.join(self._inventory.structures)}. Correct it.")
        return self._keys[patient, source, structure]

    def _rater(self, typed: str) -> str:
        name = rater_name(typed, self._raters)
        self._raters.add(name)
        return name

    def _scale_of(self, cells: Mapping[str, str]) -> int:
        scale = _number(cells["scale"]) if cells["scale"] else self._scale
        if scale not in SCALES or self._scale not in (None, scale):
            raise RefusedError("A score means nothing without its one scale. Give --scale 3 or 5, or a scale column.")
        return int(scale)

    def _check_drawn(self, key: ContourKey) -> None:
        if (state := self._states[key.place]) is not State.DRAWN:
            raise RefusedError(
                f"{key.structure} of {key.patient} from {key.source} is {state.replace('-', ' ')} in the study, so "
                "nobody can have seen it. Check the row's patient and source, or delete the row."
            )


def _patients_meant(inventory: Inventory, rows: Sequence[Row]) -> dict[str, str | None]:
    """By the row's place. One patient's folder may be called what is another's pseudonym, so one reading serves all."""
    pseudonyms = _index(patient.pseudonym for patient in inventory.patients)
    by_name = {patient.name: patient.pseudonym for patient in inventory.patients}
    folders = {plain: by_name[name] for plain, name in _index(by_name).items()}

    def meant(row: Row, default: Mapping[str, str]) -> str | None:
        column = next(column for column in _PATIENT_COLUMNS if column in row.cells)
        return {"pseudonym": pseudonyms, "folder": folders}.get(column, default).get(_plain(row.cells[column]))

    filled = [row for row in rows if row.cells.get("score") or row.cells.get("minutes")]
    first, second = ({row.place: meant(row, default) for row in filled} for default in (pseudonyms, folders))
    if first != second and all(first.values()) and all(second.values()):
        raise RefusedError(
            "The patients could be pseudonyms or folder names, and these mean different people. "
            "Head that column pseudonym or folder."
        )
    return max(first, second, key=lambda reading: sum(map(bool, reading.values())))


def _plain(text: str) -> str:
    """Spreadsheets drop the zeros before a number."""
    return re.sub(r"^0+(?=\d+$)", "", " ".join(text.replace("_", " ").casefold().split()))


def _index(names: Iterable[str]) -> dict[str, str]:
    """By their plain spelling, without those that it does not tell apart."""
    spelt: dict[str, list[str]] = defaultdict(list)
    for name in names:
        spelt[_plain(name)].append(name)
    return {plain: found[0] for plain, found in spelt.items() if len(found) == 1}


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def _score(text: str, scale: int) -> int:
    for grade in SCALES[scale]:
        if _number(text) == grade.score or _plain(text) in (_plain(grade.label), *grade.words):
            return grade.score
    raise RefusedError(f"The score is not a whole number from 1 to {scale}. Correct it, or the scale.")


def _minutes(text: str) -> float:
    minutes = _number(re.sub(r"(?i)\s*min(ute)?s?$", "", text))
    if minutes is None or not 0 <= minutes <= MAX_MINUTES:
        raise RefusedError(f"The minutes are not a number from 0 to {MAX_MINUTES}. Write 2.5 for 2:30.")
    return minutes
