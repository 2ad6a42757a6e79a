"""How much surface passes between eight neighbouring voxel centres, or four, for each pattern of inside and outside.

Corner number n lies at (slice, row, column) = its three bits, and a pattern has bit n set if that corner is inside.
"""

from functools import cache

import numpy as np

_CORNERS = np.array([[number >> 2, number >> 1 & 1, number & 1] for number in range(8)])
_BITS = (1, 2, 4)


def cell_areas_mm2(slice_step: np.ndarray, row_step: np.ndarray, column_step: np.ndarray) -> np.ndarray:
    """For each of the 256 patterns. The steps need not be at right angles."""
    patterns, normals = _triangles()
    faces = np.cross([row_step, column_step, slice_step], [column_step, slice_step, row_step])
    return np.bincount(patterns, np.linalg.norm(normals @ faces, axis=1), minlength=256)


def cell_lengths_mm(row_step: np.ndarray, column_step: np.ndarray) -> np.ndarray:
    """For each of the 16 patterns of one slice."""
    down, across = np.linalg.norm([row_step, column_step], axis=1)
    rising, falling = np.linalg.norm([row_step - column_step, row_step + column_step], axis=1) / 2
    half = [0, rising, falling, across, falling, down, 2 * falling, rising]
    return np.array([*half, *half[::-1]])


@cache
def _triangles() -> tuple[np.ndarray, np.ndarray]:
    """The pattern and the area vector of every triangle, in a unit cube.

    Each joined group of the rarer corners is cut off through the middles of its edges. The cut is a fan about its
    centre, which unlike the usual tables gives the same area whichever way the array is turned.
    """
    cuts: dict[frozenset[int], np.ndarray] = {}
    patterns, normals = [], []
    for pattern in range(256):
        inside = {corner for corner in range(8) if pattern >> corner & 1}
        for group in _groups(inside if len(inside) <= 4 else set(range(8)) - inside):
            if group not in cuts:
                cuts[group] = _fan(group)
            patterns += [pattern] * len(cuts[group])
            normals.append(cuts[group])
    sides = np.concatenate(normals)
    return np.array(patterns), np.cross(sides[:, 0], sides[:, 1]) / 2


def _groups(corners: set[int]) -> set[frozenset[int]]:
    groups = set()
    for start in corners:
        group = {start}
        for _ in corners:
            group |= {corner ^ bit for corner in group for bit in _BITS} & corners
        groups.add(frozenset(group))
    return groups


def _fan(group: frozenset[int]) -> np.ndarray:
    """Two spokes from the cut's centre for each face of the cube that it crosses."""
    edges = [(corner, corner ^ bit) for corner in group for bit in _BITS if corner ^ bit not in group]
    middles = _CORNERS[np.array(edges)].mean(axis=1)
    spokes = middles - middles.mean(axis=0)
    on_faces = (spokes[middles[:, axis] == side] for axis in range(3) for side in (0, 1))
    return np.array([pair for pair in on_faces if len(pair)])
