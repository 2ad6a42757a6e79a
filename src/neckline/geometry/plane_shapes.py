"""Shapes within axial planes: smoothing a polygon, filling it, and joining islands."""

from collections.abc import Sequence

import numpy as np
import shapely

from neckline.geometry.boxes import bounding_box

_NOISE_MM = 1e-6  # so that a pixel exactly on an edge is inside, on the left as on the right


def chaikin(ring: np.ndarray, rounds: int) -> np.ndarray:
    """Cuts each corner of a closed (n, 2) polygon at a quarter of its sides. Each round doubles the points.

    The first point is not repeated at the end. Convex corners lose area, so add what must be covered afterwards.
    """
    ring = np.asarray(ring, dtype=float)
    if len(ring) > 1 and (ring[0] == ring[-1]).all():
        ring = ring[:-1]
    for _ in range(rounds):
        quarter = (np.roll(ring, -1, axis=0) - ring) / 4
        ring = np.stack([ring + quarter, ring + 3 * quarter], axis=1).reshape(-1, 2)
    return ring


def polygon_mask(ring_mm: np.ndarray, y_mm: np.ndarray, x_mm: np.ndarray) -> np.ndarray:
    """(y, x): the pixel centres in or on a closed polygon of (x, y) points. It may cross itself."""
    mask = np.zeros((len(y_mm), len(x_mm)), dtype=bool)
    if len(ring_mm) < 3:
        return mask
    region = shapely.make_valid(shapely.Polygon(ring_mm), method="structure").buffer(_NOISE_MM, quad_segs=1)
    left, top, right, bottom = region.bounds
    rows, columns = np.ix_((y_mm >= top) & (y_mm <= bottom), (x_mm >= left) & (x_mm <= right))
    shapely.prepare(region)
    mask[rows, columns] = shapely.intersects_xy(region, x_mm[columns], y_mm[rows])
    return mask


def bridged(mask: np.ndarray, spacing_mm: Sequence[float] | np.ndarray, gap_mm: float) -> np.ndarray:
    """Each slice of a (z, y, x) mask, with whatever a disc of diameter `gap_mm` cannot reach from outside it.

    This closing is the alpha hull for alpha = gap / 2. Unlike a Delaunay alpha shape it has no ties on a lattice: it
    only adds, mirrors exactly, and a larger mask never gives less. It also fills narrow bays and small holes.
    Islands over `gap_mm` apart never join. Broad ones join up to that gap; round ones of radius r up to the gap g
    with g + g² / 4r = `gap_mm`.
    """
    result, box = mask.astype(bool), bounding_box(mask)
    row_mm, column_mm = spacing_mm[1:]
    radius_mm = max(gap_mm, 0) / 2 + _NOISE_MM
    heights_mm = np.arange(int(radius_mm / row_mm) + 1) * row_mm
    widths = (np.sqrt(np.maximum(radius_mm**2 - heights_mm**2, 0)) / column_mm).astype(int)
    rows, columns = len(widths), int(widths[0]) + 1
    padded = np.pad(result[box], ((0, 0), (rows, rows), (columns, columns)))
    result[box] = ~_dilated(~_dilated(padded, widths), widths)[:, rows:-rows, columns:-columns]
    return result


def _dilated(mask: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """By the disc that reaches `widths[n]` columns each way, n rows from its centre. Costs its radius, not its area."""
    result, wide, reached = np.zeros_like(mask), mask.copy(), 0
    for rows in reversed(range(len(widths))):
        for columns in range(reached + 1, widths[rows] + 1):
            wide[:, :, columns:] |= mask[:, :, :-columns]
            wide[:, :, :-columns] |= mask[:, :, columns:]
        reached, kept = widths[rows], mask.shape[1] - rows
        result[:, rows:] |= wide[:, :kept]
        result[:, :kept] |= wide[:, rows:]
    return result
