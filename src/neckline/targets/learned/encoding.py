"""How the way to a structure becomes columns of features."""

import numpy as np
from scipy import ndimage

from neckline.geometry import Grid, Structure
from neckline.geometry.distance import box_with_margin
from neckline.geometry.nearest import Vectors, unit_axes
from neckline.geometry.resample import resampled
from neckline.geometry.upright import Upright
from neckline.targets.learned.settings import Features, parts_of

COLUMNS = {"unit": 4, "angles": 3}  # of each map. The second changes its sign in a mirror
CONTEXT_COLUMNS = 8  # they follow the maps, the CT value first
_FAR_MM = 120  # what is farther, or missing, reads as this
_FINE_MM = 10  # the unit encoding spends most of its range within this of a surface
_BLUR_MM, _BLURS_WIDE, _FAINTEST = 4, 6, 1e-7

Columns = list[np.ndarray | float]


def about_anatomy(settings: Features) -> np.ndarray:
    """For each column, whether it tells where in the neck a voxel lies, and not what is around it."""
    of_maps = np.repeat([bool(parts_of(name)) for name in settings.maps], COLUMNS[settings.encoding])
    return np.concatenate([of_maps, np.arange(CONTEXT_COLUMNS * settings.context) > 0])


def as_angles(vectors: Vectors | None) -> Columns:
    """Signed distance, azimuth from the front towards the left, and elevation."""
    if vectors is None:
        return [_FAR_MM, 0, 0]
    x, y, z = vectors.direction.T
    return [vectors.distance_mm.clip(-_FAR_MM, _FAR_MM), np.arctan2(x, -y), np.arcsin(z.clip(-1, 1))]


def as_unit(vectors: Vectors | None, grid: Grid) -> Columns:
    """The surface lies half a voxel short of the nearest centre. Without that, scans of any resolution read alike."""
    if vectors is None:
        return [np.arcsinh(_FAR_MM / _FINE_MM), 0, 0, 0]
    spacing_mm = Upright.of(grid).spacing_mm(grid)[::-1].astype(np.float32)
    half_mm = np.sqrt(np.square(vectors.direction) @ spacing_mm**2) / 2
    distance_mm = vectors.distance_mm - np.copysign(half_mm, vectors.distance_mm)
    return [np.arcsinh(distance_mm.clip(-_FAR_MM, _FAR_MM) / _FINE_MM), *vectors.direction.T]


def as_blurred(structure: Structure | None, lattice: Grid, region: np.ndarray) -> Columns:
    """A soft distance and its slope. They tell of all the surface nearby, on which an uneven margin depends."""
    farthest = np.sqrt(-2 * np.log(_FAINTEST))
    if structure is None:
        return [farthest, 0, 0, 0]
    grid = structure.grid
    box = box_with_margin(grid, structure.box, _BLUR_MM * _BLURS_WIDE)
    mask = structure.mask_in(box).astype(np.float32)
    share = ndimage.gaussian_filter(mask, _BLUR_MM / grid.spacing_mm, mode="constant", truncate=_BLURS_WIDE)
    soft = resampled(np.sqrt(-2 * np.log(np.minimum(share + _FAINTEST, 1))), grid.cropped(box), lattice, farthest)
    slopes = [ndimage.correlate1d(soft, [-0.5, 0, 0.5], axis, mode="nearest")[region] for axis in range(3)]
    return [soft[region], *(unit_axes(lattice).T * _BLUR_MM / lattice.spacing_mm) @ slopes]
