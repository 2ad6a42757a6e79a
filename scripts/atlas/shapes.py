"""Turning the outlines, tubes and ellipsoids of a label file into signed distances. README.md has the format."""

import tomllib
from pathlib import Path

import numpy as np
import shapely
from scipy import ndimage

from neckline.anatomy.catalogue import mirror_name, side
from neckline.geometry import Scan, Structure
from neckline.geometry.morphology import pieces
from neckline.geometry.warp import axes_mm
from neckline.models.atlas import FAR_MM

AXES = {"axial": (0, 2, 1), "coronal": (1, 2, 0), "sagittal": (2, 1, 0)}  # array axes of the plane and its two numbers
_HU_PER_MM = 60


def read_labels(path: Path, scan: Scan, *, symmetric: bool) -> dict[str, tuple[tuple[slice, ...], np.ndarray]]:
    """Per structure, a box of the axial `scan` and the depth in mm inside it, negative outside."""
    found = {}
    for name, label in tomllib.loads(path.read_text(encoding="utf-8")).items():
        found[name] = _depth(label, scan, found, mirrored=symmetric and not side(name))
        if symmetric and side(name):
            (z, y, x), depth = found[name]
            width = scan.grid.shape[2]
            found[mirror_name(name)] = (z, y, slice(width - x.stop, width - x.start)), depth[..., ::-1]
    return {name: value for name, value in found.items() if not name.startswith("_")}


def as_structures(labels, scan):
    return {name: Structure.from_mask(name, scan.grid, depth > 0, box) for name, (box, depth) in labels.items()}


def _depth(label, scan, earlier, mirrored):
    axes = axes_mm(scan.grid)
    depth = np.full(scan.grid.shape, -FAR_MM, np.float32)
    parts = [
        *(_stack(text, AXES[plane], axes, mirrored) for plane in AXES for text in _listed(label.get(plane, []))),
        *(_tube(np.array(points, float), axes) for points in label.get("tubes", [])),
        *(_ellipsoid(np.array(numbers, float), axes) for numbers in label.get("ellipsoids", [])),
        *(earlier[name] for name in label.get("with", [])),
    ]
    for box, values in parts:
        np.maximum(depth[box], values, out=depth[box])
    if mirrored:
        depth = np.maximum(depth, depth[..., ::-1])
    box = ndimage.find_objects((depth > -FAR_MM).view(np.uint8))[0]
    depth[box] += np.where(depth[box] > -FAR_MM, label.get("grow", 0), 0)
    if "hu" in label:
        hu = scan.hu[box].astype(np.float32)
        depth[box] = np.minimum(depth[box], np.minimum(hu - label["hu"][0], label["hu"][1] - hu) / _HU_PER_MM)
    if label.get("fill"):
        holes = np.stack([ndimage.binary_fill_holes(plane) & ~plane for plane in depth[box] > 0])
        depth[box][holes] = 1
    for other_box, other in (earlier[name] for name in label.get("without", [])):
        np.minimum(depth[other_box], -other, out=depth[other_box])
    if "largest" in label:
        np.minimum(depth[box], _largest_part(depth[box] > 0, label["largest"], scan.grid.spacing_mm), out=depth[box])
    return box, depth[box].clip(-FAR_MM, FAR_MM)


def _largest_part(mask, neck_mm, spacing_mm):
    """Depth in the largest part that remains when necks thinner than twice `neck_mm` are cut."""
    labels, sizes = pieces(ndimage.distance_transform_edt(mask, spacing_mm) > neck_mm)
    return neck_mm + 1 - ndimage.distance_transform_edt(labels != sizes.argmax(), spacing_mm)


def _listed(value):
    return [value] if isinstance(value, str) else value


def _box(low, high, axes):
    """Around corners given as (z, y, x)."""
    return tuple(
        slice(*np.searchsorted(axis, [a - FAR_MM, b + FAR_MM])) for axis, a, b in zip(axes, low, high, strict=True)
    )


def _stack(text, order, axes, mirrored):
    """Outlines on parallel planes, rounded, with their distance maps interpolated between. The ends are flat."""
    rows = [line.split(":") for line in text.strip().splitlines()]
    rings = {float(at): np.array([pair.split(",") for pair in points.split()], float) for at, points in rows}
    places, points = sorted(rings), np.concatenate(list(rings.values()))
    low, high = np.empty(3), np.empty(3)
    low[list(order)], high[list(order)] = [places[0], *points.min(axis=0)], [places[-1], *points.max(axis=0)]
    if halved := mirrored and order[1] == 2:
        low[2] = -high[2]
    box = _box(low, high, axes)
    along, first, second = (axes[axis][box[axis]] for axis in order)
    u, v = np.meshgrid(first, second, indexing="ij")
    planes = []
    for place in places:
        outline = _polygon(rings[place], halved)
        distance = shapely.distance(outline.boundary, shapely.points(u, v))
        planes.append(np.where(shapely.contains_xy(outline, u, v), distance, -distance))
    weights = np.stack([np.interp(along, places, row) for row in np.eye(len(places))], axis=1)
    ends = np.minimum(along - places[0], places[-1] - along) + 0.5
    values = np.minimum(np.tensordot(weights, np.stack(planes), axes=1), ends[:, None, None])
    return box, values.transpose(np.argsort(order)).astype(np.float32)


def _polygon(ring, halved):
    if halved and ring[0, 0] == ring[-1, 0] == 0:
        ring = np.concatenate([ring, ring[-2:0:-1] * [-1, 1]])
    return shapely.Polygon(ring).buffer(0).buffer(-1).buffer(1)


def _points(box, axes):
    return np.stack(np.meshgrid(*(axis[part] for axis, part in zip(axes, box, strict=True)), indexing="ij"), axis=-1)


def _tube(knots, axes):
    centres, radii = knots[:, 2::-1], knots[:, 3]
    box = _box(centres.min(axis=0) - radii.max(), centres.max(axis=0) + radii.max(), axes)
    points, depths = _points(box, axes), []
    for start, step, radius, growth in zip(centres, np.diff(centres, axis=0), radii, np.diff(radii), strict=False):
        share = np.clip((points - start) @ step / (step @ step), 0, 1)
        depths.append(radius + share * growth - np.linalg.norm(points - start - share[..., None] * step, axis=-1))
    return box, np.max(depths, axis=0).astype(np.float32)


def _ellipsoid(numbers, axes):
    centre, radii = numbers[2::-1], numbers[:2:-1]
    box = _box(centre - radii, centre + radii, axes)
    return box, ((1 - np.linalg.norm((_points(box, axes) - centre) / radii, axis=-1)) * radii.min()).astype(np.float32)
