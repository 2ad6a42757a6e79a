"""What partly drawn contours say about each slice."""

from collections.abc import Collection

import numpy as np

from neckline.anatomy.catalogue import entry


def known_slices(
    names: list[str], drawn: np.ndarray, partial: Collection[str] = (), absent: Collection[str] = ()
) -> np.ndarray:
    """Per structure and slice, from inferior to superior: whether undrawn voxels are really background.

    `drawn` says which slices hold a contour. Unknown are a structure that was not drawn, slices skipped within it,
    those below an organ that runs on, those between an organ and the one that it should join, and those beyond either
    end of a `partial` one. An `absent` one is background throughout.
    """
    begun = np.logical_or.accumulate(drawn, axis=1)
    unfinished = np.logical_or.accumulate(drawn[:, ::-1], axis=1)[:, ::-1]
    below, above = ~begun & unfinished, begun & ~unfinished
    for index, name in enumerate(names):
        facts = entry(name)
        if facts.runs_on:
            below[index] = False
        if facts.joins in names:
            above[index] &= begun[names.index(facts.joins)]
        if name in partial:
            below[index] = above[index] = False
        if name in absent:
            below[index] = True
    return drawn | below | above
