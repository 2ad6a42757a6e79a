"""Pseudonyms and the split. Both are given once and stand for good, however the archive changes."""

from collections.abc import Collection, Sequence
from pathlib import Path

from neckline.dataset.folder import PRIVATE, read_json, write_json
from neckline.dataset.reading import CACHE
from neckline.dataset.sources import Source
from neckline.io.guards import refusing
from neckline.io.tables import Table, write_csv
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import plain_path
from neckline.outcome.whole import replacing

KEY_FILE = "patients.csv"
_STORE = "register.json"


class Register:
    def __init__(self, out: Path) -> None:
        self._path = out / PRIVATE / _STORE
        if not self._path.exists() and any((out / CACHE).iterdir()):
            raise RefusedError(
                f"The data set has lost its {PRIVATE} folder, which tells who is who and who is held out. "
                "Restore it, or use a new folder."
            )
        stored = read_json(self._path) if self._path.exists() else {"patients": {}, "cases": {}, "held_out": {}}
        with refusing(f"{_STORE} in the data set is damaged. Restore it from a backup, or use a new folder."):
            self._patients = {key: plain_path(name) for key, name in stored["patients"].items()}
            self._cases = {
                key: {part: plain_path(case[part]) for part in ("case", "patient")}
                for key, case in stored["cases"].items()
            }
            self.held_out: dict[str, bool] = {**stored["held_out"]}  # by patient
            self.test_share = float(stored.get("test_share", 0.2))

    def enrol(self, sources: Sequence[Source], archive: Path) -> list[str]:
        """Each source's name, such as P007-2 for a patient's second case."""
        names, rows = [], []
        # In order of digest, so that a number says nothing about a name or a date.
        for key in sorted({source.patient for source in sources}):
            self._patients.setdefault(key, f"P{len(self._patients) + 1:03}")
        for source in sources:
            patient = self._patients[source.patient]
            number = 1 + sum(case["patient"] == patient for case in self._cases.values())
            fresh = {"case": f"{patient}-{number}", "patient": patient}
            case = self._cases.setdefault(f"{source.patient} {source.key}", fresh)
            names.append(case["case"])
            rows.append({**case, "source": source.place.relative_to(archive).as_posix()})
        self._write()
        rows.sort(key=lambda row: row["case"])
        with replacing(self._path.with_name(KEY_FILE)) as beside:
            write_csv(beside, Table(["case", "patient", "source"], rows))
        return names

    def split(self, patients: Collection[str], given: Collection[str], share: float | None) -> None:
        """New patients bring the held-out share as near to its aim as they can. `given` are held out in any case."""
        self.test_share = self.test_share if share is None else share
        fresh = sorted(set(patients) - self.held_out.keys(), key=lambda patient: (patient not in given, patient))
        lacking = round(self.test_share * len(patients)) - sum(self.held_out.get(each, False) for each in patients)
        self.held_out |= {patient: patient in given or place < lacking for place, patient in enumerate(fresh)}
        self._write()

    def _write(self) -> None:
        stored = {"patients": self._patients, "cases": self._cases, "held_out": self.held_out}
        write_json(self._path, {**stored, "test_share": self.test_share})


def patient_of(case: str) -> str:
    return case.partition("-")[0]
