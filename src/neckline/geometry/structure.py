"""A named region of a grid, stored in its bounding box."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from neckline.geometry.boxes import EMPTY_BOX, bounding_box, box_shape, box_start, enclosing, overlap, shifted
from neckline.geometry.grid import Box, Grid

Colour = tuple[int, int, int]


class Origin(StrEnum):
    DRAWN = "drawn"
    PREDICTED = "predicted"  # by a model trained on people's contours, or measured from the image as the skin is
    ESTIMATED = "estimated"  # from an atlas, a rule or model-labelled data


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    grid: Grid
    box: Box  # tight around the mask
    mask: np.ndarray  # bool, in the box's shape
    outlines: tuple[np.ndarray, ...] | None = None  # closed planar (n, 3) points in mm, whose fill is the mask
    origin: Origin = Origin.DRAWN
    colour: Colour | None = None
    kind: str | None = None  # DICOM's RT ROI Interpreted Type

    @classmethod
    def from_mask(cls, name: str, grid: Grid, mask: np.ndarray, box: Box | None = None, **details: Any) -> Structure:
        """From a mask of the whole grid, or of `box` within it."""
        box = box or grid.whole
        if mask.shape != box_shape(box):
            raise ValueError(f"Expected a mask of shape {box_shape(box)}, got {mask.shape}.")
        tight = bounding_box(mask)
        inside = mask[tight].astype(bool, order="C")
        inside.flags.writeable = False
        return cls(name, grid, shifted(tight, box_start(box)) if inside.size else tight, inside, **details)

    @classmethod
    def empty(cls, name: str, grid: Grid) -> Structure:
        return cls(name, grid, EMPTY_BOX, np.zeros((0, 0, 0), dtype=bool))

    @classmethod
    def union(cls, name: str, parts: Sequence[Structure]) -> Structure:
        """Of one or more on one grid, by voxels: outlines that overlap would cancel each other."""
        box = enclosing(part.box for part in parts)
        return cls.from_mask(name, parts[0].grid, np.logical_or.reduce([part.mask_in(box) for part in parts]), box)

    @property
    def is_empty(self) -> bool:
        return self.mask.size == 0

    @property
    def volume_cc(self) -> float:
        """Voxels times their volume, so each end has a cap of half a slice."""
        voxels = np.array([np.count_nonzero(plane) for plane in self.mask])
        return float(voxels @ self.grid.thicknesses_mm[self.box[0]]) * self.grid.pixel_area_mm2 / 1000

    @property
    def centre_mm(self) -> np.ndarray:
        indices = np.argwhere(self.mask) + box_start(self.box)
        return np.average(self.grid.to_patient(indices), axis=0, weights=self.grid.thicknesses_mm[indices[:, 0]])

    def points_mm(self) -> np.ndarray:
        """The centres of its voxels."""
        return self.grid.to_patient(np.argwhere(self.mask) + box_start(self.box))

    def bounds_mm(self) -> np.ndarray:
        return self.grid.cropped(self.box).bounds_mm()

    def mask_in(self, box: Box) -> np.ndarray:
        """The mask as it appears in any box of the grid; `grid.whole` gives it at full size."""
        result = np.zeros(box_shape(box), dtype=bool)
        shared = overlap(box, self.box)
        if min(box_shape(shared)):
            result[shifted(shared, -box_start(box))] = self.mask[shifted(shared, -box_start(self.box))]
        return result


@dataclass(frozen=True, eq=False)
class StructureSet:
    """Structures on one grid, in order. They may overlap, be empty or, as in DICOM, share a name."""

    grid: Grid
    structures: tuple[Structure, ...]

    @property
    def names(self) -> list[str]:
        return [structure.name for structure in self]

    def __iter__(self) -> Iterator[Structure]:
        return iter(self.structures)

    def __len__(self) -> int:
        return len(self.structures)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Structure:
        found = [structure for structure in self if structure.name == name]
        if len(found) != 1:
            raise KeyError(f"Expected one structure named {name!r}, found {len(found)}.")
        return found[0]
