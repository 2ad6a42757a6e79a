"""What the user has decided about cases and labels, in the `decision` column of cases.csv and labels.csv."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neckline.anatomy.names_aliases import alias_key
from neckline.dataset.sheet import Sheet
from neckline.outcome.findings import Finding, Severity

CASES_FILE, LABELS_FILE = "cases.csv", "labels.csv"
EXCLUDE, KEEP, ABSENT, COMPLETE, PARTIAL = "exclude", "keep", "absent", "complete", "partial"
_OWN = ("decision", "comment")

Cells = Mapping[str, Any]


class Decisions:
    def __init__(self, path: Path, keys: Sequence[str], shown: Sequence[str], choices: Sequence[str]) -> None:
        self._keys = keys
        self.sheet = sheet = Sheet(path, [*keys, shown[0], _OWN[0], *shown[1:], _OWN[1]], [*keys, _OWN[0]])
        self._edits: dict[tuple[str, ...], dict[str, str]] = {}
        for row in sheet.rows:
            edit = {column: row.cells.get(column, "") for column in (*keys, *_OWN)}
            decision = edit["decision"] = edit["decision"].casefold().replace("excluded", EXCLUDE)
            if decision and decision not in choices:
                raise sheet.refusal(row, f"has an unknown decision. Use {', '.join(choices)} or nothing.")
            if not (decision or edit["comment"]):
                continue
            if self._edits.setdefault(self._key(edit), edit)["decision"] != decision:
                raise sheet.refusal(row, "decides the same as an earlier row, differently. Remove one.")

    def of(self, **cells: str) -> str:
        return self._edits.get(self._key(cells), {}).get("decision", "")

    def write(self, rows: Sequence[Cells]) -> list[Finding]:
        """Edits that match no row stay at the end: their case may only be unreadable for now."""
        unused, filled = dict(self._edits), []
        for row in rows:
            edit = self._edits.get(self._key(row), {})
            unused.pop(self._key(row), None)
            filled.append({**row, **{column: edit.get(column, "") for column in _OWN}})
        findings = self.sheet.write([*filled, *unused.values()])
        if count := sum(bool(edit["decision"]) for edit in unused.values()):
            message = (
                f"Decisions in {self.sheet.name} that match nothing: {count}. They stand at its end, without effect."
            )
            findings.append(Finding(Severity.CHECK, "edit-unused", message))
        return findings

    def _key(self, cells: Cells) -> tuple[str, ...]:
        return tuple(alias_key(cells[column]) for column in self._keys)


def case_decisions(out: Path) -> Decisions:
    shown = ("state", "patient", "structure_set", "labels", "slices", "voxel_mm", "remarks")
    return Decisions(out / CASES_FILE, ["case"], shown, [EXCLUDE])


def label_decisions(out: Path) -> Decisions:
    shown, choices = ("state", "rank", "doubts", "origin", "volume_cc"), [EXCLUDE, KEEP, ABSENT, COMPLETE, PARTIAL]
    return Decisions(out / LABELS_FILE, ["case", "structure", "name"], shown, choices)
