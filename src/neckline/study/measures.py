"""The metrics that a study summarises, and what a failure scores on each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]
"""Of a table. Those of metrics.csv are what the audit and the statistics work on."""


@dataclass(frozen=True)
class Measure:
    column: str
    label: str
    is_share: bool  # from 0 to 1, and higher is better; otherwise a size, and lower is better
    tested: bool = False
    needs_dose: bool = False

    @property
    def decimals(self) -> int:
        return 3 if self.is_share else 2

    def score(self, row: Mapping[str, Any]) -> float:
        """The worst possible for a failure, so that none improves a summary; NaN for what is not scored."""
        if row["failed"] and (row["with_dose"] or not self.needs_dose):
            return 0.0 if self.is_share else math.inf
        value = row.get(self.column, math.nan)
        return value if self.is_share else abs(value)

    def is_within(self, score: float, limit: float) -> bool:
        return score >= limit if self.is_share else score <= limit


# Jaccard follows from Dice, so testing both would count one piece of evidence twice.
MEASURES = {
    measure.column: measure
    for measure in (
        Measure("dice", "Dice", True, tested=True),
        Measure("jaccard", "Jaccard", True),
        Measure("surface_dice", "Surface Dice", True, tested=True),
        Measure("hd95_mm", "HD95 (mm)", False, tested=True),
        Measure("median_distance_mm", "Median distance (mm)", False, tested=True),
        Measure("mean_distance_mm", "Mean distance (mm)", False, tested=True),
        Measure("added_path_mm", "Added path (mm)", False, tested=True),
        Measure("containment", "Containment", True),
        Measure("coverage", "Coverage", True),
        Measure("dose_mean_change_gy", "Mean dose, absolute change (Gy)", False, needs_dose=True),
        Measure("dose_d2_change_gy", "D2%, absolute change (Gy)", False, needs_dose=True),
    )
}
