"""The one-page report of `neckline contour`."""

from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import BODY, entry
from neckline.geometry import Scan, Structure, StructureSet
from neckline.outcome.findings import for_reading
from neckline.outcome.record import RunRecord
from neckline.report.page import write_page
from neckline.report.planes import around, css_colour, middle_mm, three_planes, window_for

_EQUIPMENT_HU = (-1000, 500)  # shows the mask and couch beside the skin


def write_contour_report(path: Path, scan: Scan, structures: StructureSet, record: RunRecord) -> None:
    rows = []
    for summary in record.structures:
        row = {"colour": None, "pictures": [], "usual_cc": entry(summary["standard_name"]).volume_cc, **summary}
        if summary["name"] in structures:
            structure = structures[summary["name"]]
            window = _EQUIPMENT_HU if summary["standard_name"] == BODY else window_for(summary["standard_name"])
            row["colour"] = css_colour(structure)
            row["pictures"] = three_planes(scan, [structure], middle_mm(structure), around([structure], 15), window)
        rows.append(row)
    organs = [structures[row["name"]] for row in rows if row["pictures"] and row["standard_name"] != BODY]
    organs = organs or list(structures)
    write_page(
        path,
        "contour.html",
        record=record,
        findings=for_reading(record.findings),
        overview=three_planes(scan, structures, _overview_point_mm(organs), around(organs, 35)),
        rows=rows,
        grid=scan.grid,
    )


def _overview_point_mm(organs: list[Structure]) -> np.ndarray:
    """On each axis, the plane through an organ's middle that cuts the most organs. Ties go to the most central."""
    middles = np.array([middle_mm(organ) for organ in organs])
    bounds = np.array([organ.bounds_mm() for organ in organs])
    cuts = ((middles[:, None] >= bounds[:, 0]) & (middles[:, None] <= bounds[:, 1])).sum(axis=1)
    scores = cuts - np.abs(middles - np.median(middles, axis=0)) / 1000
    return middles[scores.argmax(axis=0), range(3)]
