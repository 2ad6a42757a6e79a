"""One point per structure, by which training and locating compare the layout of patients."""

import numpy as np

from neckline.anatomy.catalogue import entry
from neckline.geometry import Structure

_TOP_MM = 20


def landmark_mm(structure: Structure) -> np.ndarray:
    """The centre; or of an organ that runs on down the body, the centre of its top, which its length cannot move."""
    points = structure.points_mm()
    if entry(structure.name).runs_on:
        points = points[points[:, 2] >= points[:, 2].max() - _TOP_MM]
    return points.mean(axis=0)
