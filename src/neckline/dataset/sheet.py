"""A table that we fill in and the user edits in a spreadsheet."""

import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from neckline.dataset.folder import PRIVATE
from neckline.io.spreadsheet import MAX_BYTES, Columns, Row, read_rows
from neckline.io.tables import Table, write_csv
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.reading import read_bytes
from neckline.outcome.whole import replacing

_BACKUPS = "backups"


class Sheet:
    def __init__(self, path: Path, headings: Sequence[str], needed: Sequence[str]) -> None:
        self._path, self._headings, self._content = path, headings, _content(path)
        spellings = {heading: [heading.replace("_", " ")] for heading in headings}
        columns = Columns(spellings, lambda found: found >= set(needed), ", ".join(needed))
        try:
            rows = read_rows(path, columns) if self._content else []
        except RefusedError as error:
            raise RefusedError(f"{path.name}: {str(error).replace('as xlsx or ', '')}") from error
        workbook = path.with_suffix(".xlsx")
        if self._content and workbook.exists() and workbook.stat().st_mtime > path.stat().st_mtime:
            raise RefusedError(f"{workbook.name} is newer, but only {path.name} is read. Save it as CSV UTF-8.")
        self.rows = [Row(row.place, {key: _plain(cell) for key, cell in row.cells.items()}) for row in rows]

    @property
    def name(self) -> str:
        return self._path.name

    @property
    def sha256(self) -> str:
        """Of the file as it was last read or written here."""
        return hashlib.sha256(self._content).hexdigest()

    def refusal(self, row: Row, cause: str) -> RefusedError:
        return RefusedError(f"{self.name}: {row.place} {cause}")

    def write(self, rows: Sequence[Mapping[str, Any]]) -> list[Finding]:
        """Only if a cell has changed, and then the old file is kept: it may have columns of the user's own."""
        fresh = [{key: str(row.get(key, "")).strip() for key in self._headings} for row in rows]
        if self._content and sorted(map(self._told, fresh)) == sorted(self._told(row.cells) for row in self.rows):
            return []
        if _content(self._path) != self._content:
            return self._not_written("was edited during the run. Run again to use those edits.")
        if self._content:
            with replacing(self._path.parent / PRIVATE / _BACKUPS / f"{self.sha256[:8]}-{self.name}") as old:
                old.write_bytes(self._content)
        try:
            with replacing(self._path) as beside:
                write_csv(beside, Table(self._headings, rows))
                beside.write_bytes(content := codecs.BOM_UTF8 + beside.read_bytes())  # or Excel garbles accents
            self._content = content
        except PermissionError:
            return self._not_written("is open in another program, so it was not updated. Close it and run again.")
        return []

    def _told(self, cells: Mapping[str, str]) -> list[str]:
        return [cells.get(key, "") for key in self._headings]

    def _not_written(self, why: str) -> list[Finding]:
        return [Finding(Severity.CHECK, "sheet-not-written", f"{self.name} {why}")]


def _content(path: Path) -> bytes:
    try:
        return read_bytes(path, MAX_BYTES) if path.exists() else b""
    except OSError as error:
        raise RefusedError(f"Cannot read {path.name}: {error.strerror}. Close or restore it.") from error


def _plain(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a name."""
    return re.sub("^'(?=[=+@-])", "", normalize("NFC", cell))
