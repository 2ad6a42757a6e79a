"""The clean-up that a listing asks for, on an upright label map."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from neckline.geometry.boxes import bounding_box
from neckline.geometry.morphology import pieces
from neckline.models.listing import CleanUp


def clean(labels: np.ndarray, rules: CleanUp, ids: Mapping[str, int]) -> None:
    """In place. The first axis runs upwards."""
    for name in rules.largest_piece:
        if (mask := labels == ids[name]).any():
            box = bounding_box(mask)
            numbers, sizes = pieces(mask[box])
            labels[box][mask[box] & (numbers != sizes.argmax())] = 0
    for groups in rules.one_per_slice:
        first, second = ([ids[name] for name in group] for group in groups)
        for plane in labels:
            _settle(plane, np.isin(plane, first), np.isin(plane, second))
    if rules.least_slice_voxels or rules.least_bottom_share:
        _clear_slivers(labels, rules)


def _settle(plane: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    """Each voxel of the smaller group takes the nearest label of the larger."""
    if first.any() and second.any():
        winner, loser = (first, second) if first.sum() >= second.sum() else (second, first)
        nearest = ndimage.distance_transform_edt(~winner, return_distances=False, return_indices=True)
        plane[loser] = plane[tuple(nearest[:, loser])]


def _clear_slivers(labels: np.ndarray, rules: CleanUp) -> None:
    areas = np.array([0, *map(np.count_nonzero, labels), 0])
    for number in range(1, len(areas) - 1):
        is_stub = not areas[number - 1] and areas[number] <= rules.least_bottom_share * areas[number + 1]
        if is_stub or areas[number] <= rules.least_slice_voxels:
            labels[number - 1] = areas[number] = 0
