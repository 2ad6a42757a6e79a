"""Deformable registration of two images with several channels, from coarse to fine.

Each pass minimises a robust squared difference plus the membrane energy of its own change, by Gauss-Newton steps.
Nothing is random and no direction is favoured, so mirrored images give the mirrored result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neckline.geometry import warp_kernels
from neckline.geometry.grid import Grid
from neckline.geometry.resample import axial_grid
from neckline.geometry.warp import Warp, axes_mm, indices_in
from neckline.outcome.threads import in_threads

CHANNELS = warp_kernels.CHANNELS
_SOLVER_STEPS = 12
_DAMPING = 2e-4  # per square millimetre of a voxel's side; holds still what no edge nearby moves


@dataclass(frozen=True, eq=False)
class Channels:
    """An image on an axial grid, shaped (z, y, x, CHANNELS). The first channel is the weight of the others."""

    values: np.ndarray
    grid: Grid

    def at(self, level: int) -> "Channels":
        return self._halved.at(level - 1) if level else self

    @cached_property
    def _halved(self) -> "Channels":
        values, spacing = self.values, self.grid.spacing_mm
        for axis in range(3):
            shape = list(values.shape)
            folded = warp_kernels.halved(values.reshape(int(np.prod(shape[:axis])), shape[axis], -1))
            shape[axis] //= 2
            values = folded.reshape(shape)
        # A voxel that is partly unknown holds a blend with made-up values.
        values[..., 0] **= 4
        origin = self.grid.slice_origins_mm[0] + spacing[::-1] / 2
        return Channels(values, Grid.axial(values.shape[:3], (2 * spacing).tolist(), origin))


@dataclass(frozen=True)
class Pass:
    level: int  # how often the images are halved
    nodes_mm: float
    stiffness: float
    steps: int


def registered(fixed: Channels, moving: Channels, start: Warp, passes: Sequence[Pass]) -> Warp:
    """The warp that takes each point of `fixed` to its like in `moving`."""
    warp = start
    for one in passes:
        nodes = axial_grid(fixed.grid.bounds_mm(), (one.nodes_mm,) * 3)
        warp = _improved(fixed.at(one.level), moving.at(one.level), warp.on(nodes), one)
    return warp


def _improved(fixed: Channels, moving: Channels, start: Warp, one: Pass) -> Warp:
    change, stiffness = np.zeros_like(start.targets_mm), np.float32(one.stiffness / one.nodes_mm**2)
    for _ in range(one.steps):
        terms = _mismatch(fixed, moving, Warp(start.nodes, start.targets_mm + change))
        gradient, curvature = terms[:3], terms[3:]
        curvature[:3] += _DAMPING / np.float32(moving.grid.spacing_mm[0] ** 2)
        gradient += warp_kernels.pulled(change, np.zeros_like(curvature), stiffness)
        change -= _solved(curvature, stiffness, gradient)
    return Warp(start.nodes, start.targets_mm + change)


def _mismatch(fixed: Channels, moving: Channels, warp: Warp) -> np.ndarray:
    """Per node and unit of volume, the gradient and curvature in millimetres. `moving` has cubic voxels."""
    slices, rows, columns = (
        ((own - theirs[0]) / step).astype(np.float32)
        for own, theirs, step in zip(axes_mm(fixed.grid), axes_mm(warp.nodes), warp.nodes.spacing_mm, strict=True)
    )
    shares = np.maximum(1 - np.abs(slices[:, None] - np.arange(warp.nodes.shape[0], dtype=np.float32)), 0)
    nodes = np.moveaxis(indices_in(moving.grid, warp.targets_mm), 0, -1).copy()
    planes = np.zeros((len(slices), *warp.nodes.shape[1:], 9), np.float32)

    def compare(numbers: np.ndarray) -> None:
        for at in numbers:
            plane = sum(shares[at, layer] * nodes[layer] for layer in np.flatnonzero(shares[at]))
            warp_kernels.mismatch(fixed.values[at], moving.values, plane, rows, columns, planes[at])

    in_threads(compare, np.array_split(np.arange(len(slices)), 8 if len(slices) > 40 else 1))
    terms = np.moveaxis(np.tensordot(shares.T, planes, axes=1), -1, 0).copy()
    volume, side = np.prod(fixed.grid.spacing_mm / warp.nodes.spacing_mm), moving.grid.spacing_mm[0]
    terms[:3] *= np.float32(volume / side)
    terms[3:] *= np.float32(volume / side**2)
    return terms


def _solved(curvature: np.ndarray, stiffness: np.float32, force: np.ndarray) -> np.ndarray:
    from scipy.sparse.linalg import LinearOperator, cg

    def pulled(field: np.ndarray) -> np.ndarray:
        return warp_kernels.pulled(field.reshape(force.shape), curvature, stiffness).ravel()

    ease = 1 / (curvature[:3] + 6 * stiffness).ravel()
    system, guess = (LinearOperator((force.size,) * 2, f, dtype=np.float32) for f in (pulled, lambda v: v * ease))
    return cg(system, force.ravel(), rtol=1e-4, maxiter=_SOLVER_STEPS, M=guess)[0].reshape(force.shape)
