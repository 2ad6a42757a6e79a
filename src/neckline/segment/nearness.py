"""Rough distances between structures, from a sample of their voxels. Their cost does not grow with resolution."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from neckline.anatomy.catalogue import entry
from neckline.geometry import Structure
from neckline.geometry.boxes import box_start

_PROBES, _TARGETS = 600, 20_000


class Sampled:
    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        voxels, random = np.flatnonzero(structure.mask), np.random.default_rng(0)
        chosen = random.choice(voxels, min(len(voxels), _TARGETS), replace=False)
        self._indices = np.column_stack(np.unravel_index(chosen, structure.mask.shape)) + box_start(structure.box)
        self.points_mm = structure.grid.to_patient(self._indices[:_PROBES])

    def values(self, image: np.ndarray) -> np.ndarray:
        return image[tuple(self._indices.T)]

    def distances_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """0 inside it."""
        indices = np.round(self.structure.grid.to_index(points_mm)).astype(int) - box_start(self.structure.box)
        inside = ((indices >= 0) & (indices < self.structure.mask.shape)).all(axis=1)
        inside[inside] = self.structure.mask[tuple(indices[inside].T)]
        return np.where(inside, 0, self._tree.query(points_mm)[0])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.structure.grid.to_patient(self._indices))


def median_distance_mm(points_mm: np.ndarray, others: Sequence[Sampled]) -> float:
    return float(np.median(np.min([other.distances_mm(points_mm) for other in others], axis=0)))


def both_ways_mm(moving: Sampled, fixed: Sampled, shift_mm: np.ndarray | float = 0) -> list[np.ndarray]:
    """From the voxels of each to the other. A long organ is compared only as far down as both draw it."""
    points = [moving.points_mm + shift_mm, fixed.points_mm]
    if entry(fixed.structure.name).runs_on:
        floor_mm = max(each[:, 2].min() for each in points)
        points = [down_to(each, floor_mm) for each in points]
    return [fixed.distances_mm(points[0]), moving.distances_mm(points[1] - shift_mm)]


def overlap_within(moving: Sampled, fixed: Sampled, slack_mm: float, shift_mm: np.ndarray | float = 0) -> float:
    """Like Dice, with some slack: the mean share of each that is close to the other."""
    return float(np.mean([np.mean(mm <= slack_mm) for mm in both_ways_mm(moving, fixed, shift_mm)]))


def down_to(points_mm: np.ndarray, floor_mm: float) -> np.ndarray:
    """The highest always stay."""
    return points_mm[points_mm[:, 2] >= min(floor_mm, points_mm[:, 2].max())]
