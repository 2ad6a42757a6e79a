"""Which structure each name of each source stands for: matched automatically, and edited by the user in names.csv."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from unicodedata import normalize

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import LONGEST_NAME, alias_key
from neckline.anatomy.names_standard import standard_name
from neckline.io.spreadsheet import Columns, read_rows
from neckline.io.tables import Table, write_csv
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.whole import replacing
from neckline.study.measures import Row
from neckline.study.plan import StudyPlan

NAMES_FILE = "names.csv"
_FORMAT = 1
_HEADINGS = ("source", "name", "structure", "union", "automatic", "reason", "patients", "format")
_COLUMNS = Columns(
    {heading: [heading] for heading in _HEADINGS},
    lambda found: found >= {"source", "name", "structure"},
    "source, name and structure",
)
_Key = tuple[str, str]


@dataclass(frozen=True)
class Meaning:
    structure: str  # blank to leave it out
    unions: tuple[str, ...]
    edited: bool


@dataclass(frozen=True)
class _Edit:
    source: str
    name: str
    structure: str | None  # None where the automatic match stands
    union: str


class NameTable:
    def __init__(self, path: Path, plan: StudyPlan, matcher: NameMatcher) -> None:
        self._path, self._plan, self._matcher = path, plan, matcher
        self._spellings: dict[str, str] = {}
        self._seen: dict[_Key, Row] = {}
        self._patients = Counter[_Key]()
        self._edits = _read_edits(path)
        self._unions = {self.spelt(union): members for union, members in plan.unions.items()}
        self.chosen = {*self._unions, *map(self.spelt, plan.structures)}  # by the user, so fit to be shown
        self.chosen |= {
            self.spelt(name) for edit in self._edits.values() for name in (edit.structure, edit.union) if name
        }

    def spelt(self, name: str) -> str:
        """One spelling for each structure: TG-263's, or else the first that was met."""
        return standard_name(name) or self._spellings.setdefault(alias_key(name), name)

    def is_known(self, name: str) -> bool:
        return self._matcher.match(name) is not None

    def meaning(self, source: str, name: str, bare: str) -> Meaning:
        """`bare` is the name without its source's affix."""
        key, match = _key(source, name), self._matcher.explain(bare)
        automatic = match.standard or self.spelt(bare)
        reason = match.reason if match.standard else f"kept as it is: {match.reason}"
        edit = self._edits.get(key, _Edit(source, name, None, ""))
        structure = automatic if edit.structure is None else edit.structure and self.spelt(edit.structure)
        unions = [union for union, members in self._unions.items() if _is_member(structure, members)]
        unions += [self.spelt(edit.union)] if edit.union else []
        meaning = Meaning(structure, tuple(sorted(set(unions) - {structure})), edit.structure is not None)
        cells = {"source": source, "name": name, "automatic": automatic, "reason": reason}
        self._seen.setdefault(key, {**cells, "meaning": meaning, "is_known": bool(match.standard)})
        return meaning

    def count(self, names: set[tuple[str, str]]) -> None:
        """One patient's sources and names."""
        self._patients.update({_key(*pair) for pair in names})

    def rows(self) -> list[Row]:
        rows = {key: {**row, "structure": row["automatic"], "union": ""} for key, row in self._seen.items()}
        for key, edit in self._edits.items():
            row = rows.setdefault(key, {"source": edit.source, "name": edit.name, "reason": "no patient has this name"})
            if edit.structure is None:
                row |= {"union": edit.union} if key in self._seen else {"union": edit.union, **_alike(edit.name)}
            else:
                row |= {"union": edit.union, "structure": edit.structure, "automatic": row.get("automatic", edit.name)}
        counted = [{**row, "patients": self._patients[key], "format": _FORMAT} for key, row in rows.items()]
        return sorted(counted, key=lambda row: (row["structure"].casefold(), row["source"], row["name"]))

    def matched_names(self) -> dict[tuple[str, str], list[str]]:
        """By structure and source, for the report. An unknown name that one patient alone has may be that patient's."""
        found = defaultdict(set)
        for key, row in self._seen.items():
            shown = row["name"] if self._patients[key] > 1 or row["is_known"] else "(a local name)"
            for structure in (row["meaning"].structure, *row["meaning"].unions):
                found[structure, row["source"]].add(shown)
        return {key: sorted(names) for key, names in found.items()}

    def findings(self) -> list[Finding]:
        unused = len(self._edits.keys() - self._seen.keys())
        message = f"Edited rows of {NAMES_FILE} whose source and name no patient has: {unused}. They have no effect."
        found = [Finding(Severity.CHECK, "edit-unused", message)] if unused else []
        structures = [row["structure"] for row in self.rows()]
        for union, members in self._unions.items():
            if lacking := [each for each in members if not any(_is_member(name, [each]) for name in structures)]:
                message = f"No source has {', '.join(lacking)}, of the union {union}. Check the spelling."
                found.append(Finding(Severity.CHECK, "union-member-unknown", message, union))
        return found

    def write(self) -> list[Finding]:
        try:
            if _read_edits(self._path) != self._edits:
                message = f"{NAMES_FILE} was edited while the study ran. Run it again to use those edits."
                return [Finding(Severity.CHECK, "names-not-written", message)]
            with replacing(self._path) as beside:
                write_csv(beside, Table(_HEADINGS, self.rows()))
        except PermissionError:
            message = f"{NAMES_FILE} is open in another program, so new names were not added. Close it and run again."
            return [Finding(Severity.CHECK, "names-not-written", message)]
        return []


def _alike(name: str) -> Row:
    return {"structure": name, "automatic": name}


def _key(source: str, name: str) -> _Key:
    return normalize("NFKC", source).strip().casefold(), normalize("NFKC", name).strip()


def _is_member(structure: str, patterns: tuple[str, ...] | list[str]) -> bool:
    return bool(structure) and any(fnmatchcase(alias_key(structure), alias_key(pattern)) for pattern in patterns)


def _read_edits(path: Path) -> dict[_Key, _Edit]:
    if not path.exists():
        return {}
    edits: dict[_Key, _Edit] = {}
    try:
        for row in read_rows(path, _COLUMNS):
            if (edit := _edit(row.place, dict(row.cells))) and edits.setdefault(
                _key(edit.source, edit.name), edit
            ) != edit:
                raise RefusedError(f"{row.place} edits the same name as an earlier row, differently. Remove one.")
    except RefusedError as error:
        raise RefusedError(f"{NAMES_FILE}: {error}") from error
    return edits


def _edit(place: str, cells: dict[str, str]) -> _Edit | None:
    # Without the apostrophe that keeps a spreadsheet from running a name.
    cells = {column: re.sub("^'(?=[=+@-])", "", cell) for column, cell in cells.items()}
    if not re.fullmatch(rf"({_FORMAT}([.,]0*)?)?", cells.get("format", "")):
        raise RefusedError(f"{place} has a format other than {_FORMAT}. Restore that, or update neckline.")
    structure, union = cells["structure"], cells.get("union", "")
    if max(len(structure), len(union)) > LONGEST_NAME and structure != cells.get("automatic"):
        raise RefusedError(f"{place} has a name of over {LONGEST_NAME} characters. Shorten it.")
    unchanged = "automatic" in cells and structure.casefold() == cells["automatic"].casefold() != ""
    if unchanged and not union:
        return None
    return _Edit(cells["source"], cells["name"], None if unchanged else "" if structure == "-" else structure, union)
