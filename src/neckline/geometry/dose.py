"""A dose distribution with its grid."""

from dataclasses import dataclass

import numpy as np

from neckline.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Dose:
    gy: np.ndarray  # float32, in the grid's shape
    grid: Grid

    def __post_init__(self) -> None:
        if self.gy.shape != self.grid.shape:
            raise ValueError(f"Expected a dose of shape {self.grid.shape}, got {self.gy.shape}.")
