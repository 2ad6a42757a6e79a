"""All that the study keeps of one patient once the images are gone from memory, also from one run to the next."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Severity
from neckline.outcome.reading import plain_path
from neckline.study.findings import StudyFinding
from neckline.study.inventory import State
from neckline.study.measures import Row
from neckline.study.private import read_json, write_json


@dataclass(frozen=True, slots=True)
class Held:
    state: State
    sha256: str | None = None
    volume_cc: float | None = None
    x_mm: float | None = None  # of its centre, if it has a side
    parts: tuple[str, ...] = ()  # the structures that a union merges
    resembles: tuple[str, float] | None = None  # another of the reference's structures that fits better, and its Dice


@dataclass(frozen=True)
class Measured:
    files_sha256: str
    recipe_sha256: str  # of the files, the meaning of their names, the settings and the version
    names: dict[str, list[str]]  # by the label of the file
    ct_sha256: str | None
    with_dose: bool
    contours_file: str
    contours: dict[str, dict[str, Held]]  # by source and structure
    pairs: dict[str, dict[str, Row]]  # likewise, where the reference has it too
    findings: list[StudyFinding]
    telling_sources: list[str]  # whose own name holds the patient's

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def read(cls, path: Path) -> Measured | None:
        """None if it is absent or unusable: it can be computed again."""
        with suppress(RefusedError, KeyError, TypeError, ValueError, AttributeError):
            if stored := read_json(path):
                stored["contours"] = {
                    source: {name: _held(held) for name, held in of_source.items()}
                    for source, of_source in stored["contours"].items()
                }
                for of_source in stored["pairs"].values():
                    for name, row in of_source.items():
                        of_source[name] = {sys.intern(column): value for column, value in row.items()}
                stored["findings"] = [
                    StudyFinding(**{**each, "severity": Severity(each["severity"])}) for each in stored["findings"]
                ]
                plain_path(stored["contours_file"])
                return cls(**stored)
        return None


def _held(stored: Row) -> Held:
    resembles = stored["resembles"] and tuple(stored["resembles"])
    return Held(**{**stored, "state": State(stored["state"]), "parts": tuple(stored["parts"]), "resembles": resembles})
