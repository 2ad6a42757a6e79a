"""Operations on masks. Those "in plane" treat each slice of the first axis on its own."""

import numpy as np
from scipy import ndimage

_IN_PLANE = np.zeros((3, 3, 3), dtype=bool)
_IN_PLANE[1] = ndimage.generate_binary_structure(2, 1)


def pieces(mask: np.ndarray, *, in_plane: bool = False, diagonal: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A label per connected piece, and the number of voxels under each label; label 0 counts as none."""
    labels, count = ndimage.label(mask, _IN_PLANE if in_plane else np.ones((3, 3, 3)) if diagonal else None)
    return labels, np.bincount(labels[mask], minlength=count + 1)


def holes_in_plane(mask: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(np.pad(~mask, ((0, 0), (1, 1), (1, 1)), constant_values=True), _IN_PLANE)
    return ((labels != labels[:, :1, :1])[:, 1:-1, 1:-1]) & ~mask


def dilated_in_plane(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    """Grown by an octagon: a cross and a square in turn. Many times quicker than `ndimage.binary_dilation`."""
    for step in range(steps):
        grown = mask.copy()
        grown[:, 1:] |= mask[:, :-1]
        grown[:, :-1] |= mask[:, 1:]
        source = grown.copy() if step % 2 else mask
        grown[:, :, 1:] |= source[:, :, :-1]
        grown[:, :, :-1] |= source[:, :, 1:]
        mask = grown
    return mask


def eroded_in_plane(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    """The edge of the array does not erode: a patient continues beyond the field of view."""
    return ~dilated_in_plane(~mask, steps)


def opened_in_plane(mask: np.ndarray, steps: int) -> np.ndarray:
    return dilated_in_plane(eroded_in_plane(mask, steps), steps)
