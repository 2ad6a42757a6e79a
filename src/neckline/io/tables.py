"""Tables as CSV and xlsx. Text stays text: a name is never run as a formula."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@")
_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Mapping[str, Any]]  # a cell that is absent, None or NaN is left blank

    def cells(self) -> Iterable[list[str | float | None]]:
        yield list(self.columns)
        for row in self.rows:
            yield [_plain(row.get(column)) for column in self.columns]


def write_csv(path: Path, table: Table) -> None:
    """UTF-8, commas and decimal points. Text that a spreadsheet would run gets a leading apostrophe."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        write_rows(stream, table)


def write_rows(stream: TextIO, table: Table) -> None:
    csv.writer(stream).writerows([_defused(cell) for cell in row] for row in table.cells())


def write_xlsx(path: Path, sheets: Mapping[str, Table]) -> None:
    """A sheet for each table. Excel allows names of up to 31 characters."""
    from xlsxwriter import Workbook

    # Row by row, through scratch files beside the workbook: held whole, a large study's would outweigh a scan.
    with Workbook(path, {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
        bold = book.add_format({"bold": True})
        for name, table in sheets.items():
            sheet, widths = book.add_worksheet(name), [0] * len(table.columns)
            for number, row in enumerate(table.cells()):
                widths = [max(width, len(str(cell))) for width, cell in zip(widths, row, strict=True)]
                for column, cell in enumerate(row):
                    if isinstance(cell, str) and cell.startswith("<r>") and cell.endswith("</r>"):
                        sheet.write_rich_string(number, column, "<", "r", cell[2:])  # whole, it would pass for XML
                    elif isinstance(cell, str) or cell in (math.inf, -math.inf):  # a workbook has no infinite number
                        sheet.write_string(number, column, str(cell), None if number else bold)
                    elif cell is not None:
                        sheet.write_number(number, column, cell)
            for column, width in enumerate(widths):
                sheet.set_column(column, column, min(width + 2, _WIDEST_COLUMN))
            sheet.freeze_panes(1, 0)


def _plain(value: Any) -> str | float | None:
    """Numbers keep six significant digits, so that a small p-value survives and arithmetic noise does not."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if not math.isfinite(number):
        return None if math.isnan(number) else number
    number = number if number.is_integer() else float(f"{number:.6g}")
    return int(number) if number.is_integer() else number


def _defused(cell: str | float | None) -> str | float | None:
    runs = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if runs else cell
