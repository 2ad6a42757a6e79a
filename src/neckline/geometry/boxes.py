"""Blocks of voxels within an array."""

from collections.abc import Iterable, Sequence

import numpy as np

from neckline.geometry.grid import Box

EMPTY_BOX: Box = (slice(0, 0),) * 3


def bounding_box(mask: np.ndarray) -> Box:
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    if not filled.size:
        return EMPTY_BOX
    shadow = np.logical_or.reduce(mask[filled[0] : filled[-1] + 1], dtype=bool)
    spans = filled, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def box_start(box: Box) -> np.ndarray:
    return np.array([part.start for part in box])


def shifted(box: Box, by: Sequence[int] | np.ndarray) -> Box:
    return tuple(slice(part.start + int(step), part.stop + int(step)) for part, step in zip(box, by, strict=True))


def grown(box: Box, voxels: Sequence[int] | np.ndarray, shape: Sequence[int]) -> Box:
    """The box with a margin on each axis, kept inside an array of `shape`."""
    return tuple(
        slice(max(part.start - int(margin), 0), min(part.stop + int(margin), size))
        for part, margin, size in zip(box, voxels, shape, strict=True)
    )


def overlap(first: Box, second: Box) -> Box:
    parts = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return parts if min(box_shape(parts)) > 0 else EMPTY_BOX


def enclosing(boxes: Iterable[Box]) -> Box:
    return tuple(slice(min(p.start for p in parts), max(p.stop for p in parts)) for parts in zip(*boxes, strict=True))
