"""What a protocol's crops take from margins and from elective volumes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neckline.anatomy.catalogue import BODY, side, sided
from neckline.geometry import Origin
from neckline.targets.canvas import TIE_MM, Canvas
from neckline.targets.case import Absence, Answer, Case
from neckline.targets.protocol import AIR, AIR_BELOW_HU, FULL_DOSES, OUTSIDE, Crop, Dose
from neckline.targets.results import Gap


@dataclass(frozen=True, eq=False)
class Cutter:
    rule: Crop
    name: str
    mask: np.ndarray
    is_estimate: bool


class Cropping:
    def __init__(self, case: Case, canvas: Canvas) -> None:
        self._case, self._canvas = case, canvas
        # A crop that rests on something unknown does not apply.
        self._named = [
            (rule, each)
            for rule in case.protocol.crops
            for name in rule.remove
            for each in sided(name)
            if case.applies(rule, side(each)) is Answer.YES
        ]

    @cached_property
    def cutters(self) -> list[Cutter]:
        found = []
        for rule, name in self._named:
            if name == AIR:
                found.append(Cutter(rule, name, self._canvas.of_scan(self._case.scan.hu) < AIR_BELOW_HU, False))
            elif (structure := self._case.anatomy.get(BODY if name == OUTSIDE else name)) is not None:
                if rule.gap_mm:
                    mask = self._canvas.distance_mm([structure], rule.gap_mm + 1) <= rule.gap_mm + TIE_MM
                elif name == OUTSIDE:
                    mask = ~self._canvas.mask(structure)
                elif self._canvas.touches(structure):
                    mask = self._canvas.mask(structure)
                else:
                    continue
                found.append(Cutter(rule, name, mask, structure.origin is Origin.ESTIMATED))
        return found

    def gaps(self) -> Iterator[Gap]:
        """What lies beyond the scan has nothing to take from a target."""
        for rule, name in self._named:
            needed = BODY if name == OUTSIDE else name
            if name != AIR and needed not in self._case.anatomy and self._case.absence(needed) is Absence.NOT_CONTOURED:
                yield Gap(needed, "was not contoured, so nothing was kept out of it", rule.doses[0])

    def of(self, dose: Dose) -> list[Cutter]:
        return [cutter for cutter in self.cutters if dose in cutter.rule.doses]

    def excuse(self, cutter: Cutter, dose: Dose, around: str) -> str | None:
        """Why this one leaves a margin alone, if it does."""
        if cutter.is_estimate and dose in FULL_DOSES:
            return "it is an estimate"
        if cutter.rule.critical or cutter.name in (AIR, OUTSIDE):
            return None
        invasion = self._case.invasion(cutter.name, around)
        return {Answer.YES: "it is invaded", Answer.UNKNOWN: "the GTV touches it"}.get(invasion)
