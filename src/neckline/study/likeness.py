"""What the audit needs to know about two contours, beyond their metrics."""

from collections.abc import Mapping

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.boxes import bounding_box, overlap

_LEAST_VOXELS = 30  # fewer can coincide by chance


def identical_slices(reference: Structure, test: Structure) -> int:
    """A shape counts once however often it recurs, since two people may well stamp a cord with the same round brush."""
    box = overlap(reference.box, test.box)
    own_slices = [
        each.mask[box[0].start - each.box[0].start : box[0].stop - each.box[0].start] for each in (reference, test)
    ]
    shapes = set()
    for both, ours, theirs in zip(reference.mask_in(box) & test.mask_in(box), *own_slices, strict=False):
        if np.count_nonzero(ours) == np.count_nonzero(theirs) == np.count_nonzero(both) >= _LEAST_VOXELS:
            shape = both[bounding_box(both[None])[1:]]
            shapes.add((shape.shape, shape.tobytes()))
    return len(shapes)


def best_fit(test: Structure, references: Mapping[str, Structure]) -> tuple[str, float] | None:
    """The name of the reference that it overlaps best, and their Dice by voxels."""
    size, fits = np.count_nonzero(test.mask), {}
    for name, reference in references.items():
        box = overlap(reference.box, test.box)
        if shared := np.count_nonzero(reference.mask_in(box) & test.mask_in(box)):
            fits[name] = float(2 * shared / (size + np.count_nonzero(reference.mask)))
    return max(fits.items(), key=lambda fit: fit[1], default=None)
