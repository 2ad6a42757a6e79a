"""Margins around the tumour: expanded once from the GTV, cropped, and accounted for."""

from dataclasses import dataclass, field

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.boxes import bounding_box
from neckline.geometry.morphology import pieces
from neckline.targets.canvas import TIE_MM, Canvas
from neckline.targets.case import Answer, Case
from neckline.targets.cropping import Cropping, Cutter
from neckline.targets.protocol import Dose, Margin, Protocol

_AROUND = ("primary", "nodes")
_BEYOND_MM = 8  # distances are kept this far past a margin, for its outline


@dataclass(frozen=True, eq=False)
class Expansion:
    rule: Margin
    answer: Answer
    lesions: tuple[Structure, ...]
    distance_mm: np.ndarray  # from the GTV; lengthwise, from the GTV drawn out
    tumour_mm: np.ndarray  # from the GTV itself
    kept: np.ndarray
    cuts: list[tuple[Cutter | None, np.ndarray]] = field(default_factory=list)  # None: what the others cut off
    entered: list[tuple[Cutter, str]] = field(default_factory=list)

    @property
    def asked(self) -> np.ndarray:
        return self.distance_mm <= self.rule.mm + TIE_MM


def widest_mm(protocol: Protocol) -> float:
    return max(margin.lengthwise_mm or margin.mm for margin in protocol.margins) + _BEYOND_MM


def expansions(case: Case, canvas: Canvas, cropping: Cropping) -> list[Expansion]:
    distances: dict[tuple[Structure, ...], np.ndarray] = {}
    found = []
    high = [rule for rule in case.protocol.margins if rule.to == "high" and case.applies(rule)]
    widest = {around: max(rule.mm for rule in high if rule.around == around) for around in _AROUND}
    widest_high = max(high, key=lambda rule: rule.mm) if widest["primary"] != widest["nodes"] else None
    for rule in case.protocol.margins:
        if (lesions := _lesions(case, rule, widest_high)) and (answer := case.applies(rule)):
            if lesions not in distances:
                distances[lesions] = canvas.distance_mm(lesions, widest_mm(case.protocol))
            drawn_out = _drawn_out(distances[lesions], (rule.lengthwise_mm or rule.mm) - rule.mm, canvas)
            expansion = Expansion(rule, answer, lesions, drawn_out, distances[lesions], drawn_out <= rule.mm + TIE_MM)
            _crop(expansion, rule.to, cropping)
            found.append(expansion)
    return found


def _lesions(case: Case, rule: Margin, widest_high: Margin | None) -> tuple[Structure, ...]:
    """Where only anatomy tells nodes from the primary, all get the widest high-dose margin."""
    both = case.disease.is_split and rule is widest_high
    return tuple(each for around in (_AROUND if both else [rule.around]) for each in case.lesions(around, rule.to))


def _drawn_out(distance_mm: np.ndarray, by_mm: float, canvas: Canvas) -> np.ndarray:
    if not by_mm:
        return distance_mm
    near = np.abs(canvas.heights_mm[:, None] - canvas.heights_mm) < by_mm + canvas.spacing_mm[0] / 2 + TIE_MM
    return np.stack([distance_mm[slices].min(axis=0) for slices in near])


def _crop(expansion: Expansion, dose: Dose, cropping: Cropping) -> None:
    box = bounding_box(expansion.kept)
    kept, tumour_mm = expansion.kept[box], expansion.tumour_mm[box]

    def take(cutter: Cutter | None, lost: np.ndarray) -> None:
        if lost.any():
            whole = np.zeros_like(expansion.kept)
            whole[box] = lost
            expansion.cuts.append((cutter, whole))
            kept[lost] = False

    asked = kept.copy()
    for cutter in cropping.of(dose):
        lost = asked & cutter.mask[box] & (tumour_mm > cutter.rule.floor_mm.get(dose, 0) + TIE_MM)
        if lost.any() and (excuse := cropping.excuse(cutter, dose, expansion.rule.around)):
            expansion.entered.append((cutter, excuse))
        else:
            take(cutter, lost)
    if expansion.cuts:  # a margin does not hop across air or bone
        labels, sizes = pieces(kept, diagonal=True)
        joined = np.bincount(labels[tumour_mm <= 0], minlength=len(sizes)) > 0
        take(None, kept & ~joined[labels])
