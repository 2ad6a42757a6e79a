"""The outlines of one plane as a region: its area, and other outlines for the same region."""

from collections.abc import Iterator

import numpy as np
import shapely

from neckline.geometry.filling import Outlines, nearest_slices
from neckline.geometry.grid import Grid
from neckline.geometry.planes import Planes, common_normal, usual_spacing_mm

_CHANNEL_SLOPE = 0.1372  # any slope that keeps a keyhole's channel off the rows of voxel centres


def enclosed_volume_cc(outlines: Outlines, spacing_mm: float | None = None) -> float:
    """Area times the spacing of the planes, so each end has a cap of half a slice. Needs no grid.

    The spacing is the median step unless given; a single plane of unknown spacing gives NaN.
    """
    if not outlines:
        return 0.0
    planes = Planes.of(outlines, common_normal(outlines))
    axes = np.linalg.svd(planes.normal[None])[2][1:].T
    area_mm2 = sum(enclosed_region([outline @ axes for outline in plane]).area for plane in planes.outlines)
    return area_mm2 * (spacing_mm or usual_spacing_mm([planes]) or np.nan) / 1000


def has_holes(plane: Outlines, grid: Grid) -> bool:
    if len(plane) < 2:
        return False
    return any(part.interiors for part in _polygons(enclosed_region([grid.in_plane(outline) for outline in plane])))


def redrawn(plane: Outlines, grid: Grid, *, keyhole: bool, most_points: int) -> list[np.ndarray]:
    """The same region with no outline over `most_points`, and each hole joined to its outer outline if `keyhole`.

    A region that needs more points is cut into pieces that meet midway between voxel centres.
    """
    origin = grid.to_patient([nearest_slices(plane, grid)[0], 0, 0])
    region = enclosed_region([grid.in_plane(outline - origin) for outline in plane])
    rings = []
    for piece in _pieces(region, most_points):
        outer, *holes = (np.array(ring.coords)[:-1] for ring in shapely.get_rings(shapely.orient_polygons(piece)))
        rings += [_keyholed(outer, holes)] if keyhole else [outer, *holes]
    origin = origin + grid.normal * ((plane[0].mean(axis=0) - origin) @ grid.normal)
    return [np.round(origin + ring @ np.stack([grid.row_step_mm, grid.column_step_mm]), 6) for ring in rings]


def enclosed_region(rings: Outlines) -> shapely.Geometry:
    """What lies inside an odd number of the rings, whichever way they wind and even if they touch themselves."""
    apart = shapely.polygons(rings[0]) if len(rings) == 1 else shapely.multipolygons(list(map(shapely.polygons, rings)))
    if apart.is_valid:  # no ring crosses, touches along a line or holds another
        return apart
    parts = [shapely.MultiPolygon(_polygons(shapely.make_valid(shapely.Polygon(ring)))) for ring in rings]
    while len(parts) > 1:
        paired = len(parts) // 2 * 2
        parts = [*shapely.symmetric_difference(parts[0:paired:2], parts[1:paired:2]), *parts[paired:]]
    return parts[0]


def _polygons(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shapely.get_parts(geometry)) if part.area > 0]


def _pieces(region: shapely.Geometry, most_points: int) -> Iterator[shapely.Polygon]:
    for polygon in _polygons(region):
        if shapely.get_num_coordinates(polygon) + 2 * len(polygon.interiors) <= most_points:
            yield polygon
            continue
        low, high = np.reshape(polygon.bounds, (2, 2))
        axis = np.argmax(high - low)
        middle = (low[axis] + high[axis]) / 2
        half_end = high + 1
        half_end[axis] = np.floor(middle) + 0.5 if high[axis] - low[axis] > 2 else middle
        half = shapely.box(*(low - 1), *half_end)
        yield from _pieces(polygon.intersection(half), most_points)
        yield from _pieces(polygon.difference(half), most_points)


def _keyholed(outer: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    """Holes are joined from left to right, each straight leftwards, so no channel can cross a hole or a channel."""
    shear = np.array([[1, _CHANNEL_SLOPE], [0, 1]])
    ring = outer @ shear
    for hole in sorted((hole @ shear for hole in holes), key=lambda hole: hole[:, 0].min()):
        hole = np.roll(hole, -hole[:, 0].argmin(), axis=0)
        (x, y), following = hole[0], np.roll(ring, -1, axis=0)
        edges = np.flatnonzero((ring[:, 1] <= y) != (following[:, 1] <= y))
        starts, steps = ring[edges], following[edges] - ring[edges]
        crossings = starts[:, 0] + (y - starts[:, 1]) / steps[:, 1] * steps[:, 0]
        nearest = np.where(crossings <= x + 1e-9, crossings, -np.inf).argmax()
        mouth, after = [[crossings[nearest], y]], edges[nearest] + 1
        ring = np.concatenate([ring[:after], mouth, hole, hole[:1], mouth, ring[after:]])
    return ring @ np.linalg.inv(shear)
