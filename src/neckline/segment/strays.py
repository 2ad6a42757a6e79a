"""Islands that a network draws far from the organ. They would add to its dose, and move the planes that it places."""

import numpy as np

from neckline.anatomy.catalogue import entry
from neckline.geometry import Structure
from neckline.geometry.boxes import box_start
from neckline.geometry.morphology import pieces
from neckline.models.label_names import stated_side
from neckline.segment.nearness import Sampled
from neckline.segment.reference import MIDLINE_MM, Reference

FAR_MM = 20
_MOST_SHARE = 0.25  # more is a fault, which the check has to see


def strays(structure: Structure, reference: Reference) -> np.ndarray:
    """In its box: pieces wholly on the wrong side, or far from both its largest piece and the built-in structure."""
    parts, name = _Pieces(structure), structure.name
    if not len(parts.points_mm):
        return np.zeros_like(structure.mask)
    is_out = np.zeros(len(parts.points_mm), bool)
    if ours := reference.trusted.get(name):
        is_out = parts.are_far() & (Sampled(ours).distances_mm(parts.points_mm) > FAR_MM)
        if entry(name).runs_on:
            is_out &= parts.points_mm[:, 2] >= ours.bounds_mm()[0, 2]
    if reference.midline:
        is_out |= stated_side(name) * reference.midline.offset_mm(parts.points_mm) < -MIDLINE_MM
    found = parts.wholly(is_out)
    return found & (found.sum() <= _MOST_SHARE * structure.mask.sum())


def is_scattered(structure: Structure) -> bool:
    """Whether any piece lies far from the largest."""
    parts = _Pieces(structure)
    return bool(len(parts.points_mm) and parts.wholly(parts.are_far()).any())


class _Pieces:
    """The voxels of all but the largest piece."""

    def __init__(self, structure: Structure) -> None:
        self._structure, (self._numbers, sizes) = structure, pieces(structure.mask, diagonal=True)
        self._lesser = structure.mask & (self._numbers != sizes.argmax())
        self.points_mm = structure.grid.to_patient(np.argwhere(self._lesser) + box_start(structure.box))

    def are_far(self) -> np.ndarray:
        whole = self._structure
        largest = Structure.from_mask(whole.name, whole.grid, whole.mask & ~self._lesser, whole.box)
        return Sampled(largest).distances_mm(self.points_mm) > FAR_MM

    def wholly(self, holds: np.ndarray) -> np.ndarray:
        """The pieces in which it holds for every voxel."""
        return self._lesser & ~np.isin(self._numbers, self._numbers[self._lesser][~holds])
