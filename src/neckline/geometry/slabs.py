"""A structure as it was drawn: a region on each slice, as thick as the slice. No pixels are involved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from neckline.geometry.filling import are_parallel, nearest_slices, structure_from_outlines
from neckline.geometry.grid import Grid
from neckline.geometry.planes import plane_axes
from neckline.geometry.polygons import enclosed_region
from neckline.geometry.regrid import slices_across_body
from neckline.geometry.structure import Structure
from neckline.geometry.surfaces import Distances, apart_by_slice, nearest

_NOTHING = shapely.Polygon()
_FINE_PIXEL_MM = 0.5
_MOST_FINE_VOXELS = 2**21


@dataclass(frozen=True, eq=False)
class Slabs:
    grid: Grid  # its slices count, but not its pixels
    regions: np.ndarray  # a shapely geometry for each slice, in mm along `plane_axes`

    @classmethod
    def of(cls, structure: Structure) -> Self | None:
        """None if it has no outlines on its grid's slices. What lies beyond the grid is left out."""
        if not structure.outlines:
            return None
        grids = structure.grid, slices_across_body(structure.grid)
        grid = next((grid for grid in grids if are_parallel(structure.outlines, grid)), None)
        if grid is None:
            return None
        axes = plane_axes(grid.normal)
        planes: list[list[np.ndarray]] = [[] for _ in range(grid.shape[0])]
        for outline, number in zip(structure.outlines, nearest_slices(structure.outlines, grid), strict=True):
            if 0 <= number < len(planes):
                planes[number].append(outline @ axes.T)
        regions = np.array([enclosed_region(rings) if rings else _NOTHING for rings in planes])
        return cls(grid, _within(regions, grid))

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        return shapely.area(self.regions)

    def shared_areas_mm2(self, other: Self) -> np.ndarray:
        return shapely.area(shapely.intersection(self.regions, other.regions))

    def only(self, slices: np.ndarray) -> Self:
        return type(self)(self.grid, np.where(slices, self.regions, np.array(_NOTHING)))

    @property
    def pixel_mm(self) -> float:
        """Half a millimetre, and one for what is as large as a brain."""
        bounds = shapely.total_bounds(self.regions)
        voxels = np.prod(bounds[2:] - bounds[:2]) / _FINE_PIXEL_MM**2 * np.count_nonzero(self.areas_mm2)
        return 2 * _FINE_PIXEL_MM if voxels > _MOST_FINE_VOXELS else _FINE_PIXEL_MM

    @cached_property
    def rings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points (n, 2) of every closed boundary, with the ring and the slice of each."""
        parts, slices = shapely.get_parts(self.regions, return_index=True)
        rings, of_part = shapely.get_rings(parts, return_index=True)
        points, of_ring = shapely.get_coordinates(rings, return_index=True)
        return points, of_ring, slices[of_part][of_ring]

    @cached_property
    def points_mm(self) -> np.ndarray:
        points, _, slices = self.rings
        return points @ plane_axes(self.grid.normal) + np.outer(self.grid.positions_mm[slices], self.grid.normal)

    def filled(self, grid: Grid) -> Structure:
        starts = np.flatnonzero(np.diff(self.rings[1])) + 1
        return structure_from_outlines("", grid, np.split(self.points_mm, starts) if len(self.points_mm) else [])

    def edges(self, step_mm: float) -> "Edges":
        points, rings, slices = self.rings
        sides = np.flatnonzero(np.diff(rings) == 0)
        spans = points[sides + 1] - points[sides]
        counts = np.ceil(np.hypot(*spans.T) / step_mm).astype(int)
        side = np.repeat(np.arange(len(sides)), counts)
        pieces = spans[side] / counts[side, None]
        along = np.arange(len(side)) - (np.cumsum(counts) - counts)[side] + 0.5
        return Edges(self.regions, slices[sides][side], points[sides][side] + pieces * along[:, None], pieces)


@dataclass(frozen=True, eq=False)
class Edges:
    """Outlines cut into short straight pieces."""

    regions: np.ndarray
    slices: np.ndarray
    middles_mm: np.ndarray
    spans_mm: np.ndarray

    def distances_to(self, other: Self, reach_mm: float = np.inf) -> Distances:
        """Within each slice. Given a reach, they have no sign, and those well over it are infinite."""
        longest = np.hypot(*other.spans_mm.T).max(initial=0)
        ours, theirs = (apart_by_slice(edges.slices, edges.middles_mm) for edges in (self, other))
        distances, pieces = nearest(ours, theirs, reach_mm + longest)
        found = np.isfinite(distances)
        offsets, spans = self.middles_mm[found] - other.middles_mm[pieces[found]], other.spans_mm[pieces[found]]
        along = np.einsum("ij,ij->i", offsets, spans) / np.einsum("ij,ij->i", spans, spans)
        distances[found] = np.hypot(*(offsets - spans * along.clip(-0.5, 0.5)[:, None]).T)
        if np.isinf(reach_mm):
            shapely.prepare(other.regions)
            distances[shapely.contains_xy(other.regions[self.slices], *self.middles_mm.T)] *= -1
        return Distances(distances, np.hypot(*self.spans_mm.T), self.slices)


def pixel_grid(stacks: list[Slabs], pixel_mm: float) -> Grid:
    """Their slices, with pixels that are fixed in the patient, so that a CT's own pixels play no part."""
    slices, points = stacks[0].grid, np.concatenate([stack.rings[0] for stack in stacks])
    low, high = np.floor(points.min(axis=0) / pixel_mm), np.ceil(points.max(axis=0) / pixel_mm)
    steps = plane_axes(slices.normal) * pixel_mm
    origins = (low + 0.5) @ steps + np.outer(slices.positions_mm, slices.normal)
    rows, columns = (high - low).astype(int).tolist()
    return Grid(origins, steps[0], steps[1], rows, columns, slices.lone_slice_mm)


def _within(regions: np.ndarray, grid: Grid) -> np.ndarray:
    """Cut at the voxel beyond each side, from where readers report a structure as reaching outside the scan."""
    corners = grid.to_patient(np.stack(np.meshgrid([0, grid.shape[0] - 1], [-1, grid.rows], [-1, grid.columns]), -1))
    field = shapely.envelope(shapely.multipoints(corners.reshape(-1, 3) @ plane_axes(grid.normal).T))
    beyond = ~(shapely.is_empty(regions) | shapely.covers(field, shapely.envelope(regions)))
    return shapely.intersection(regions, field, out=regions, where=beyond)
