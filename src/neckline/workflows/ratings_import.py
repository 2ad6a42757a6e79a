"""Ratings and contouring times from a spreadsheet into a study."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from neckline.io.spreadsheet import Row, read_rows
from neckline.outcome.errors import RefusedError
from neckline.study.inventory import read_inventory
from neckline.study.rating_sheet import COLUMNS, SheetReader
from neckline.study.rating_store import ContouringTime, Rating, RatingStore

_Entry = Rating | ContouringTime


def import_ratings(
    out: Path, spreadsheet: Path, scale: int | None = None, *, overwrite: bool = False
) -> tuple[list[Rating], list[ContouringTime]]:
    """All of the spreadsheet or nothing. Importing the same one again changes nothing."""
    inventory, store = read_inventory(out), RatingStore(out)
    rows = read_rows(spreadsheet, COLUMNS)
    reader = SheetReader(inventory, rows, scale, store.raters())
    entries = list(_checked(reader, rows, [] if overwrite else [*store.ratings(), *store.times()]))
    if not entries:
        raise RefusedError("The spreadsheet holds no score and no time below its header. Fill it in and save it.")
    ratings = [entry for entry in entries if isinstance(entry, Rating)]
    times = [entry for entry in entries if isinstance(entry, ContouringTime)]
    store.save(ratings, times)
    return ratings, times


def _checked(reader: SheetReader, rows: Sequence[Row], stored: Sequence[_Entry]) -> Iterator[_Entry]:
    earlier: dict[tuple, list[_Entry]] = defaultdict(list)
    for entry in stored:
        earlier[_slot(entry)].append(entry)
    places: dict[tuple, str] = {}
    faults: dict[str, list[str]] = defaultdict(list)  # the places of each
    for row in rows:
        try:
            for entry in reader.entries(row):
                if (first := places.setdefault(_slot(entry), row.place)) != row.place:
                    raise RefusedError(f"{first} already has this contour and rater. Delete one of the two.")
                _check_against(earlier[_slot(entry)], entry)
                yield entry
        except RefusedError as fault:
            faults[str(fault)].append(row.place)
    if faults:
        told = [f"{at[0]}{f' and {len(at) - 1} more' if at[1:] else ''}: {fault}" for fault, at in faults.items()]
        more = f"\nRows with a fault, in all: {sum(map(len, faults.values()))}." if len(told) > 5 else ""
        raise RefusedError("Nothing was imported.\n" + "\n".join(told[:5]) + more)


def _slot(entry: _Entry) -> tuple:
    return entry.rater, entry.scale if isinstance(entry, Rating) else None, entry.contour.place


def _value(entry: _Entry) -> float:
    return entry.score if isinstance(entry, Rating) else entry.minutes


def _check_against(earlier: Sequence[_Entry], entry: _Entry) -> None:
    same_contour = [each for each in earlier if each.contour == entry.contour]
    if earlier and not same_contour:
        raise RefusedError(
            "The contour has changed since this rater's earlier entry. Add --overwrite if the row is about the new one."
        )
    if same_contour and _value(same_contour[0]) != _value(entry):
        raise RefusedError(f"This rater already gave {_value(same_contour[0]):g}. Add --overwrite to replace that.")
