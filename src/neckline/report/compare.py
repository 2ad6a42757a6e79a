"""The report of `neckline compare`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.geometry import Grid, Scan
from neckline.metrics.comparison import Row
from neckline.metrics.dose import DoseComparison
from neckline.metrics.settings import MetricSettings
from neckline.outcome.findings import most_urgent_first
from neckline.outcome.record import RunRecord
from neckline.report.page import write_page
from neckline.report.planes import Picture, around, middle_mm, three_planes

# Sky blue and orange stay apart for colour-blind readers, on a CT and on paper.
REFERENCE_COLOUR, TEST_COLOUR = (60, 165, 240), (245, 140, 0)
_MARGIN_MM = 8


def write_compare_report(
    path: Path, rows: Sequence[Row], grid: Grid, scan: Scan | None, settings: MetricSettings, record: RunRecord
) -> None:
    scored = [row for row in rows if not math.isnan(row.agreement.dice)]
    worst_first = sorted(scored, key=lambda row: row.agreement.surface_dice)
    write_page(
        path,
        "compare.html",
        record=record,
        findings=most_urgent_first(record.findings),
        settings=settings,
        grid=grid,
        scored=scored,
        unscored=[row for row in rows if row not in scored],
        cards=[(row, _pictures(row, scan), _dvh_chart(row.dose) if row.dose else None) for row in worst_first],
        colours={"Reference": "#" + bytes(REFERENCE_COLOUR).hex(), "Test": "#" + bytes(TEST_COLOUR).hex()},
    )


def _pictures(row: Row, scan: Scan | None) -> list[Picture]:
    """Through the middle of the reference. None of the body, which would show the face."""
    sides = (row.match.reference, REFERENCE_COLOUR), (row.match.test, TEST_COLOUR)
    drawn = [replace(each, colour=colour) for each, colour in sides if each and not each.is_empty]
    if not drawn or row.match.name in OUTER_SURFACES:
        return []
    return three_planes(scan, drawn, middle_mm(drawn[0]), around(drawn, _MARGIN_MM))


def _dvh_chart(doses: DoseComparison) -> str | None:
    dvhs = {"Reference": (doses.reference, REFERENCE_COLOUR), "Test": (doses.test, TEST_COLOUR)}
    if not (doses.reference or doses.test):
        return None
    from neckline.report.charts import chart, data_address  # Matplotlib is slow to load

    with chart(6, 1.5) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        for (label, (dvh, colour)), style in zip(dvhs.items(), ("-", "--"), strict=True):
            if dvh:
                axes.plot(dvh.doses_gy, dvh.percent, style, color=[part / 255 for part in colour], label=label)
        axes.set(xlim=(0, None), ylim=(0, 103), xlabel="Dose, Gy", ylabel="Volume, %")
        axes.grid()
        return data_address(figure)
