"""An imported model's labels on a scan."""

import numpy as np

from neckline.geometry import Box, Grid, Scan
from neckline.geometry.boxes import box_shape
from neckline.geometry.regrid import evenly_spaced, is_nearly_regular
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.geometry.splines import resized, spline_weights
from neckline.geometry.upright import Upright
from neckline.models.imported import DIRECTIONS, ImportedModel, Zoom
from neckline.models.runtime import Precision
from neckline.outcome.progress import Progress, silent
from neckline.segment.network_grid import shape_at
from neckline.segment.nnunet import nnunet_labels

_SLIGHT_TILT_DEGREES = 3  # less than patients differ by, and not worth the blur of resampling
_ROUNDING_HU = 1e-3


def label_map(
    scan: Scan,
    model: ImportedModel,
    box: Box,
    *,
    precision: Precision = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """Raw label ids, in the shape of `box`. The model sees that box of the scan alone.

    A tilted or unevenly spaced scan is first resampled to even axial slices that enclose the box.
    """
    if not min(box_shape(box)):
        return np.zeros(box_shape(box), np.uint8)
    part = scan.cropped(box)
    turn = Upright.of(part.grid)
    if is_nearly_regular(part.grid) and _tilt_degrees(part.grid) <= _SLIGHT_TILT_DEGREES:
        labels = _upright_labels(turn.view(part.hu), turn.spacing_mm(part.grid), model, precision, progress)
        return np.ascontiguousarray(turn.stored(labels))
    even = part.grid if is_nearly_regular(part.grid) else evenly_spaced(part.grid)
    grid = axial_grid(part.grid.bounds_mm(), tuple(turn.spacing_mm(even)))
    labels = _upright_labels(resampled(scan.hu, scan.grid, grid, AIR_HU), grid.spacing_mm, model, precision, progress)
    return resampled(labels, grid, part.grid, 0, interpolation="nearest").astype(labels.dtype, order="C")


def _tilt_degrees(grid: Grid) -> float:
    steps = grid.affine[:3, :3]
    cosines = np.abs(steps).max(axis=0) / np.linalg.norm(steps, axis=0)
    return float(np.degrees(np.arccos(min(cosines.min(), 1))))


def _upright_labels(
    hu: np.ndarray, spacing_mm: np.ndarray, model: ImportedModel, precision: Precision, progress: Progress
) -> np.ndarray:
    """Both arrays run towards superior, posterior and left."""
    handling = model.description.handling
    axes, backwards = zip(
        *(divmod("".join(DIRECTIONS).index(letter), 2) for letter in handling.orientation), strict=True
    )
    turn = Upright(axes, tuple(axis for axis, flipped in zip(axes, backwards, strict=True) if flipped))
    # nnU-Net reads spacings from NIfTI files, as float32, and sizes that end in a half are rounded by that.
    hu, spacing_mm = turn.view(hu), spacing_mm[list(axes)].astype(np.float32).astype(float)
    nearest = [np.arange(size) for size in hu.shape]
    if handling.zoom:
        hu, nearest = zoomed(hu, spacing_mm, handling.zoom)
        spacing_mm = np.array(handling.zoom.spacing_mm, np.float32).astype(float)
    wanted, repeats = zip(*(np.unique(indices, return_inverse=True) for indices in nearest), strict=True)
    return turn.stored(nnunet_labels(hu, spacing_mm, wanted, model, precision, progress)[np.ix_(*repeats)])


def zoomed(hu: np.ndarray, spacing_mm: np.ndarray, zoom: Zoom) -> tuple[np.ndarray, list[np.ndarray]]:
    """The resampled array, and along each axis the new voxel that is nearest to each old one."""
    shape = shape_at(hu.shape, spacing_mm, np.array(zoom.spacing_mm))
    values = resized(hu, dict(enumerate(shape)), zoom.order, align_edges=False)
    if zoom.whole_hu:
        values = np.trunc(values + np.copysign(np.float32(_ROUNDING_HU), values))
    sizes = zip(shape, hu.shape, strict=True)
    return values, [spline_weights(new, old, 0, align_edges=False).argmax(axis=1) for new, old in sizes]
