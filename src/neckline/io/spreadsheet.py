"""The rows of a table that a person saved as CSV or xlsx, as text under the columns that the caller knows."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from neckline.io.guards import refusing
from neckline.io.zips import can_unpack
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes

MAX_BYTES = 50_000_000  # of text, or of a workbook once unpacked
MAX_ROWS = 200_000
MAX_COLUMNS = 200
MAX_LINE_LENGTH = 100_000
_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"

Cells = Sequence[str]


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    cells: Mapping[str, str]  # by column, trimmed; only the columns that the table has


@dataclass(frozen=True)
class Columns:
    headings: Mapping[str, Iterable[str]]  # each column's accepted headings, in lower case
    suffice: Callable[[set[str]], bool]
    needed: str  # the same in words

    def of(self, cells: Cells) -> list[str | None]:
        known = {heading: column for column, headings in self.headings.items() for heading in headings}
        return [known.get(" ".join(re.findall(r"[^\W_]+", cell.casefold()))) for cell in cells]

    def are_in(self, cells: Cells) -> bool:
        return self.suffice({column for column in self.of(cells) if column})


def read_rows(path: Path, columns: Columns) -> list[Row]:
    """From every sheet that has the columns. Titles above the header, empty rows and other columns are passed over."""
    with refusing("The spreadsheet cannot be read. Check the path, and save it as xlsx or as CSV UTF-8."):
        _check_size(path.stat().st_size)
        file = io.BytesIO(read_bytes(path))
        sheets = _workbook(file) if zipfile.is_zipfile(file) else _text(file.getvalue(), columns)
        tables = [_below_header(label, rows, columns) for label, rows in sheets]
    if all(table is None for table in tables):
        raise RefusedError(f"The spreadsheet has no header row with {columns.needed}. Name its columns so.")
    return [row for table in tables for row in table or ()]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RefusedError(f"The spreadsheet holds over {MAX_BYTES // 10**6} MB. Copy the table to a file of its own.")


def _text(data: bytes, columns: Columns) -> Iterator[tuple[str, Iterable[Cells]]]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RefusedError(
            "The spreadsheet is neither xlsx nor UTF-8 text. Save it as xlsx or as CSV UTF-8."
        ) from error
    if max(map(len, text.splitlines()), default=0) > MAX_LINE_LENGTH:
        raise RefusedError(f"The spreadsheet has a line of over {MAX_LINE_LENGTH:,} characters. Save it as CSV UTF-8.")

    def split(separator: str) -> Iterator[Cells]:
        return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)

    for separator in _SEPARATORS:
        if any(map(columns.are_in, islice(split(separator), _HEADER_WITHIN_ROWS))):
            yield "Row", split(separator)
            return


def _workbook(file: io.BytesIO) -> Iterator[tuple[str, Iterable[Cells]]]:
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(file)
    _check_size(sum(member.file_size for member in archive.infolist()))
    if not can_unpack(archive.infolist()) or archive.testzip():  # openpyxl trusts the stated sizes
        raise ValueError("The workbook is damaged.")
    for number, sheet in enumerate(load_workbook(file, read_only=True, data_only=True).worksheets, 1):
        sheet.reset_dimensions()  # some programs state a wrong size, which would drop rows
        yield f"Sheet {number}, row", map(_as_text, sheet.iter_rows(max_col=MAX_COLUMNS, values_only=True))


def _as_text(row: Sequence[object]) -> Cells:
    return [] if row.count(None) == len(row) else ["" if value is None else str(value) for value in row]


def _below_header(label: str, rows: Iterable[Cells], columns: Columns) -> list[Row] | None:
    numbered = enumerate(rows, 1)
    header = next((cells for _, cells in islice(numbered, _HEADER_WITHIN_ROWS) if columns.are_in(cells)), None)
    if header is None:
        return None
    names = columns.of(header)
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise RefusedError(f"Two columns of the spreadsheet could be the {twice}. Rename or remove one.")
    found = []
    for number, cells in numbered:
        if number > MAX_ROWS:
            raise RefusedError(f"The spreadsheet has over {MAX_ROWS:,} rows. Split it, or delete its empty rows.")
        if any(cell.strip() for cell in cells[len(header) :]):
            raise RefusedError(f"{label} {number} has more cells than the header. Quote any value that holds a comma.")
        values = {name: cells[at].strip() if at < len(cells) else "" for at, name in enumerate(names) if name}
        if any(values.values()) and cells != header:
            found.append(Row(f"{label} {number}", values))
    return found
