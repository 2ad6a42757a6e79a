"""Resizing arrays as `scipy.ndimage.zoom` does, but as one matrix product per axis, which is many times faster."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

_NEGLIGIBLE = 1e-9  # a cubic spline's tails would reach denormal numbers, which are slow


def spline_weights(size: int, new_size: int, order: int, align_edges: bool = True) -> np.ndarray:
    """A (new_size, size) matrix. Either the outer edges stay in place, or the first and last voxel centres do."""
    weights = np.eye(size)
    if new_size != size:
        impulses = (
            ndimage.zoom(row, new_size / size, None, order, "nearest", grid_mode=align_edges) for row in weights
        )
        weights = np.column_stack(list(impulses))
    return np.where(np.abs(weights) > _NEGLIGIBLE, weights, 0).astype(np.float32)


def weighted(values: np.ndarray, matrices: Mapping[int, np.ndarray]) -> np.ndarray:
    """A 3D array with a matrix applied along each of some axes, as float32."""
    values = np.ascontiguousarray(values, dtype=np.float32)
    for axis, matrix in sorted(matrices.items(), key=lambda item: np.divide(*item[1].shape)):  # shrink first
        if axis == 1:
            values = matrix @ values
        else:
            values = np.tensordot(matrix, values, axes=1) if axis == 0 else np.tensordot(values, matrix.T, axes=1)
    return values


def resized(values: np.ndarray, sizes: Mapping[int, int], order: int, align_edges: bool = True) -> np.ndarray:
    """To a new size along each of some axes."""
    changed = {axis: size for axis, size in sizes.items() if size != values.shape[axis]}
    return weighted(
        values, {axis: spline_weights(values.shape[axis], size, order, align_edges) for axis, size in changed.items()}
    )
