"""The pictures of the targets' report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from neckline.geometry import Structure, StructureSet
from neckline.geometry.boxes import box_start
from neckline.geometry.distance import distance_mm
from neckline.geometry.structure import Colour
from neckline.report.planes import PLANES, Picture, Plane, around, middle_mm, pictures_of
from neckline.targets.audit import Audit, Uncovered
from neckline.targets.disease import Node
from neckline.targets.protocol import DOSES, Dose
from neckline.targets.results import Reduction, Targets

# A GTV's own colour may be that of a target, so the pictures do not use it.
_COLOURS: dict[str, Colour] = {"gtv": (255, 40, 40), "anatomy": (165, 125, 255), "subject": (255, 255, 255)}
_AXIAL = PLANES[0]
_STRIP_SLICES = 12
_BESIDE_SLICES = 3
_CLOSE_MM = 35  # half the side of a close-up
_WINDOW_HU = (-200, 400)  # wider than for soft tissue, so that the skull base keeps some detail


class Painter:
    def __init__(self, targets: Targets, exported: StructureSet) -> None:
        self._targets, self._case = targets, targets.case
        ctvs = {str(dose): exported[ctv.name].colour for dose, ctv in targets.ctvs.items()}
        self._colours = _COLOURS | {dose: colour for dose, colour in ctvs.items() if colour}
        self._primary_mm = middle_mm(max(self._case.disease.primary, key=lambda each: each.volume_cc))

    @property
    def css_colours(self) -> dict[str, str]:
        return {role: "#" + bytes(colour).hex() for role, colour in self._colours.items()}

    def overview(self) -> list[Picture]:
        ctvs = self._targets.ctvs
        return self._pictures(self._layers(ctvs), _through(self._primary_mm), around(list(ctvs.values()), 12))

    def strip(self) -> list[Picture]:
        """From the top of the outermost target to its bottom."""
        ctvs = self._targets.ctvs
        cuts = self._axial_cuts(np.linspace(0, 1, _STRIP_SLICES))
        return self._pictures(self._layers(ctvs), cuts, around(list(ctvs.values()), 8))

    def node(self, node: Node) -> list[Picture]:
        levels = [self._as("anatomy", self._case.anatomy[name]) for name in node.levels]
        layers = [*levels, *self._layers(self._targets.ctvs), self._as("subject", node.structure)]
        return self._pictures(layers, _through(middle_mm(node.structure)), around([node.structure], 25))

    def reduction(self, reduction: Reduction) -> list[Picture]:
        """Through the lost voxel that lies nearest to the GTV."""
        ctv, anatomy = self._targets.ctvs[reduction.dose], self._case.anatomy
        own = [p for p in self._targets.promises if (p.dose, p.around) == (reduction.dose, reduction.around)]
        # Of equal margins, one that is drawn out lengthwise holds the others.
        asked = min(own, key=lambda p: (abs(p.asked_mm - reduction.asked_mm), -p.region.volume_cc)).region
        if (point_mm := self._narrowest_mm(reduction, asked)) is None:
            return []
        organ = [self._as("anatomy", anatomy[reduction.by])] if reduction.by in anatomy else []
        layers = [*organ, self._as("subject", asked), *self._layers({reduction.dose: ctv})]
        return self._pictures(layers, _through(point_mm), point_mm + np.array([[-_CLOSE_MM], [_CLOSE_MM]]))

    def uncovered(self, audit: Audit, uncovered: Uncovered) -> list[Picture]:
        dose, region = uncovered.held_against, uncovered.region
        layers = [*self._layers({dose: audit.ctvs[dose]}), self._as("subject", region)]
        return self._pictures(layers, _through(middle_mm(region)), around([region], 20))

    def side_by_side(self, audit: Audit) -> list[list[Picture]]:
        """The protocol's targets and the other's, in the same planes."""
        sets = self._targets.ctvs, audit.ctvs
        cuts = _through(self._primary_mm) + self._axial_cuts(np.linspace(0.4, 0.85, _BESIDE_SLICES))
        bounds_mm = around([ctv for ctvs in sets for ctv in ctvs.values()], 10)
        return [self._pictures(self._layers(ctvs), cuts, bounds_mm) for ctvs in sets]

    def _narrowest_mm(self, reduction: Reduction, asked: Structure) -> np.ndarray | None:
        targets, canvas = self._targets, self._targets.canvas
        lost = canvas.mask(asked) & ~canvas.mask(targets.ctvs[reduction.dose])
        lost &= np.isin(canvas.heights_mm.round(2), reduction.slices_mm)[:, None, None]
        # Several crops may bite one margin. What lies beyond a barrier has no step, and is what the others leave.
        crops = [step for step in targets.steps if step.removes and step.dose == reduction.dose]
        if own := [canvas.mask(step.region) for step in crops if step.subject == reduction.by]:
            lost &= np.logical_or.reduce(own)
        elif (rest := lost & ~np.logical_or.reduce([canvas.empty(), *(canvas.mask(s.region) for s in crops)])).any():
            lost = rest
        region = canvas.structure("", lost)
        if region.is_empty:
            return None
        lesions, limit_mm = self._case.lesions(reduction.around) or self._case.gtvs.all, reduction.asked_mm + 1
        near_mm = np.min([distance_mm(lesion, region.box, limit_mm) for lesion in lesions], axis=0)
        index = np.argwhere(region.mask)[near_mm[region.mask].argmin()]
        return region.grid.to_patient(index + box_start(region.box))

    def _axial_cuts(self, shares: np.ndarray) -> list[tuple[Plane, float]]:
        """On slices of the scan, each that share of the way down the outermost target."""
        canvas = self._targets.canvas
        heights_mm = canvas.heights_mm[canvas.mask([*self._targets.ctvs.values()][-1]).any(axis=(1, 2))][::-1]
        numbers = np.unique(np.rint(shares * (len(heights_mm) - 1)).astype(int))
        return [(_AXIAL, float(z)) for z in heights_mm[numbers]]

    def _layers(self, ctvs: Mapping[Dose, Structure]) -> list[Structure]:
        """From the outside in, so that a shared edge has the colour of the higher dose."""
        shown = [self._as(dose, ctvs[dose]) for dose in reversed(DOSES) if dose in ctvs]
        return shown + [self._as("gtv", gtv) for gtv in self._case.gtvs.all]

    def _as(self, role: str, structure: Structure) -> Structure:
        return replace(structure, colour=self._colours.get(role))

    def _pictures(
        self, layers: list[Structure], cuts: Iterable[tuple[Plane, float]], bounds_mm: np.ndarray
    ) -> list[Picture]:
        return pictures_of(self._case.scan, layers, cuts, bounds_mm, _WINDOW_HU)


def _through(point_mm: np.ndarray) -> list[tuple[Plane, float]]:
    return [(plane, float(point_mm[plane.across])) for plane in PLANES]
