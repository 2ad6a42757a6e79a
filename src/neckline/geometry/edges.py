"""Where a structure meets the end of its scan."""

import numpy as np

from neckline.geometry.structure import Structure
from neckline.geometry.upright import Upright

EDGE_NAMES = (("lower", "upper"), ("front", "back"), ("right", "left"))
_SLACK_MM = (0, 3, 3)  # a network takes the side of the image for skin, and stops just short of it


def cut_edges(structure: Structure) -> list[str]:
    """The edges of the scan that the structure touches, in the patient's directions."""
    upright, edges = Upright.of(structure.grid), []
    for axis, names, slack_mm in zip(upright.axes, EDGE_NAMES, _SLACK_MM, strict=True):
        spare = np.array([structure.box[axis].start, structure.grid.shape[axis] - structure.box[axis].stop])
        touches = spare * structure.grid.spacing_mm[axis] <= slack_mm
        ordered = touches[::-1] if axis in upright.flipped else touches
        edges += [name for name, touching in zip(names, ordered, strict=True) if touching]
    return edges
