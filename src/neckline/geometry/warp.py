"""A smooth map from one patient's space to another's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neckline.geometry import warp_kernels
from neckline.geometry.boxes import EMPTY_BOX, bounding_box
from neckline.geometry.grid import Box, Grid
from neckline.geometry.resample import axial_grid


def axes_mm(grid: Grid) -> list[np.ndarray]:
    """The z, y and x of an axial grid's voxel centres."""
    origin = grid.slice_origins_mm[0, ::-1]
    return [
        start + np.arange(size) * step for start, size, step in zip(origin, grid.shape, grid.spacing_mm, strict=True)
    ]


def indices_in(grid: Grid, points_mm: np.ndarray) -> np.ndarray:
    """Where points, shaped (z y x, ...), lie in an axial grid."""
    moved = (points_mm.T - grid.slice_origins_mm[0, ::-1].astype(np.float32)) / grid.spacing_mm.astype(np.float32)
    return np.ascontiguousarray(moved.T, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Warp:
    """Linear between its nodes."""

    nodes: Grid  # axial
    targets_mm: np.ndarray  # (z y x, *nodes.shape): where each node goes

    @classmethod
    def shift(cls, bounds_mm: np.ndarray, by_mm: np.ndarray) -> Self:
        """Within a block; `by_mm` is (x, y, z)."""
        nodes = axial_grid(bounds_mm, (20, 20, 20))
        return cls(nodes, points_mm(nodes) + by_mm[::-1, None, None, None].astype(np.float32))

    def on(self, nodes: Grid) -> "Warp":
        """The same map from other nodes. Beyond the old ones, the displacement stays as it was at their edge."""
        still = Warp(nodes, points_mm(nodes))
        moves = [still.pull(move, self.nodes, nodes) for move in self.targets_mm - points_mm(self.nodes)]
        return Warp(nodes, still.targets_mm + moves)

    def pull(self, values: np.ndarray, source: Grid, grid: Grid) -> np.ndarray:
        """What each voxel of `grid` finds in `values`, whose axial grid is `source` and whose edge continues."""
        out = np.empty(grid.shape, np.float32)
        origins = indices_in(self.nodes, grid.slice_origins_mm[:, ::-1].T).T.copy()
        steps = (np.stack([grid.row_step_mm, grid.column_step_mm])[:, ::-1] / self.nodes.spacing_mm).astype(np.float32)
        warp_kernels.sampled(
            np.ascontiguousarray(values, np.float32), indices_in(source, self.targets_mm), origins, steps, out
        )
        return out

    def target_mm(self, point_mm: ArrayLike) -> np.ndarray:
        """Where a point (x, y, z) goes."""
        return _carried(point_mm, points_mm(self.nodes), self.targets_mm, self.nodes.spacing_mm.max())

    def source_mm(self, point_mm: ArrayLike) -> np.ndarray:
        """Where a point comes from."""
        return _carried(point_mm, self.targets_mm, points_mm(self.nodes), self.nodes.spacing_mm.max())

    def box_reaching(self, bounds_mm: np.ndarray, grid: Grid) -> Box:
        """A box of `grid` that holds all that goes into a block."""
        slack = self.nodes.spacing_mm.max() / 2
        low, high = bounds_mm[:, ::-1, None, None, None].astype(np.float32)
        box = bounding_box(((self.targets_mm > low - slack) & (self.targets_mm < high + slack)).all(axis=0))
        if box == EMPTY_BOX:
            return box
        return grid.box_around(self.nodes.cropped(box).bounds_mm())


def _carried(point_mm: ArrayLike, starts: np.ndarray, ends: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Moved as the nearest nodes are, however far away those lie."""
    point = np.array(point_mm, np.float32)[::-1]
    squares = ((starts - point[:, None, None, None]) ** 2).sum(axis=0) / spacing_mm**2
    near = squares < squares.min() + 4
    moves = ends[:, near] - starts[:, near]
    return (point + np.average(moves, axis=1, weights=np.exp(2 * (squares.min() - squares[near]))))[::-1]


def points_mm(nodes: Grid) -> np.ndarray:
    """Of an axial grid, shaped (z y x, *shape)."""
    return np.stack(np.meshgrid(*axes_mm(nodes), indexing="ij")).astype(np.float32)
