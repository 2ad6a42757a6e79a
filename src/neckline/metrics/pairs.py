"""Two structures made ready for measuring: by their outlines if both have them, or else by their voxels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neckline.geometry import Grid, Structure
from neckline.geometry.boxes import enclosing, grown
from neckline.geometry.regrid import moved, slices_across_body
from neckline.geometry.slabs import Edges, Slabs, pixel_grid
from neckline.geometry.surfaces import Surface, slice_edges

_PIECE_MM = 0.1
# Whole millimetres would often lie exactly between two voxels, where the order of the array would decide.
_LATTICE_SHIFT_MM = 0.0137


@dataclass(frozen=True, eq=False)
class VoxelPair:
    grid: Grid
    reference: np.ndarray
    test: np.ndarray
    basis = "voxels"

    @classmethod
    def of(cls, reference: Structure, test: Structure) -> Self:
        """In the box around both."""
        boxes = [structure.box for structure in (reference, test) if not structure.is_empty] or [(slice(0, 1),) * 3]
        # With the slice beyond each end, or the end slices of an uneven scan would change their thickness.
        box = grown(enclosing(boxes), (1, 0, 0), reference.grid.shape)
        return cls(reference.grid.cropped(box), reference.mask_in(box), test.mask_in(box))

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        """Of the reference, the test and their overlap, on each slice."""
        masks = self.reference, self.test, self.reference & self.test
        return np.array([[np.count_nonzero(plane) for plane in mask] for mask in masks]) * self.grid.pixel_area_mm2

    def heights_mm(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """z and the slice of enough points of the reference (0) or the test (1) to find its ends."""
        if abs(self.grid.normal[2]) > 1 - 1e-12:
            slices = np.flatnonzero(self.areas_mm2[side])
            return self.grid.slice_origins_mm[slices, 2], slices
        indices = np.argwhere((self.reference, self.test)[side])
        return self.grid.to_patient(indices)[:, 2], indices[:, 0]

    def only(self, slices: np.ndarray) -> Self:
        return type(self)(self.grid, self.reference & slices[:, None, None], self.test & slices[:, None, None])

    def voxels(self) -> Self:
        return self

    def edges(self, *, fine: bool) -> tuple[Surface, Surface]:
        return slice_edges(self.reference, self.grid), slice_edges(self.test, self.grid)

    def on_lattice(self) -> "VoxelPair":
        low, high = np.round(self.grid.bounds_mm() + np.array([[-1], [1]]) * (self.grid.spacing_mm.max() + 1))
        lattice = Grid.axial((high - low + 1)[::-1].astype(int).tolist(), (1, 1, 1), low + _LATTICE_SHIFT_MM)
        masks = self.reference, self.test
        return VoxelPair.of(*(moved(Structure.from_mask("", self.grid, mask), lattice) for mask in masks))


@dataclass(frozen=True, eq=False)
class OutlinePair:
    reference: Slabs
    test: Slabs
    basis = "outlines"

    @property
    def grid(self) -> Grid:
        return self.reference.grid

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        return np.array([self.reference.areas_mm2, self.test.areas_mm2, self.reference.shared_areas_mm2(self.test)])

    def heights_mm(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        slabs = (self.reference, self.test)[side]
        return slabs.points_mm[:, 2], slabs.rings[2]

    def only(self, slices: np.ndarray) -> Self:
        return type(self)(self.reference.only(slices), self.test.only(slices))

    def voxels(self, pixel_mm: float | None = None) -> VoxelPair:
        grid = pixel_grid([self.reference, self.test], pixel_mm or self._pixel_mm)
        return VoxelPair.of(self.reference.filled(grid), self.test.filled(grid))

    def edges(self, *, fine: bool) -> tuple[Edges, Edges]:
        step_mm = _PIECE_MM if fine else self._pixel_mm
        return self.reference.edges(step_mm), self.test.edges(step_mm)

    def on_lattice(self) -> VoxelPair:
        return self.voxels(1.0).on_lattice()

    @property
    def _pixel_mm(self) -> float:
        return max(self.reference.pixel_mm, self.test.pixel_mm)


Pair = VoxelPair | OutlinePair


def paired(reference: Structure, test: Structure) -> Pair:
    if not reference.grid.matches(test.grid):
        raise ValueError("Expected two structures on one grid.")
    if all(structure.outlines or structure.is_empty for structure in (reference, test)):
        first, second = Slabs.of(reference), Slabs.of(test)
        # Beside an empty structure, the other is still measured by its outlines.
        if first and test.is_empty and not second:
            second = first.only(np.zeros(1, dtype=bool))
        if second and reference.is_empty and not first:
            first = second.only(np.zeros(1, dtype=bool))
        if first and second and first.grid.matches(second.grid) and (first.areas_mm2 + second.areas_mm2).any():
            return OutlinePair(first, second)
    grid = slices_across_body(reference.grid)
    return VoxelPair.of(moved(reference, grid), moved(test, grid))
