"""Dividing one contour into the structures that the target rules need."""

from collections.abc import Sequence

import numpy as np

from neckline.anatomy.midline import Midline
from neckline.geometry import Origin, Structure


def floor_mm(structure: Structure) -> float:
    """Just under its lowest voxel centre."""
    return float(structure.points_mm()[:, 2].min()) - 0.01


def divided_at(whole: Structure, names: Sequence[str], floors_mm: Sequence[float], origin: Origin) -> list[Structure]:
    """From the top, each part but the last ending at its floor. A part may be empty."""
    heights = whole.points_mm()[:, 2]
    return _parts(whole, names, np.sum([heights < floor for floor in floors_mm], axis=0), origin)


def left_and_right(whole: Structure, midline: Midline, origin: Origin) -> list[Structure]:
    return _parts(whole, [whole.name] * 2, midline.offset_mm(whole.points_mm()) < 0, origin)


def _parts(whole: Structure, names: Sequence[str], voxel_numbers: np.ndarray, origin: Origin) -> list[Structure]:
    numbers = np.full(whole.mask.shape, -1, np.int8)
    numbers[whole.mask] = voxel_numbers
    return [
        Structure.from_mask(name, whole.grid, numbers == number, whole.box, origin=origin)
        for number, name in enumerate(names)
    ]
