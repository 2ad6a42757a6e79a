"""Where each frame of a DICOM image lies, for single-frame and multi-frame files alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom import Dataset

from neckline.geometry import Grid
from neckline.io.files import File
from neckline.io.guards import MAX_COORDINATE_MM

_SAME_STEP = 2e-4  # relative: a tenth of a voxel across 512


@dataclass(frozen=True, eq=False)
class Frame:
    file: File
    header: Dataset
    index: int  # within its file

    @property
    def is_one_of_many(self) -> bool:
        return "PerFrameFunctionalGroupsSequence" in self.header

    def group(self, keyword: str) -> Dataset:
        """This frame's functional group, or the shared one; a classic image holds the same attributes itself."""
        if self.is_one_of_many:
            own = self.header.PerFrameFunctionalGroupsSequence[self.index]
            for groups in (own, *self.header.get("SharedFunctionalGroupsSequence", [])):
                if groups.get(keyword):
                    return groups[keyword][0]
        return self.header

    @cached_property
    def origin_mm(self) -> np.ndarray:
        return _numbers(self.group("PlanePositionSequence").ImagePositionPatient, 3)

    @cached_property
    def steps_mm(self) -> np.ndarray:
        """From one row to the next, and from one column to the next."""
        cosines = _numbers(self.group("PlaneOrientationSequence").ImageOrientationPatient, 6).reshape(2, 3)
        spacing = _numbers(self.group("PixelMeasuresSequence").PixelSpacing, 2)
        if np.abs(cosines @ cosines.T - np.eye(2)).max() > 0.01 or spacing.min() <= 0:
            raise ValueError("The orientation or the pixel spacing is impossible.")
        # The cosines begin with the direction along a row, but the spacing with the distance between rows.
        return cosines[::-1] * spacing[:, None]

    @cached_property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.steps_mm[1], self.steps_mm[0])
        return normal / np.linalg.norm(normal)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.header.Rows), int(self.header.Columns)

    def stacks_with(self, other: Frame) -> bool:
        difference = np.abs(self.steps_mm - other.steps_mm).max()
        return self.shape == other.shape and difference <= _SAME_STEP * np.abs(self.steps_mm).max()

    def grid(self, origins_mm: Sequence[np.ndarray] | np.ndarray, lone_slice_mm: float = 1.0) -> Grid:
        """Slices like this one, at the given places."""
        return Grid(np.array(origins_mm), self.steps_mm[0], self.steps_mm[1], *self.shape, lone_slice_mm)


def frames_of(file: File, header: Dataset) -> list[Frame]:
    """Raises if any frame's place is missing or impossible."""
    count = int(header.get("NumberOfFrames") or 1)
    if count != len(header.get("PerFrameFunctionalGroupsSequence", [None])):
        raise ValueError("Not every frame has a position.")
    frames = [Frame(file, header, index) for index in range(count)]
    for frame in frames:
        frame.grid([frame.origin_mm])  # reads and checks all of its geometry
    return frames


def by_position(frames: Sequence[Frame], same_mm: float = 0.01) -> list[list[Frame]]:
    """The frames at each position, in order along their normal."""
    heights = np.array([frame.origin_mm for frame in frames]) @ frames[0].normal
    order = np.argsort(heights, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > same_mm) + 1)
    return [[frames[number] for number in group] for group in groups]


def _numbers(values: Sequence[float], count: int) -> np.ndarray:
    numbers = np.array([float(value) for value in values]).reshape(count)
    if not (np.abs(numbers) < MAX_COORDINATE_MM).all():
        raise ValueError("A position or spacing is not a usable number.")
    return numbers
