"""Equipment that is too thick to be cut from the patient by an opening. Arrays are upright."""

import numpy as np
from scipy import ndimage

from neckline.geometry.boxes import grown
from neckline.geometry.morphology import dilated_in_plane, opened_in_plane, pieces

_DENSE_HU = 100
_LUMP_CC = 3


def bare_lumps(hu: np.ndarray, voxel_cc: float) -> np.ndarray:
    """Clamps and blocks: as dense as bone, but with air around them where bone has flesh."""
    labels, sizes = pieces(opened_in_plane(hu > _DENSE_HU, 2))
    lumps = np.zeros(hu.shape, dtype=bool)
    for label, tight in enumerate(ndimage.find_objects(labels), start=1):
        if sizes[label] * voxel_cc >= _LUMP_CC:
            box = grown(tight, (0, 3, 3), hu.shape)
            near = dilated_in_plane(labels[box] == label)
            around = hu[box][dilated_in_plane(near, 2) & ~near]
            if np.count_nonzero(around < -500) > np.count_nonzero((around > -150) & (around < _DENSE_HU)) * 3:
                lumps[box] |= near
    return lumps


def boards(solid: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Solid boards that the patient lies on. They are recognised where they lie free, as under the neck."""
    labels, sizes = pieces(opened_in_plane(solid, 2), in_plane=True)
    bands: dict[tuple[int, int], int] = {}
    for label, (_, rows, columns) in enumerate(ndimage.find_objects(labels), start=1):
        height, width = rows.stop - rows.start, columns.stop - columns.start
        if width * pixel_mm >= 150 and width >= 5 * height and sizes[label] >= 0.9 * width * height:
            bands[rows.start, rows.stop] = bands.get((rows.start, rows.stop), 0) + 1
    found = np.zeros_like(solid)
    for (top, bottom), slices in bands.items():
        if slices >= 3:
            # Only where the same slab shows in that slice: filled from face to face, with air beyond one of them.
            free_face = ~solid[:, max(top - 2, 0)] | ~solid[:, min(bottom + 1, solid.shape[1] - 1)]
            filled = solid[:, top:bottom].all(axis=1)
            present = (filled & free_face).sum(axis=1) * pixel_mm >= 140
            found[present, top:bottom] |= (filled & free_face)[present, None]
    return found
