"""The planes on which outlines were drawn, which need not be the slices of any scan at hand."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from neckline.geometry.filling import ON_SLICE, Outlines, centres_mm, nearest_slices, slice_numbers
from neckline.geometry.grid import Grid

THICKEST_SLICE_MM = 10.0  # planes farther apart than this are separate pieces, not thick slices
_SAME_PLANE_MM = 0.05


@dataclass(frozen=True, eq=False)
class Planes:
    normal: np.ndarray
    positions_mm: np.ndarray  # along the normal, rising
    outlines: tuple[Outlines, ...]  # those of each plane

    @classmethod
    def of(cls, outlines: Outlines, normal: np.ndarray) -> Self:
        heights = centres_mm(outlines) @ normal
        order = np.argsort(heights, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLANE_MM) + 1) if outlines else []
        positions = np.array([heights[group[len(group) // 2]] for group in groups])
        return cls(normal, positions, tuple([outlines[number] for number in group] for group in groups))

    def lie_on(self, grid: Grid) -> bool:
        """Whether each plane within the grid has a slice to itself."""
        numbers = slice_numbers([outlines[0] for outlines in self.outlines], grid)
        numbers = numbers[np.abs(numbers - (grid.shape[0] - 1) / 2) <= grid.shape[0] / 2]
        nearest = np.rint(numbers)
        return bool((np.abs(numbers - nearest) <= ON_SLICE).all() and (np.diff(nearest) > 0).all())

    def on_slices(self, grid: Grid, spacing_mm: float) -> list[np.ndarray]:
        """Each slice takes a copy of the nearest plane that reaches it. Outlines beyond the grid stay as they are."""
        gaps = np.diff(self.positions_mm, prepend=-np.inf, append=np.inf)
        reaches = np.where(gaps < 1.5 * spacing_mm, gaps, spacing_mm) / 2
        slices = grid.positions_mm + 1e-4  # a slice midway between two planes goes to exactly one of them
        result: list[np.ndarray] = []
        for number, (position, outlines) in enumerate(zip(self.positions_mm, self.outlines, strict=True)):
            reached = (slices >= position - reaches[number]) & (slices < position + reaches[number + 1])
            for target in grid.positions_mm[reached]:
                result += [outline + np.outer(target - outline @ self.normal, self.normal) for outline in outlines]
            if not 0 <= nearest_slices(outlines, grid)[0] < grid.shape[0]:
                result += outlines
        return result


def usual_spacing_mm(stacks: Iterable[Planes]) -> float | None:
    """The median step between neighbouring planes; None if no stack has two."""
    steps = np.sort(np.concatenate([[], *(np.diff(planes.positions_mm) for planes in stacks)]))
    return float(steps[(len(steps) - 1) // 2]) if steps.size else None


def common_normal(outlines: Outlines) -> np.ndarray:
    """The direction in which the outlines, each about its own centre, spread least."""
    offsets = np.concatenate([outline - outline.mean(axis=0) for outline in outlines])
    return np.linalg.eigh(offsets.T @ offsets)[1][:, 0]


def plane_axes(normal: np.ndarray) -> np.ndarray:
    """Two unit vectors across a normal, whichever way it points: y and x for axial planes."""
    across = np.eye(3)[int(abs(normal[0]) > 0.9)]
    across = across - normal * (across @ normal)
    down = np.cross(normal * np.sign(normal[np.abs(normal).argmax()]), across)
    return np.stack([down, across]) / np.linalg.norm(across)
