"""Where one organ continues into another, as the cord does into the brainstem."""

import numpy as np

from neckline.anatomy.catalogue import entry
from neckline.geometry import Grid

_REACH_SLICES = 6


def meet_on_planes(probabilities: dict[str, np.ndarray], grid: Grid) -> dict[str, tuple[float, float]]:
    """The range of z that is each organ's own.

    A network unsure of which organ a slice belongs to may draw neither, and leave it out of both dose limits. So near
    the junction both get their joint probability, in place, and one plane divides them.
    """
    heights = dict.fromkeys(probabilities, (-np.inf, np.inf))
    for name, lower in probabilities.items():
        above = entry(name).joins
        if above not in probabilities or min(lower.max(), (upper := probabilities[above]).max()) <= 0.5:
            continue
        last = int(np.cumsum((lower - upper).sum(axis=(1, 2))).argmax())
        near = slice(max(last - _REACH_SLICES, 0), last + _REACH_SLICES + 1)
        lower[near] = upper[near] = np.minimum(lower[near] + upper[near], 1)
        plane_mm = float(grid.to_patient([last + 0.5, 0, 0])[2])
        heights[name], heights[above] = (heights[name][0], plane_mm), (plane_mm, heights[above][1])
    return heights
