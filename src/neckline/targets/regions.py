"""Parts of structures, and outlines through their landmarks. Masks are upright."""

from collections.abc import Mapping

import numpy as np
import shapely

from neckline.anatomy.catalogue import side, sided
from neckline.geometry.boxes import bounding_box
from neckline.geometry.plane_shapes import chaikin, polygon_mask
from neckline.targets.protocol import Landmark, Outline, Region

_EPSILON = 1e-6


def part_of(mask: np.ndarray, rule: Region, spacing_mm: np.ndarray, heights_mm: np.ndarray) -> np.ndarray:
    """A voxel that the part reaches into belongs to it."""
    if rule.part == "whole" or not mask.any():
        return mask
    if rule.part == "lower half":
        centre_mm = np.average(heights_mm, weights=np.count_nonzero(mask, axis=(1, 2)) * np.gradient(heights_mm))
        return mask & (heights_mm - spacing_mm[0] / 2 < centre_mm - _EPSILON)[:, None, None]
    # Slice by slice, since the clivus and the sinuses' back walls slope.
    rows = np.asarray(mask.any(axis=2))[:, :: 1 if rule.part == "front" else -1]
    first, beyond = rows.argmax(axis=1), rows.shape[1] - rows[:, ::-1].argmax(axis=1)
    depth = np.maximum(rule.share * (beyond - first), rule.depth_mm / spacing_mm[1])
    kept = np.arange(rows.shape[1]) < (first + depth - _EPSILON)[:, None]
    return mask & kept[:, :: 1 if rule.part == "front" else -1, None]


def outlined(rule: Outline, masks: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """On each slice, the smoothed polygon around the landmarks of whichever structures are there."""
    boxes = {name: _slice_boxes(mask) for name, mask in masks.items()}
    result, rows, columns = np.zeros(shape, bool), np.arange(shape[1]), np.arange(shape[2])
    top = max((number for name in sided(rule.up_to or "") for number in boxes.get(name, ())), default=shape[0])
    for number in {number for found in boxes.values() for number in found if number <= top}:
        here = {name: found[number] for name, found in boxes.items() if number in found}
        points = [point for landmark in rule.landmarks for point in _points(landmark, here)]
        hull = shapely.convex_hull(shapely.multipoints(points)) if len(points) > 2 else None
        if isinstance(hull, shapely.Polygon):
            result[number] = polygon_mask(chaikin(np.array(hull.exterior.coords)[:-1], rule.rounds), rows, columns)
    return result


def _slice_boxes(mask: np.ndarray) -> dict[int, tuple[float, float, float, float]]:
    """Right, left, front and back edge, in voxels."""
    box = bounding_box(mask)
    found = {}
    for number, plane in enumerate(mask[box], start=box[0].start):
        rows, columns = (np.flatnonzero(plane.any(axis=1 - axis)) + box[1 + axis].start for axis in (0, 1))
        if rows.size:
            found[number] = columns[0] - 0.5, columns[-1] + 0.5, rows[0] - 0.5, rows[-1] + 0.5
    return found


def _points(landmark: Landmark, boxes: Mapping[str, tuple[float, float, float, float]]) -> list[tuple[float, float]]:
    if landmark.beside and not boxes.keys() & set(sided(landmark.beside)):
        return []
    points = []
    for name in boxes.keys() & set(sided(landmark.of)):
        right, left, front, back = boxes[name]
        for sign in [side(name)] if side(name) else [1, -1]:
            outer = left if sign > 0 else right
            inner = right + left - outer if side(name) else (right + left) / 2
            points.append((inner + landmark.outwards * (outer - inner), front + landmark.backwards * (back - front)))
    return points
