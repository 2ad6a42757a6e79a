"""A CT with its grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from neckline.geometry.grid import Box, Grid

AIR_HU = -1024


@dataclass(frozen=True, eq=False)
class Scan:
    hu: np.ndarray  # int16, in the grid's shape
    grid: Grid

    def __post_init__(self) -> None:
        if self.hu.shape != self.grid.shape:
            raise ValueError(f"Expected voxels of shape {self.grid.shape}, got {self.hu.shape}.")

    def cropped(self, box: Box) -> Scan:
        return Scan(self.hu[box], self.grid.cropped(box))
