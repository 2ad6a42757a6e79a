"""Where a written CTV lacks margin, measured afresh from the GTV, the protocol and the anatomy.

This is the second opinion for the guarantees. It shares no distances or masks with the engine, and measures between
voxel centres, so whatever it finds lies within the margin by any way of measuring.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from neckline.anatomy.catalogue import BODY, side, sided
from neckline.geometry import Origin, Structure
from neckline.geometry.boxes import box_start
from neckline.geometry.distance import box_with_margin
from neckline.geometry.grid import Box
from neckline.geometry.morphology import pieces
from neckline.targets.case import Answer, Case
from neckline.targets.lumps import rim_mm, shared_cc
from neckline.targets.protocol import AIR, AIR_BELOW_HU, FULL_DOSES, OUTSIDE, Crop, Dose, Margin

_SLACK_PIXELS = 0.25  # for distances that the engine interpolates on a tilted grid


@dataclass(frozen=True, eq=False)
class Shortfall:
    rule: Margin
    lacking: Structure
    nearest_mm: float  # from the GTV to what is lacking
    is_excused: bool  # by crops that may take it


def shortfalls(case: Case, written: Mapping[Dose, Structure]) -> Iterator[Shortfall]:
    for rule in (rule for rule in case.protocol.margins if case.applies(rule)):
        for lesion in case.lesions(rule.around, rule.to):
            if found := _shortfall(case, rule, lesion, written[rule.to]):
                yield found


def _shortfall(case: Case, rule: Margin, lesion: Structure, ctv: Structure) -> Shortfall | None:
    grid = lesion.grid
    slack_mm = _SLACK_PIXELS * float(grid.spacing_mm[1:].max())
    box, reach_mm = box_with_margin(grid, lesion.box, rule.mm), rule.mm - slack_mm
    tumour, inside = lesion.mask_in(box), ctv.mask_in(box)
    distance_mm = _between_centres_mm(lesion, box, ~inside, reach_mm)
    if not (lacking := ~inside & (distance_mm <= reach_mm)).any():
        return None
    allowed = np.zeros_like(lacking)
    for crop, name in _crops(case, rule, lesion):
        allowed |= _taken(case, crop, name, box, ~tumour) & (distance_mm > crop.floor_mm.get(rule.to, 0) - slack_mm)
    faulty = lacking & ~allowed
    if faulty.any():  # it may still lie beyond a barrier
        labels, _ = pieces((_between_centres_mm(lesion, box, ~allowed, reach_mm) <= reach_mm) | tumour, diagonal=True)
        faulty &= np.isin(labels, np.unique(labels[tumour]))
    region = Structure.from_mask("", grid, lacking, box)
    return Shortfall(rule, region, float(distance_mm[lacking].min()), is_excused=not faulty.any())


def _between_centres_mm(structure: Structure, box: Box, where: np.ndarray, limit_mm: float) -> np.ndarray:
    """Infinite beyond the limit, and where not asked."""
    distance_mm, inside = np.full(where.shape, np.inf), structure.mask_in(box)
    points = structure.grid.to_patient(np.argwhere(where & ~inside) + box_start(box))
    tree = KDTree(rim_mm(structure))
    distance_mm[where & ~inside] = tree.query(points, distance_upper_bound=max(limit_mm, 0) + 1e-6)[0]
    distance_mm[where & inside] = 0
    return distance_mm


def _crops(case: Case, rule: Margin, lesion: Structure) -> Iterator[tuple[Crop, str]]:
    """Those that may take from this margin."""
    for crop in (crop for crop in case.protocol.crops if rule.to in crop.doses):
        for name in _sided(crop.remove):
            structure = case.anatomy.get(BODY if name == OUTSIDE else name)
            if case.applies(crop, side(name)) is not Answer.YES or (name != AIR and structure is None):
                continue
            if structure and structure.origin is Origin.ESTIMATED and rule.to in FULL_DOSES:
                continue
            is_barrier = structure and name != OUTSIDE and not crop.critical
            if not (structure and is_barrier and (shared_cc(lesion, structure) or case.invasion(name, rule.around))):
                yield crop, name


def _sided(names: Sequence[str]) -> list[str]:
    return [each for name in names for each in sided(name)]


def _taken(case: Case, crop: Crop, name: str, box: Box, where: np.ndarray) -> np.ndarray:
    if name == AIR:
        return case.scan.hu[box] < AIR_BELOW_HU
    if name == OUTSIDE:
        return ~case.anatomy[BODY].mask_in(box)
    structure = case.anatomy[name]
    if not crop.gap_mm:
        return structure.mask_in(box)
    grid = structure.grid  # an outline may reach up to the next voxel centre, and the gap counts from there
    reach_mm = crop.gap_mm + float(np.linalg.norm([grid.thicknesses_mm.max() / 2, *grid.spacing_mm[1:]]))
    return _between_centres_mm(structure, box, where, reach_mm) <= reach_mm
