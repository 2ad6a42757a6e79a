"""Running a protocol on a case, in the one order that is safe.

Margins grow once from the GTV; regions and outlines are added; the sum is bridged and smoothed; what was asked for is
put back; barriers crop it, sparing the GTV and its floors; and the doses are nested.
"""

from collections.abc import Iterable

import numpy as np

from neckline.geometry import Origin, Structure
from neckline.geometry.boxes import enclosing
from neckline.geometry.distance import box_with_margin
from neckline.targets.accounts import gaps_of, promise_of, reductions_of, required_of
from neckline.targets.canvas import Canvas
from neckline.targets.case import Answer, Case
from neckline.targets.cropping import Cropping, Cutter
from neckline.targets.edges import outlined_targets
from neckline.targets.elective import covers, landmark_structures, wanted
from neckline.targets.margins import expansions, widest_mm
from neckline.targets.protocol import DOSES, Dose, Region, Rule
from neckline.targets.refusals import check_case
from neckline.targets.results import CTV_NAMES, Step, Targets, doses_within
from neckline.targets.tidying import joined, specks

_CUT_OFF = "beyond a barrier"


def build(case: Case) -> Targets:
    check_case(case)
    return _Builder(case).targets()


def _canvas(case: Case) -> Canvas:
    grid = case.scan.grid
    around = [box_with_margin(grid, gtv.box, widest_mm(case.protocol)) for gtv in case.gtvs.all]
    regions = [case.anatomy[name] for _, name, _ in wanted(case) if name in case.anatomy]
    regions += landmark_structures(case)
    return Canvas(grid, enclosing([*around, *(box_with_margin(grid, region.box, 4) for region in regions)]))


class _Builder:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._canvas = canvas = _canvas(case)
        self._cropping = Cropping(case, canvas)
        self._margins = expansions(case, canvas, self._cropping)
        self._covers = covers(case, canvas)
        self._halves = canvas.halves(case.midline)
        self._steps: list[Step] = []
        self._masks: dict[Dose, np.ndarray] = {}

    def targets(self) -> Targets:
        for dose in DOSES:
            if dose != "small" or any(node.is_small for node in self._case.disease.nodes):
                self._masks[dose] = self._volume(dose)
                self._explain(dose)
        canvas, masks = self._canvas, self._masks
        origins = {dose: self._origin(dose) for dose in masks}
        required = required_of(self._covers, masks, self._case, canvas)
        ctvs = outlined_targets(masks, self._margins, canvas, origins)
        return Targets(
            self._case,
            canvas,
            ctvs,
            parts=tuple(part for dose in masks for part in self._parts(dose, origins[dose])),
            steps=tuple(self._steps),
            reductions=tuple(r for m in self._margins for r in reductions_of(m, masks[m.rule.to], canvas, _CUT_OFF)),
            required=required,
            gaps=tuple(dict.fromkeys([*gaps_of(required, ctvs, self._case), *self._cropping.gaps()])),
            promises=tuple(promise_of(margin, canvas) for margin in self._margins),
            kept=tuple(dict.fromkeys((c.name, m.rule.to, why) for m in self._margins for c, why in m.entered)),
        )

    def _any(self, masks: Iterable[np.ndarray | None]) -> np.ndarray:
        union = self._canvas.empty()
        for mask in masks:
            if mask is not None:
                union |= mask
        return union

    def _volume(self, dose: Dose) -> np.ndarray:
        within, tidy, spacing_mm = doses_within(dose), self._case.protocol.tidy, self._canvas.spacing_mm
        margins = [margin for margin in self._margins if margin.rule.to in within]
        inner = self._any([*(margin.kept for margin in margins), *(self._masks.get(each) for each in within)])
        if not any(cover.rule.to == dose for cover in self._covers):
            return inner
        asked = self._any(cover.mask for cover in self._covers if cover.rule.to in within)
        elective = asked | joined(asked | inner, self._halves, tidy, spacing_mm) if tidy else asked
        cut = self._any(cutter.mask for cutter in self._cropping.of(dose))
        volume = inner | (elective & ~cut)
        if tidy:
            # A foramen is no larger than a speck.
            required = self._any(c.mask for c in self._covers if c.rule.to in within and isinstance(c.rule, Region))
            dropped = specks(volume, inner | required, tidy, spacing_mm)
            volume &= ~dropped
            self._note(tidy, dose, "gaps and holes", volume & ~asked & ~inner)
            self._note(tidy, dose, "specks", dropped & asked, removes=True)
        return volume

    def _explain(self, dose: Dose) -> None:
        volume = self._masks[dose]
        lost: dict[Cutter | None, np.ndarray] = {}
        for margin in (margin for margin in self._margins if margin.rule.to == dose):
            unknown = margin.answer is Answer.UNKNOWN
            self._note(margin.rule, dose, margin.rule.around, margin.kept, on_unknown=unknown)
            for cutter, mask in margin.cuts:
                lost[cutter] = mask | lost[cutter] if cutter in lost else mask
        own = [cover for cover in self._covers if cover.rule.to == dose and cover.mask is not None]
        for cover in own:
            region, unknown = cover.mask & volume, cover.answer is Answer.UNKNOWN
            self._note(cover.rule, dose, cover.name, region, on_estimate=cover.on_estimate, on_unknown=unknown)
        missing = ~volume
        uncovered = self._any(cover.mask for cover in own) & missing
        for cutter in self._cropping.of(dose):
            region = uncovered & cutter.mask
            if cutter in lost:
                region |= lost[cutter] & missing
            self._note(cutter.rule, dose, cutter.name, region, removes=True, on_estimate=cutter.is_estimate)

    def _note(self, rule: Rule, dose: Dose, subject: str, mask: np.ndarray, removes: bool = False, **how: bool) -> None:
        if mask.any():
            self._steps.append(Step(rule, dose, subject, removes, self._canvas.structure(subject, mask), **how))

    def _origin(self, dose: Dose) -> Origin:
        rests = any(step.on_estimate for step in self._steps if step.dose in doses_within(dose))
        return Origin.ESTIMATED if rests else Origin.PREDICTED

    def _parts(self, dose: Dose, origin: Origin) -> list[Structure]:
        """What bridges add goes to the nodal part, so the two make up the whole."""
        if dose == "small":
            return []
        within, volume = doses_within(dose), self._masks[dose]
        margins = [margin for margin in self._margins if margin.rule.to in within]
        own = [cover for cover in self._covers if cover.rule.to in within]
        primary, nodal = (
            volume
            & self._any(
                [
                    *(m.kept for m in margins if m.rule.around == around),
                    *(c.mask for c in own if c.is_nodal == is_nodal),
                ]
            )
            for around, is_nodal in (("primary", False), ("nodes", True))
        )
        parts = {"CTVp": primary, "CTVn": nodal | (volume & ~primary)}
        names = {start: CTV_NAMES[dose].replace("CTV", start) for start in parts}
        return [
            self._canvas.structure(names[start], mask, origin=origin) for start, mask in parts.items() if mask.any()
        ]
