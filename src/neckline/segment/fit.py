"""From a network's coarse probabilities to an outline that follows the full-resolution image."""

import numpy as np
from scipy import ndimage

from neckline.anatomy.body import METAL_HU
from neckline.anatomy.catalogue import entry
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import bounding_box, box_shape, grown
from neckline.geometry.morphology import holes_in_plane, pieces
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.resample import resampled
from neckline.geometry.upright import Upright
from neckline.segment.tissues import image_vote

_SMOOTHING_MM = 1.4
_IMAGE_WEIGHT = 0.4  # below one half, so that the image moves an edge but never overrules a sure network
_SPECK_CC = 0.1
_HOLE_MM2 = 400


def fitted(
    name: str,
    probability: np.ndarray,
    grid: Grid,
    scan: Scan,
    seen_mm: tuple[float, ...],
    heights_mm: tuple[float, float] = (-np.inf, np.inf),
) -> Structure:
    """`seen_mm` is the resolution at which the network saw the scan: the finer the scan, the more the image adds.

    Only the slices between `heights_mm` are drawn.
    """
    source = grown(bounding_box(probability > 0.05), (3, 4, 4), grid.shape)
    box = scan.grid.box_around(grid.cropped(source).bounds_mm())
    if not all(box_shape(box)):
        return Structure.empty(name, scan.grid)
    part, upright = scan.cropped(box), Upright.of(scan.grid)
    spacing = upright.spacing_mm(scan.grid)
    detail = float(np.clip(1.6 * (1 - spacing[1:].max() / max(seen_mm[1:])), 0, 1))
    smooth = ndimage.gaussian_filter(
        probability[source], detail * _SMOOTHING_MM / grid.spacing_mm * (0.6, 1, 1), mode="nearest"
    )
    field = upright.view(resampled(smooth, grid.cropped(source), part.grid, 0)) - 0.5
    field += max(detail, 0.3) * _IMAGE_WEIGHT * image_vote(entry(name).tissue, upright.view(part.hu), field, spacing)
    z_mm = upright.heights_mm(part.grid)
    field[(z_mm < heights_mm[0]) | (z_mm >= heights_mm[1])] = -1
    if entry(name).tissue == "bone":  # crowns and plates; an implant within the bone is filled again
        field[upright.view(part.hu) >= METAL_HU] = -0.1
    _tidy(field, spacing)
    return structure_from_field(name, scan.grid, upright.stored(field), box)


def as_predicted(
    name: str, probability: np.ndarray, grid: Grid, scan: Scan, heights_mm: tuple[float, float] = (-np.inf, np.inf)
) -> Structure:
    """The network's own mask, moved to the scan by nearest neighbour."""
    if not (mask := probability > 0.5).any():
        return Structure.empty(name, scan.grid)
    box = scan.grid.box_around(grid.cropped(grown(bounding_box(mask), (1, 1, 1), grid.shape)).bounds_mm())
    if not all(box_shape(box)):
        return Structure.empty(name, scan.grid)
    part, upright = scan.grid.cropped(box), Upright.of(scan.grid)
    moved = upright.view(resampled(mask, grid, part, 0, interpolation="nearest") > 0.5)
    z_mm = upright.heights_mm(part)
    moved[(z_mm < heights_mm[0]) | (z_mm >= heights_mm[1])] = False
    return Structure.from_mask(name, scan.grid, upright.stored(moved), box)


def _tidy(field: np.ndarray, spacing_mm: np.ndarray) -> None:
    """Fill marrow, vessels and metal streaks that the image punched out, and drop the specks that it added."""
    labels, sizes = pieces(holes_in_plane(field > 0), in_plane=True)
    field[(labels > 0) & (sizes * np.prod(spacing_mm[1:]) < _HOLE_MM2)[labels]] = 0.1
    labels, sizes = pieces(field > 0, diagonal=True)
    field[(labels > 0) & (sizes < min(_SPECK_CC * 1000 / np.prod(spacing_mm), 0.01 * sizes.max()))[labels]] = -0.1
