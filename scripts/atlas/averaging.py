"""The mean of many registered scans and their mirror images."""

import numpy as np
from scipy import ndimage

from neckline.geometry.boxes import grown
from neckline.geometry.compiled import compiled
from neckline.geometry.registration import Channels
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.warp import Warp, indices_in, points_mm
from neckline.segment.features import GUIDE_CHANNELS, tissues

BLOCK_MM = np.array([[-111.5, -127.5, -207.5], [111.5, 127.5, 175.5]])
FINE = axial_grid(BLOCK_MM, (1, 1, 1))
GRID = axial_grid(BLOCK_MM - [[-0.5], [0.5]], (2, 2, 2))
_SOFT_HU, _SPREAD_HU = 10, 90  # HU are averaged on a scale that keeps stray air and bone from swamping soft tissue
_DRIFT = axial_grid(BLOCK_MM, (8, 8, 8))


@compiled
def _spread(total, indices, values):
    """Add each row of `values` to the eight voxels around its place."""
    for point in range(indices.shape[1]):
        z, y, x = indices[:, point]
        for k in range(max(int(np.floor(z)), 0), min(int(np.floor(z)) + 2, total.shape[0])):
            for j in range(max(int(np.floor(y)), 0), min(int(np.floor(y)) + 2, total.shape[1])):
                for i in range(max(int(np.floor(x)), 0), min(int(np.floor(x)) + 2, total.shape[2])):
                    weight = (1 - abs(z - k)) * (1 - abs(y - j)) * (1 - abs(x - i))
                    for channel in range(values.shape[1]):
                        total[k, j, i, channel] += weight * values[point, channel]


def drift_mm(cases, warps):
    """How the average patient differs from the atlas, which otherwise shrinks or leans a little in each round."""
    total = np.zeros((*_DRIFT.shape, 4), np.float32)
    for case, warp in zip(cases, warps, strict=True):
        own = points_mm(warp.nodes)
        inside = resampled(case.patient.hu, case.patient.grid, warp.nodes, -1000) > -500
        back = own[:, inside].T - case.shift_mm[::-1] - warp.targets_mm[:, inside].T
        _spread(total, indices_in(_DRIFT, warp.targets_mm[:, inside]), np.float32(np.c_[np.ones(len(back)), back]))
    total = ndimage.gaussian_filter(total + total[:, :, ::-1] * [1, 1, 1, -1], (2.5, 2.5, 2.5, 0))
    return np.moveaxis(total[..., 1:] / (total[..., :1] + 1e-12), -1, 0)


def without_drift(warp, drift):
    return Warp(warp.nodes, warp.targets_mm + [warp.pull(part, _DRIFT, warp.nodes) for part in drift])


def share_of(structure, grid):
    box = grown(structure.box, (1, 1, 1), structure.grid.shape)
    return resampled(structure.mask_in(box), structure.grid.cropped(box), grid, 0)


def spread_onto(atlas, warp, grid, planes, total=None):
    """Add the voxels of `planes`, which lie on `grid`, to where they land in `atlas`, weighted by their volume."""
    total = np.zeros((*atlas.shape, len(planes)), np.float32) if total is None else total
    targets = np.stack([resampled(part, warp.nodes, grid, 1e4) for part in warp.targets_mm]).reshape(3, -1)
    values = np.stack(planes, axis=-1).reshape(-1, len(planes)) * grid.spacing_mm.prod()
    _spread(total, indices_in(atlas, targets), values.astype(np.float32))
    return total


def samples(case, warp):
    """The patient's own voxels within the warp's reach, and their grid."""
    scan = case.patient
    spacing = np.maximum(scan.grid.spacing_mm, 1.0)
    own = axial_grid(scan.grid.bounds_mm() + np.array([[-10], [10]]) * spacing[::-1] * [1, 1, 0], tuple(spacing))
    grid = own.cropped(own.box_around(warp.nodes.bounds_mm()))
    return resampled(scan.hu, scan.grid, grid, -1024).clip(-1024, 1800), grid


def compressed(hu):
    return np.arcsinh((hu - _SOFT_HU) / _SPREAD_HU)


def mean_hu(count, total):
    """From the sums of weights and of compressed values."""
    return np.where(count > 0.02, np.sinh(total / (count + 1e-9)) * _SPREAD_HU + _SOFT_HU, -1024)


class Average:
    """Voxels are spread to where they land and never interpolated, so coarse scans add up to a finer image."""

    def __init__(self, guides):
        self._guides = [*guides, *[()] * GUIDE_CHANNELS][:GUIDE_CHANNELS]
        self._total = np.zeros((*FINE.shape, 5 + GUIDE_CHANNELS), np.float32)

    def add(self, case, warp):
        hu, grid = samples(case, warp)
        organs = [[case.organs[name] for name in group if name in case.organs] for group in self._guides]
        masks = [sum((share_of(organ, grid) for organ in group), np.zeros_like(hu)) for group in organs]
        spread_onto(FINE, warp, grid, [np.ones_like(hu), compressed(hu), *tissues(hu), *masks], self._total)

    def hu(self):
        """On FINE."""
        return mean_hu(self._symmetric(0, 0.6), self._symmetric(1, 0.6))

    def channels(self):
        sums = [resampled(self._symmetric(channel, 0), FINE, GRID, 0, (1.5,) * 3) for channel in (0, *range(2, 9))]
        count = sums[0]
        known = ndimage.gaussian_filter((count > 0.1).astype(np.float32), 1, mode="nearest")
        known[[0, -1]] = known[:, [0, -1]] = known[:, :, [0, -1]] = 0
        return Channels(np.stack([(2 * known - 1).clip(0, 1), *(part / (count + 1e-6) for part in sums[1:])], -1), GRID)

    def _symmetric(self, channel, smoothing_mm):
        return ndimage.gaussian_filter(self._total[..., channel] + self._total[:, :, ::-1, channel], smoothing_mm)
