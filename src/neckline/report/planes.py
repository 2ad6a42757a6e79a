"""Axial, coronal and sagittal pictures of a scan with outlines, ready to be set as SVG."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator
from PIL import Image

from neckline.anatomy.catalogue import entry
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import box_start, grown
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU

SOFT_TISSUE_HU = (-180, 260)
BONE_HU = (-400, 1300)
_PIXELS = 320
_SAMPLED_VOXELS = 5000


@dataclass(frozen=True)
class Plane:
    name: str
    across: int  # the patient axis (x, y, z) that is fixed
    rightwards: int
    downwards: int
    sides: str  # the letters at the left and right of the picture


PLANES = (Plane("axial", 2, 0, 1, "RL"), Plane("coronal", 1, 0, 2, "RL"), Plane("sagittal", 0, 1, 2, "AP"))


@dataclass(frozen=True)
class Picture:
    """A square of 1000 units a side."""

    plane: Plane
    position_mm: float
    jpeg_base64: str
    outlines: list[tuple[str, str]]  # CSS colour and SVG path


def window_for(name: str) -> tuple[int, int]:
    return BONE_HU if entry(name).tissue == "bone" else SOFT_TISSUE_HU


def css_colour(structure: Structure) -> str:
    return "#" + bytes(structure.colour or (255, 255, 255)).hex()


def around(structures: list[Structure], margin_mm: float) -> np.ndarray:
    corners = np.concatenate([structure.bounds_mm() for structure in structures])
    return np.stack([corners.min(axis=0) - margin_mm, corners.max(axis=0) + margin_mm])


def middle_mm(structure: Structure) -> np.ndarray:
    """A voxel near the centre, which for a curved organ such as the mandible lies outside it."""
    step = 1 + int((np.count_nonzero(structure.mask) / _SAMPLED_VOXELS) ** (1 / 3))
    indices = np.argwhere(structure.mask[::step, ::step, ::step]) * step
    indices = indices if len(indices) else np.argwhere(structure.mask)
    offsets_mm = (indices - indices.mean(axis=0)) * structure.grid.spacing_mm
    return structure.grid.to_patient(indices[np.linalg.norm(offsets_mm, axis=1).argmin()] + box_start(structure.box))


def three_planes(
    scan: Scan | None,
    structures: Iterable[Structure],
    through_mm: np.ndarray,
    bounds_mm: np.ndarray,
    window_hu: tuple[int, int] = SOFT_TISSUE_HU,
) -> list[Picture]:
    """Planes through one point, each showing a square around `bounds_mm`, as radiologists view them.

    Without a scan, the outlines stand on black.
    """
    cuts = [(plane, float(through_mm[plane.across])) for plane in PLANES]
    return pictures_of(scan, structures, cuts, bounds_mm, window_hu)


def pictures_of(
    scan: Scan | None,
    structures: Iterable[Structure],
    cuts: Iterable[tuple[Plane, float]],
    bounds_mm: np.ndarray,
    window_hu: tuple[int, int] = SOFT_TISSUE_HU,
) -> list[Picture]:
    """As `three_planes`, for any planes, each with its position in mm."""
    pictures, extents = [], [(structure, structure.bounds_mm()) for structure in structures if not structure.is_empty]
    for plane, position in cuts:
        side_mm = float(np.ptp(bounds_mm, axis=0)[[plane.rightwards, plane.downwards]].max())
        corners = bounds_mm.mean(axis=0) + np.array([[-0.5], [0.5]]) * side_mm
        corners[:, plane.across] = position
        grid = axial_grid(corners, (side_mm / (_PIXELS - 1),) * 3)
        hu = _flat(resampled(scan.hu, scan.grid, grid, AIR_HU), plane) if scan else np.full((1, 1), AIR_HU)
        grey = np.interp(hu, window_hu, (0, 255))
        cut = [
            each for each, (low, high) in extents if low[plane.across] - 0.01 <= position <= high[plane.across] + 0.01
        ]
        outlines = [(css_colour(each), _path(_lines(each, grid, plane))) for each in cut]
        pictures.append(Picture(plane, position, _jpeg(grey), [o for o in outlines if o[1]]))
    return pictures


def _flat(values: np.ndarray, plane: Plane) -> np.ndarray:
    flat = values.squeeze(2 - plane.across)
    return flat[::-1] if plane.downwards == 2 else flat


def _jpeg(grey: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(grey.astype(np.uint8)).save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()


def _lines(structure: Structure, grid: Grid, plane: Plane) -> list[np.ndarray]:
    """In pixels, rightwards and downwards."""
    position, own = grid.slice_origins_mm[0, plane.across], structure.grid
    if plane.name == "axial" and structure.outlines and abs(own.normal[2]) > 1 - 1e-9:
        # The very outlines that are exported.
        return [_pixels(ring, grid, plane) for ring in structure.outlines if abs(ring[0, 2] - position) < 0.01]
    if own.is_square_to_patient:
        return [_pixels(line, grid, plane) for line in _voxel_lines(structure, plane.across, position)]
    box = grown(structure.box, (1, 1, 1), structure.grid.shape)
    inside = _flat(resampled(structure.mask_in(box), structure.grid.cropped(box), grid, 0), plane)
    # Closed outside the picture, where the line does not show.
    padded = np.pad(np.pad(inside, 3, mode="edge"), 1)
    return [np.asarray(line) - 4 for line in contour_generator(z=padded, line_type="Separate").lines(0.5)]


def _voxel_lines(structure: Structure, across: int, position_mm: float) -> list[np.ndarray]:
    """Around the nearest layer of voxels, in mm. Far quicker than resampling, but only for a grid with no tilt."""
    grid, start = structure.grid, box_start(structure.box)
    axis = int(np.abs(grid.affine[across, :3]).argmax())
    point = grid.slice_origins_mm[0].copy()
    point[across] = position_mm
    layer = int(np.clip(np.rint(grid.to_index(point)[axis]) - start[axis], 0, structure.mask.shape[axis] - 1))
    inside = np.pad(structure.mask.take(layer, axis), 1).astype(float)
    lines = contour_generator(z=inside, line_type="Separate").lines(0.5)
    return [grid.to_patient(np.insert(np.asarray(line)[:, ::-1] - 1, axis, layer, axis=1) + start) for line in lines]


def _pixels(points_mm: np.ndarray, grid: Grid, plane: Plane) -> np.ndarray:
    axes = [plane.rightwards, plane.downwards]
    pixels = (points_mm - grid.slice_origins_mm[0])[:, axes] / grid.column_step_mm[0]
    return pixels * [1, -1] + [0, grid.shape[0] - 1] if plane.downwards == 2 else pixels


def _path(lines: list[np.ndarray]) -> str:
    units = (np.rint((line + 0.5) * 1000 / _PIXELS).astype(int).ravel().tolist() for line in lines)
    return "".join(f"M{' '.join(map(str, numbers))}Z" for numbers in units)
