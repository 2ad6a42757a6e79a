"""What a finished study holds: every patient, source and structure, and the way back to scan and contour."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from neckline.geometry import Scan, Structure
from neckline.io.ct import read_ct
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import plain_path
from neckline.study.contours import read_contour
from neckline.study.private import PRIVATE, private_folder, read_json, write_json

INVENTORY_NAME = "inventory.json"
_RERUN = "Run `neckline study` again with --overwrite."


class State(StrEnum):
    DRAWN = "drawn"
    EMPTY = "empty"  # named, with nothing in it
    MISSING = "missing"  # the source draws it for other patients
    NOT_DRAWN = "not-drawn"  # the source never draws it, or was not asked to contour this patient
    OUTSIDE_SCAN = "outside-scan"
    AMBIGUOUS = "ambiguous"  # several of the source's names could be meant


FAILURES = (State.MISSING, State.EMPTY, State.OUTSIDE_SCAN)  # of a source, where the reference is drawn


@dataclass(frozen=True, slots=True)
class Contour:
    patient: str  # the pseudonym
    source: str
    structure: str
    state: State
    sha256: str | None = None  # if drawn: it changes when the contour does, and only then
    parts: tuple[str, ...] = ()  # the study's other structures that a union merges


@dataclass(frozen=True)
class Patient:
    pseudonym: str
    name: str  # of the folder or file, which may be the patient's: never show or log it
    ct: str | None  # an absolute path
    ct_sha256: str | None
    file: str  # of the contours, within the private folder
    contours: tuple[Contour, ...]  # one for each source and structure of the study


@dataclass(frozen=True)
class Inventory:
    folder: Path  # the study's output folder
    reference: str
    sources: tuple[str, ...]  # the reference first
    structures: tuple[str, ...]
    patients: tuple[Patient, ...]  # without those that failed

    @property
    def contours(self) -> Iterator[Contour]:
        return (contour for patient in self.patients for contour in patient.contours)

    def patient(self, pseudonym: str) -> Patient:
        return {patient.pseudonym: patient for patient in self.patients}[pseudonym]

    def scan(self, pseudonym: str) -> Scan | None:
        """The CT, on the grid of the patient's contours; None if the study has none."""
        patient = self.patient(pseudonym)
        if patient.ct is None:
            return None
        if not Path(patient.ct).exists():
            raise RefusedError(f"The CT of {pseudonym} has moved since the study ran. {_RERUN}")
        ct = read_ct(Path(patient.ct))
        if ct.sha256 != patient.ct_sha256:
            raise RefusedError(f"The CT of {pseudonym} has changed since the study ran. {_RERUN}")
        return ct.scan

    def structure(self, contour: Contour) -> Structure:
        """A drawn contour, under the study's name for it and with nothing else that tells its source."""
        if contour.sha256 is None:
            raise ValueError(f"Expected a drawn contour, got one that is {contour.state}.")
        path = self.folder / PRIVATE / self.patient(contour.patient).file
        with refusing(f"The contours of {contour.patient} are no longer in the study folder. {_RERUN}"):
            return read_contour(path, contour.sha256, contour.structure)


def write_inventory(inventory: Inventory) -> None:
    patients = [
        {**vars(patient), "contours": [list(asdict(contour).values())[1:] for contour in patient.contours]}
        for patient in inventory.patients
    ]
    content = {"sources": inventory.sources, "structures": inventory.structures, "patients": patients}
    write_json(private_folder(inventory.folder) / INVENTORY_NAME, content)


def read_inventory(out: Path) -> Inventory:
    content = read_json(out / PRIVATE / INVENTORY_NAME)
    if content is None:
        raise RefusedError(
            f"This is not the output folder of a study, with its {PRIVATE} folder. Run `neckline study`."
        )
    patients = []
    with refusing(f"The study's inventory is damaged. {_RERUN}"):
        for stored in content["patients"]:
            contours = tuple(
                Contour(stored["pseudonym"], source, structure, State(state), sha256, tuple(parts))
                for source, structure, state, sha256, parts in stored["contours"]
            )
            plain_path(stored["pseudonym"]), plain_path(stored["file"])
            patients.append(Patient(**{**stored, "contours": contours}))
        sources = tuple(content["sources"])
        return Inventory(out, sources[0], sources, tuple(content["structures"]), tuple(patients))
