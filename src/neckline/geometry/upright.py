"""Arrays seen with their axes towards superior, posterior and left, whatever way they were stored."""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from neckline.geometry.grid import Grid


@dataclass(frozen=True)
class Upright:
    """The nearest turn and flip of a grid's axes. Nothing is resampled, so a tilt remains."""

    axes: tuple[int, ...]  # the stored axis that runs along z, y and x
    flipped: tuple[int, ...]  # the stored axes that run backwards

    @classmethod
    def of(cls, grid: Grid) -> Self:
        steps = grid.affine[2::-1, :3]
        cosines = steps / np.linalg.norm(steps, axis=0)
        axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(axis for along, axis in enumerate(axes) if cosines[along, axis] < 0))

    def view(self, stored: np.ndarray) -> np.ndarray:
        return np.flip(stored, self.flipped).transpose(self.axes)

    def stored(self, view: np.ndarray) -> np.ndarray:
        return np.flip(view.transpose(np.argsort(self.axes)), self.flipped)

    def spacing_mm(self, grid: Grid) -> np.ndarray:
        return grid.spacing_mm[list(self.axes)]

    def heights_mm(self, grid: Grid) -> np.ndarray:
        """z at the middle of each slice of the view."""
        indices = np.tile((np.array(grid.shape) - 1) / 2, (grid.shape[self.axes[0]], 1))
        indices[:, self.axes[0]] = np.arange(len(indices))
        return np.sort(grid.to_patient(indices)[:, 2])
