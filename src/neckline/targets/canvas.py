"""The block of the scan in which targets are worked out, as upright masks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from neckline.anatomy.midline import Midline
from neckline.geometry import Grid, Structure
from neckline.geometry.boxes import EMPTY_BOX, box_shape, box_start, overlap, shifted
from neckline.geometry.distance import box_with_margin, distance_mm
from neckline.geometry.grid import Box
from neckline.geometry.upright import Upright

TIE_MM = 1e-3  # a slice exactly at a margin is inside it


class Canvas:
    """Its arrays run superior, posterior, left."""

    def __init__(self, grid: Grid, box: Box) -> None:
        self.grid, self.box, self._upright = grid, box, Upright.of(grid)
        self.spacing_mm = self._upright.spacing_mm(grid)
        self.shape = tuple(box_shape(box)[axis] for axis in self._upright.axes)

    @cached_property
    def heights_mm(self) -> np.ndarray:
        return self._upright.heights_mm(self.grid.cropped(self.box))

    def empty(self) -> np.ndarray:
        return np.zeros(self.shape, bool)

    def of_scan(self, values: np.ndarray) -> np.ndarray:
        return self.upright(values[self.box])

    def upright(self, stored: np.ndarray) -> np.ndarray:
        return self._upright.view(stored)

    def mask(self, structure: Structure) -> np.ndarray:
        return self._upright.view(structure.mask_in(self.box))

    def touches(self, structure: Structure) -> bool:
        return overlap(structure.box, self.box) != EMPTY_BOX

    def distance_mm(self, structures: Sequence[Structure], limit_mm: float) -> np.ndarray:
        """From the nearest of their surfaces, up to the limit."""
        nearest = np.full(box_shape(self.box), limit_mm, np.float32)
        for structure in structures:
            if (near := overlap(box_with_margin(self.grid, structure.box, limit_mm), self.box)) != EMPTY_BOX:
                part = nearest[shifted(near, -box_start(self.box))]
                np.minimum(part, distance_mm(structure, near, limit_mm), out=part)
        return self._upright.view(nearest)

    def structure(self, name: str, mask: np.ndarray, **details: Any) -> Structure:
        return Structure.from_mask(name, self.grid, self.stored(mask), self.box, **details)

    def stored(self, values: np.ndarray) -> np.ndarray:
        return self._upright.stored(values)

    def halves(self, midline: Midline) -> tuple[np.ndarray, np.ndarray]:
        """Left and right. Each row's ends tell where it crosses the midline, and a voxel on that is in both."""
        indices = np.stack([self._upright.view(axis)[..., [0, -1]] for axis in self._indices()], axis=-1)
        first_mm, last_mm = np.moveaxis(midline.offset_mm(self.grid.to_patient(indices + box_start(self.box))), -1, 0)
        crossing = (first_mm / (first_mm - last_mm) * (self.shape[2] - 1)).round(3)[..., None].astype(np.float32)
        columns = np.arange(self.shape[2], dtype=np.float32)
        return columns >= crossing, columns <= crossing

    def _indices(self) -> list[np.ndarray]:
        return list(np.broadcast_arrays(*np.indices(box_shape(self.box), sparse=True)))
