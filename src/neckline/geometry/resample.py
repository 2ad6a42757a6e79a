"""Values of one grid at the voxel centres of another, through patient coordinates."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from neckline.geometry.grid import Grid
from neckline.geometry.upright import Upright

Interpolation = Literal["linear", "lanczos"]

_LANCZOS_LOBES = 3
_ALIGNED_VOXELS = 0.02
_BAND_VOXELS = 48


def resampled(
    values: np.ndarray,
    source: Grid,
    target: Grid,
    outside: float,
    blur_mm: tuple[float, ...] = (0, 0, 0),
    interpolation: Interpolation | Literal["nearest"] = "linear",
) -> np.ndarray:
    """Interpolated, as float32; `outside` more than half a voxel beyond the source.

    `blur_mm`, along z, y and x, widens the interpolation's triangle to that half-width where voxels are finer, so
    that detail and noise are averaged rather than aliased. Lanczos-3 is widened likewise. It rings, so it is for images
    and never for labels; between grids that are turned against each other, a cubic spline stands in for it.
    """
    widths = np.maximum(np.array(blur_mm)[np.argsort(Upright.of(source).axes)] / source.spacing_mm, 1.0)
    aligned = aligned_axes(source, target)
    if aligned is None:
        return _oblique(values, source, target, outside, widths, interpolation)
    order, indices = aligned
    result = _separable(values, indices, widths, interpolation)
    for axis in range(3):
        np.moveaxis(result, axis, 0)[_beyond(indices[axis], source.shape[axis])] = outside
    return result.transpose(order)


def axial_grid(bounds_mm: np.ndarray, spacing_mm: tuple[float, ...], multiple: tuple[int, ...] = (1, 1, 1)) -> Grid:
    """An axial grid centred on a block and covering it, with a shape divisible by `multiple`."""
    spacing = np.array(spacing_mm)
    needed = np.round((bounds_mm[1] - bounds_mm[0])[::-1] / spacing, 3) + 1
    shape = np.ceil(needed / multiple).astype(int) * multiple
    return Grid.axial(shape.tolist(), spacing_mm, bounds_mm.mean(axis=0) - ((shape - 1) / 2 * spacing)[::-1])


def aligned_axes(source: Grid, target: Grid) -> tuple[list[int], list[np.ndarray]] | None:
    """If each source axis varies along one target axis alone: those pairs, and the source indices along each."""
    ours, theirs = Upright.of(source).axes, Upright.of(target).axes
    order = [ours[theirs.index(axis)] for axis in range(3)]
    indices: list[np.ndarray] = [np.empty(0)] * 3
    for axis, source_axis in enumerate(order):
        edges = [np.arange(size) if other == axis else [0, size - 1] for other, size in enumerate(target.shape)]
        found = source.to_index(target.to_patient(np.stack(np.meshgrid(*edges, indexing="ij"), axis=-1)))
        lines = np.moveaxis(found[..., source_axis], axis, 0).reshape(-1, 4)
        if np.ptp(lines, axis=1).max() > _ALIGNED_VOXELS:
            return None
        indices[source_axis] = lines.mean(axis=1)
    return order, indices


def _beyond(indices: np.ndarray, size: int | np.ndarray) -> np.ndarray:
    return np.abs(indices - (size - 1) / 2) > size / 2 + 1e-6


def interpolation_weights(indices: np.ndarray, size: int, width: float, interpolation: str = "linear") -> np.ndarray:
    offsets = np.clip(indices, 0, size - 1)[:, None] - np.arange(size)
    if interpolation == "nearest":
        return np.eye(size, dtype=np.float32)[np.abs(offsets).argmin(axis=1)]
    away = np.abs(offsets) / width
    if interpolation == "lanczos":
        weights = np.sinc(away) * np.sinc(away / _LANCZOS_LOBES) * (away < _LANCZOS_LOBES)
    else:
        weights = np.maximum(1 - away, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class _Band(NamedTuple):
    """A run of target voxels along one axis, and the few source voxels that they depend on."""

    targets: slice
    sources: slice
    weights: np.ndarray


def _bands(indices: np.ndarray, size: int, width: float, interpolation: str) -> list[_Band]:
    """One matrix for a whole axis would be mostly zeros, and its product would grow with the square of the length."""
    indices, reach = np.clip(indices, 0, size - 1), width * _LANCZOS_LOBES
    ends = np.flatnonzero(np.diff((indices - indices.min()) // _BAND_VOXELS)) + 1
    bands = []
    for start, stop in pairwise([0, *ends.tolist(), len(indices)]):
        part = indices[start:stop]
        low, high = max(int(part.min() - reach), 0), min(int(part.max() + reach) + 1, size)
        weights = interpolation_weights(part - low, high - low, width, interpolation)
        first, last = np.flatnonzero(weights.any(axis=0))[[0, -1]].tolist()
        bands.append(_Band(slice(start, stop), slice(low + first, low + last + 1), weights[:, first : last + 1]))
    return bands


def _separable(values: np.ndarray, indices: list[np.ndarray], widths: np.ndarray, interpolation: str) -> np.ndarray:
    """A matrix product along each axis, reading only the part of `values` that counts, a few slices at a time."""
    slices, rows, columns = (_bands(*axis, interpolation) for axis in zip(indices, values.shape, widths, strict=True))
    result = np.empty([len(along) for along in indices], np.float32)
    for band in slices:
        planes = _in_plane(values[band.sources], rows, columns)
        np.matmul(band.weights, planes.reshape(len(planes), -1), out=result.reshape(len(result), -1)[band.targets])
    return result


def _in_plane(values: np.ndarray, rows: list[_Band], columns: list[_Band]) -> np.ndarray:
    result = np.empty((len(values), rows[-1].targets.stop, columns[-1].targets.stop), np.float32)
    for row in rows:
        strip = values[:, row.sources]
        narrowed = np.empty((*strip.shape[:2], result.shape[2]), np.float32)
        lines = narrowed.reshape(-1, result.shape[2])
        for column in columns:
            block = strip[:, :, column.sources].astype(np.float32, order="C")
            np.matmul(block.reshape(len(lines), -1), column.weights.T, out=lines[:, column.targets])
        np.matmul(row.weights, narrowed, out=result[:, row.targets])
    return result


def _oblique(
    values: np.ndarray, source: Grid, target: Grid, outside: float, widths: np.ndarray, interpolation: str
) -> np.ndarray:
    from scipy import ndimage  # slow to import, and most scans are aligned

    if widths.max() > 1:
        values = _separable(values, [np.arange(size) for size in source.shape], widths, interpolation)
    order = {"nearest": 0, "linear": 1, "lanczos": 3}[interpolation]
    if order == 3:
        values = ndimage.spline_filter(values, output=np.float32, mode="nearest")
    result = np.empty(target.shape, dtype=np.float32)
    plane = np.moveaxis(np.indices(target.shape[1:]), 0, -1) @ np.stack([target.row_step_mm, target.column_step_mm])
    for origin, found in zip(target.slice_origins_mm, result, strict=True):
        indices = source.to_index(plane + origin)
        ndimage.map_coordinates(values, np.moveaxis(indices, -1, 0), found, order, "nearest", prefilter=False)
        found[_beyond(indices, np.array(source.shape)).any(axis=-1)] = outside
    return result
