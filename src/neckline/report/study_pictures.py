"""The worst case of each structure, pictured with every source's contour."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import numpy as np

from neckline import __version__
from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.geometry import Scan, Structure
from neckline.geometry.boxes import box_shape
from neckline.outcome.errors import RefusedError
from neckline.report.planes import Picture, Plane, around, middle_mm, three_planes, window_for
from neckline.study.analysis import Groups
from neckline.study.inventory import Contour, Inventory
from neckline.study.measures import Row
from neckline.study.measuring import sha256_of
from neckline.study.private import PRIVATE, read_json, write_json

MOST_CASES = 30
_MARGIN_MM = 10


@dataclass(frozen=True)
class WorstCase:
    row: Row
    pictures: list[Picture]


def worst_cases(groups: Groups, inventory: Inventory, colours: Mapping[str, str]) -> list[WorstCase]:
    """Lowest Dice first. Pictures are kept, so that a rerun need not read a CT again."""
    drawn = [
        [row for rows in of_structure.values() for row in rows if not row["failed"]]
        for structure, of_structure in groups.items()
        if structure not in OUTER_SURFACES
    ]
    worst = sorted((min(rows, key=_dice) for rows in drawn if rows), key=_dice)[:MOST_CASES]
    folder, cases, used = inventory.folder / PRIVATE / "pictures", [], set()
    for pseudonym, rows in groupby(sorted(worst, key=lambda row: row["patient"]), lambda row: row["patient"]):
        patient, scan = inventory.patient(pseudonym), cache(partial(inventory.scan, pseudonym))
        for row in rows:
            contours = [each for each in patient.contours if each.structure == row["structure"] and each.sha256]
            path = folder / f"{sha256_of(__version__, patient.ct_sha256, contours, row['source'], colours)[:24]}.json"
            used.add(path)
            cases.append(
                WorstCase(row, _kept(path, partial(_pictures, inventory, scan, contours, row["source"], colours)))
            )
    for path in set(folder.glob("*.json")) - used:
        path.unlink()
    return sorted(cases, key=lambda case: _dice(case.row))


def _dice(row: Row) -> float:
    return row["dice"]


def _kept(path: Path, draw: Callable[[], list[Picture]]) -> list[Picture]:
    with suppress(RefusedError, KeyError, TypeError):
        if stored := read_json(path):
            return [Picture(**{**each, "plane": Plane(**each["plane"])}) for each in stored["pictures"]]
    pictures = draw()
    write_json(path, {"pictures": [asdict(each) for each in pictures]})
    return pictures


def _pictures(
    inventory: Inventory,
    scan: Callable[[], Scan | None],
    contours: list[Contour],
    source: str,
    colours: Mapping[str, str],
) -> list[Picture]:
    drawn = {}
    for contour in contours:
        red, green, blue = bytes.fromhex(colours[contour.source][1:])
        drawn[contour.source] = replace(inventory.structure(contour), colour=(red, green, blue))
    reference, test = drawn[inventory.reference], drawn[source]
    if reference.is_empty or test.is_empty:  # an outline that holds no voxel's centre
        return []
    bounds = around([reference, test], _MARGIN_MM)
    window = window_for(reference.name)
    # The worst source and the reference are drawn last, and so on top.
    shown = [*(each for each in drawn.values() if each not in (reference, test) and not each.is_empty), test, reference]
    return three_planes(_only_within(scan(), bounds), shown, _worst_place_mm(reference, test), bounds, window)


def _only_within(scan: Scan | None, bounds_mm: np.ndarray) -> Scan | None:
    """The square around a long structure would otherwise show the profile of the face."""
    box = scan.grid.box_around(bounds_mm) if scan else None
    return scan.cropped(box) if scan and box and min(box_shape(box)) else None


def _worst_place_mm(reference: Structure, test: Structure) -> np.ndarray:
    """The middle of the reference on the slice where the two differ most; one that holds both, if there is any."""
    theirs = test.mask_in(reference.box)
    ours, shared = reference.mask.sum(axis=(1, 2)), (reference.mask & theirs).sum(axis=(1, 2))
    whole = test.mask_in((reference.box[0], *test.box[1:])).sum(axis=(1, 2))
    worst = np.lexsort((ours + whole - 2 * shared, (ours > 0) & (whole > 0), ours > 0))[-1]
    number = reference.box[0].start + int(worst)
    box = (slice(number, number + 1), *reference.box[1:])
    return middle_mm(Structure.from_mask("", reference.grid, reference.mask_in(box), box))
