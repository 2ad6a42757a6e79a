"""Where each voxel lies in the patient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
"""A block of voxels: a slice with explicit start and stop for each of the three array axes."""

SAME_PLACE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """Parallel slices, each at its own position, so uneven spacing and gantry tilt are exact.

    Arrays are indexed (slice, row, column). Points are (x, y, z) in mm: towards left, posterior and superior.
    """

    slice_origins_mm: np.ndarray  # (slices, 3): the centre of each slice's first voxel, in order along the normal
    row_step_mm: np.ndarray  # from one row to the next
    column_step_mm: np.ndarray  # from one column to the next
    rows: int
    columns: int
    lone_slice_mm: float = 1.0  # the thickness, when there is no second slice to tell it

    def __post_init__(self) -> None:
        for name in ("slice_origins_mm", "row_step_mm", "column_step_mm"):
            value = np.array(getattr(self, name), dtype=float)
            if not np.isfinite(value).all():
                raise ValueError("its positions or spacings are not finite numbers")
            value.flags.writeable = False
            object.__setattr__(self, name, value)
        if min(self.shape) < 1 or np.linalg.norm(np.cross(self.column_step_mm, self.row_step_mm)) < 1e-8:
            raise ValueError("its slices have no area")
        if (np.diff(self.positions_mm) <= 1e-6).any():
            raise ValueError("its slices are not in order, or share a position")

    @classmethod
    def from_affine(cls, affine: np.ndarray, shape: Sequence[int]) -> Grid:
        """From a 4x4 matrix that takes (slice, row, column, 1) to (x, y, z, 1)."""
        origins = affine[:3, 3] + np.arange(shape[0])[:, None] * affine[:3, 0]
        return cls(origins, affine[:3, 1], affine[:3, 2], shape[1], shape[2], float(np.linalg.norm(affine[:3, 0])))

    @classmethod
    def axial(cls, shape: Sequence[int], spacing_mm: Sequence[float], origin_mm: ArrayLike = (0, 0, 0)) -> Grid:
        """Array axes run superior, posterior, left. `spacing_mm` is in array order, `origin_mm` is (x, y, z)."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(spacing_mm)[::-1]
        affine[:3, 3] = origin_mm
        return cls.from_affine(affine, shape)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.slice_origins_mm), self.rows, self.columns

    @property
    def whole(self) -> Box:
        return tuple(slice(0, size) for size in self.shape)

    @cached_property
    def normal(self) -> np.ndarray:
        """The unit normal of the slices, pointing from the first to the last."""
        normal = np.cross(self.column_step_mm, self.row_step_mm)
        backwards = (self.slice_origins_mm[-1] - self.slice_origins_mm[0]) @ normal < 0
        return normal / np.linalg.norm(normal) * (-1 if backwards else 1)

    @cached_property
    def positions_mm(self) -> np.ndarray:
        """Each slice's position along the normal, rising."""
        return self.slice_origins_mm @ self.normal

    @cached_property
    def thicknesses_mm(self) -> np.ndarray:
        """A slice reaches halfway to each neighbour; an end slice reaches as far outwards as inwards."""
        return np.gradient(self.positions_mm) if self.shape[0] > 1 else np.array([self.lone_slice_mm])

    @property
    def pixel_area_mm2(self) -> float:
        return float(np.linalg.norm(np.cross(self.column_step_mm, self.row_step_mm)))

    @cached_property
    def spacing_mm(self) -> np.ndarray:
        """Per array axis; the median where slices are uneven."""
        return np.array([np.median(self.thicknesses_mm), *map(np.linalg.norm, (self.row_step_mm, self.column_step_mm))])

    @cached_property
    def affine(self) -> np.ndarray:
        """The matrix of `from_affine`, through the first and last slice. Exact only if `is_regular`."""
        origins, count = self.slice_origins_mm, self.shape[0]
        step = (origins[-1] - origins[0]) / (count - 1) if count > 1 else self.normal * self.lone_slice_mm
        return np.vstack([np.column_stack([step, self.row_step_mm, self.column_step_mm, origins[0]]), [0, 0, 0, 1]])

    @property
    def is_regular(self) -> bool:
        return self.matches(Grid.from_affine(self.affine, self.shape))

    @cached_property
    def is_square_to_patient(self) -> bool:
        """Whether each array axis runs along x, y or z."""
        steps = np.vstack([np.diff(self.slice_origins_mm, axis=0), self.row_step_mm, self.column_step_mm])
        return bool((np.sort(np.abs(steps), axis=1)[:, 1] < 1e-5).all())

    def matches(self, other: Grid, tolerance_mm: float = SAME_PLACE_MM) -> bool:
        """Whether the same index is the same place in both."""
        if self is other or self.shape != other.shape:
            return self is other
        corners = np.stack(np.meshgrid(np.arange(self.shape[0]), [0, self.rows], [0, self.columns]), axis=-1)
        return bool(np.abs(self.to_patient(corners) - other.to_patient(corners)).max() <= tolerance_mm)

    def to_patient(self, indices: ArrayLike) -> np.ndarray:
        """Points (..., 3) for possibly fractional indices (..., 3)."""
        index = np.asarray(indices, dtype=float)
        return self._origins_at(index[..., 0]) + index[..., 1:] @ np.stack([self.row_step_mm, self.column_step_mm])

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        """Fractional indices (..., 3) for points (..., 3). Beyond the scan, the end spacing continues."""
        points = np.asarray(points_mm, dtype=float)
        numbers, origins = self._extended
        slices = np.interp(points @ self.normal, origins @ self.normal, numbers)
        return np.concatenate([slices[..., None], self.in_plane(points - self._origins_at(slices))], axis=-1)

    def in_plane(self, offsets_mm: np.ndarray) -> np.ndarray:
        """(row, column) of offsets from a slice's origin, projected along the normal."""
        return offsets_mm @ self._plane_inverse

    def cropped(self, box: Box) -> Grid:
        origins = self.slice_origins_mm[box[0]] + box[1].start * self.row_step_mm + box[2].start * self.column_step_mm
        rows, columns = (part.stop - part.start for part in box[1:])
        thickness = float(self.thicknesses_mm[box[0].start])
        return Grid(origins, self.row_step_mm, self.column_step_mm, rows, columns, thickness)

    def bounds_mm(self) -> np.ndarray:
        """The lowest and highest (x, y, z) of the voxel centres, as two rows."""
        edges = np.arange(self.shape[0]), [0, self.rows - 1], [0, self.columns - 1]
        corners = self.to_patient(np.stack(np.meshgrid(*edges), axis=-1)).reshape(-1, 3)
        return np.stack([corners.min(axis=0), corners.max(axis=0)])

    def box_around(self, bounds_mm: np.ndarray) -> Box:
        """The smallest box, within the grid, that encloses the block between two corners. It may be empty."""
        corners = self.to_index(np.stack(np.meshgrid(*bounds_mm.T), axis=-1).reshape(-1, 3))
        low = np.clip(np.floor(corners.min(axis=0) + 1e-6), 0, self.shape).astype(int)
        high = np.clip(np.ceil(corners.max(axis=0) - 1e-6) + 1, 0, self.shape).astype(int)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    @cached_property
    def _plane_inverse(self) -> np.ndarray:
        return np.linalg.inv(np.stack([self.row_step_mm, self.column_step_mm, self.normal]))[:, :2]

    @cached_property
    def _extended(self) -> tuple[np.ndarray, np.ndarray]:
        """Slice numbers and origins with one far slice added at each end, so that interpolation extrapolates."""
        far, origins, count = 2.0**16, self.slice_origins_mm, self.shape[0]
        first, last = np.diff(origins, axis=0)[[0, -1]] if count > 1 else [self.affine[:3, 0]] * 2
        numbers = np.concatenate([[-far], np.arange(count), [count - 1 + far]])
        return numbers, np.vstack([origins[0] - far * first, origins, origins[-1] + far * last])

    def _origins_at(self, slices: np.ndarray) -> np.ndarray:
        numbers, origins = self._extended
        return np.stack([np.interp(slices, numbers, origins[:, axis]) for axis in range(3)], axis=-1)
