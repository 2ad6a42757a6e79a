"""The three sizes, and the folder that holds the inputs of one. The peers' Python reads this too."""

import pickle
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np

from neckline.geometry import Scan

# Shape, spacing in mm and number of structures. Each has ten times the voxels of the one before.
SIZES = {
    "small": ((92, 192, 192), (3, 2, 2), 8),
    "usual": ((130, 512, 512), (3, 1, 1), 30),
    "large": ((3328, 320, 320), (0.5, 1.5, 1.5), 150),
}
PROTOCOL = "five-plus-five"
MARGINS_MM = (5, 10)
RESAMPLED_MM = (2, 2, 2)


@dataclass(frozen=True)
class Inputs:
    """`folder` is a case as `rtstruct.py` takes it, with `ct` and `clinical.dcm`."""

    size: str
    folder: Path

    @property
    def voxels(self) -> int:
        return prod(SIZES[self.size][0])

    @property
    def count(self) -> int:
        return SIZES[self.size][2]

    @cached_property
    def scan(self) -> Scan:
        return Scan(np.load(self.folder / "hu.npy"), self.kept("grid"))

    def kept(self, name: str):
        """As it was made, so that timing one function does not wait for the readers."""
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())
