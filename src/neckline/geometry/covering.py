"""A grid for structures that come without their scan."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry.filling import Outlines, are_parallel
from neckline.geometry.grid import Grid
from neckline.geometry.planes import THICKEST_SLICE_MM, Planes, common_normal, plane_axes, usual_spacing_mm

_PIXEL_MM = 1.0
_SAME_SLICE = 0.2  # of the usual spacing
_AXIAL = 1e-4  # coordinates in files are rounded, which tilts a fitted plane about this much


def extension(grid: Grid, points_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the shape of the grid continued until it holds the points."""
    indices = np.rint(grid.to_index(points_mm)).astype(int)
    low = indices.min(axis=0, initial=0)
    return low, np.maximum(indices.max(axis=0, initial=0) + 1, grid.shape) - low


def extended(grid: Grid, low: np.ndarray, shape: np.ndarray) -> Grid:
    if tuple(shape) == grid.shape:
        return grid
    origins = grid.to_patient(low + np.outer(np.arange(shape[0]), [1, 0, 0]))
    return Grid(origins, grid.row_step_mm, grid.column_step_mm, int(shape[1]), int(shape[2]), grid.lone_slice_mm)


def grid_of_planes(sets: Sequence[Sequence[Outlines]]) -> Grid | None:
    """The slices on which sets of structures were drawn, one pixel wide. None if nothing tells their thickness.

    Where sets disagree, the first decides.
    """
    normal = _normal([outlines for structures in sets for outlines in structures])
    axes = plane_axes(normal)
    probe = Grid(np.zeros((1, 3)), axes[0], axes[1], 1, 1, lone_slice_mm=2.0)
    stacks = [[Planes.of(each, normal) for each in structures if are_parallel(each, probe)] for structures in sets]
    usual = next((step for step in map(usual_spacing_mm, stacks) if step and step <= THICKEST_SLICE_MM), None)
    if usual is None:
        return None

    def most_telling(planes: Planes) -> tuple[bool, int]:
        return abs((usual_spacing_mm([planes]) or np.inf) - usual) > _SAME_SLICE * usual, -len(planes.positions_mm)

    ordered = [planes.positions_mm for each in stacks for planes in sorted(each, key=most_telling)]
    positions = _slice_positions(ordered, usual)
    corner = np.round(sets[0][0][0][0] @ axes.T / _PIXEL_MM) * _PIXEL_MM @ axes
    return Grid(corner + np.outer(positions, normal), axes[0] * _PIXEL_MM, axes[1] * _PIXEL_MM, 1, 1, usual)


def _normal(structures: Sequence[Outlines]) -> np.ndarray:
    """That of the structure whose planes most others share."""
    normals = np.array([common_normal(outlines[:: 1 + len(outlines) // 8]) for outlines in structures])
    alike = np.abs(normals @ normals.T) > 0.9999
    best = max(range(len(structures)), key=lambda number: (alike[number].sum(), len(structures[number])))
    normal = common_normal(structures[best])
    normal = np.where(np.abs(normal) < _AXIAL, 0, normal) * np.sign(normal[np.abs(normal).argmax()])
    return normal / np.linalg.norm(normal)


def _slice_positions(stacks: Sequence[np.ndarray], usual: float) -> np.ndarray:
    """The planes of each stack that fits those before it, and even slices where nothing is drawn."""
    positions, steps = stacks[0], _steps(stacks[0])
    for stack in stacks[1:]:
        apart = np.abs(stack[:, None] - positions).min(axis=1)
        own, same = _steps(stack), _SAME_SLICE * usual
        new = apart > same
        crowds = (apart[new] < 0.75 * np.diff(own).min(initial=usual)).any()
        if not (crowds or _splits(stack, steps, same) or _splits(positions, own, same)):
            positions, steps = np.sort(np.concatenate([positions, stack[new]])), np.concatenate([steps, own])
    gaps = np.column_stack([positions[:-1], positions[1:]])
    filling = [_evenly(gap[0], gap[1], steps, usual) for gap in gaps if not _splits(gap.mean(keepdims=True), steps, 0)]
    return np.sort(np.concatenate([positions, *filling]))


def _steps(positions: np.ndarray) -> np.ndarray:
    """The pairs of planes that are neighbouring slices. A gap much wider than those beside it skips some."""
    gaps = np.diff(positions)
    padded = np.pad(np.where(gaps <= THICKEST_SLICE_MM, gaps, 0), 1)
    beside = np.maximum(padded[:-2], padded[2:])
    are_steps = (gaps <= THICKEST_SLICE_MM) & ((gaps < 1.5 * beside) | (beside == 0))
    return np.column_stack([positions[:-1], positions[1:]])[are_steps]


def _splits(positions: np.ndarray, steps: np.ndarray, margin: float) -> bool:
    return bool(((positions[:, None] > steps[:, 0] + margin) & (positions[:, None] < steps[:, 1] - margin)).any())


def _evenly(start: float, stop: float, steps: np.ndarray, usual: float) -> np.ndarray:
    """Slices between two planes, spaced like the nearest known ones."""
    step = np.ptp(steps[np.abs(steps.mean(axis=1) - (start + stop) / 2).argmin()]) if len(steps) else usual
    return np.linspace(start, stop, max(round((stop - start) / step), 1) + 1)[1:-1]
