"""To the grid of an imported network and back, by nnU-Net's rules."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry.splines import resized, spline_weights
from neckline.models.imported import Configuration, Normalisation, Resampling
from neckline.outcome.errors import RefusedError

MAX_VOXELS = 2**30
_ANISOTROPY = 3
_LEAST_DEVIATION = 1e-8


def shape_at(shape: Sequence[int], spacing_mm: np.ndarray, new_spacing_mm: np.ndarray) -> list[int]:
    sizes = np.maximum(np.round(spacing_mm / new_spacing_mm * shape), 1)
    if sizes.prod() > MAX_VOXELS:
        raise RefusedError(f"At the model's spacing the region has over {MAX_VOXELS:,} voxels. Crop the scan.")
    return sizes.astype(int).tolist()


class NetworkGrid:
    """For an array whose axes are in the network's order already."""

    def __init__(self, shape: Sequence[int], spacing_mm: np.ndarray, configuration: Configuration) -> None:
        self._scan_shape, self._scan_mm, self._configuration = shape, spacing_mm, configuration
        self.spacing_mm = np.array([*spacing_mm[: 3 - len(configuration.spacing_mm)], *configuration.spacing_mm])
        self.shape = shape_at(shape, spacing_mm, self.spacing_mm)

    def image(self, hu: np.ndarray) -> np.ndarray:
        """Normalised and resampled."""
        values, normalisation = np.array(hu, np.float32, order="C"), self._configuration.normalisation
        if self._configuration.version == 1:
            return normalised(self._resampled(values), normalisation)
        return self._resampled(normalised(values, normalisation))

    def weights_back(self) -> list[np.ndarray]:
        """For each axis, the matrix that takes scores to the scan's voxels."""
        rule = self._configuration.score_resampling
        if self._configuration.version == 2:
            across = _across_slices(rule, self.spacing_mm, self._scan_mm)
        else:
            # Version 1 transposes the scores back first, but still counts its own spacing in the network's order.
            across = _across_slices(rule, self._scan_mm, self.spacing_mm[list(self._configuration.transpose)])
        return [
            spline_weights(self.shape[axis], size, rule.order_across if axis == across else rule.order)
            for axis, size in enumerate(self._scan_shape)
        ]

    def _resampled(self, values: np.ndarray) -> np.ndarray:
        rule = self._configuration.image_resampling
        across = _across_slices(rule, self._scan_mm, self.spacing_mm)
        together = tuple(axis for axis in range(3) if axis != across)
        lowest, highest = values.min(together, keepdims=True), values.max(together, keepdims=True)
        values = resized(values, {axis: self.shape[axis] for axis in together}, rule.order)
        np.clip(values, lowest, highest, out=values)  # a cubic spline overshoots
        return values if across is None else resized(values, {across: self.shape[across]}, rule.order_across)


def _across_slices(rule: Resampling, *spacings_mm: np.ndarray) -> int | None:
    """The axis that is resampled apart from the others, if any. The first spacing that is uneven enough decides."""
    for spacing in spacings_mm:
        if spacing.max() / spacing.min() > _ANISOTROPY if rule.by_slice is None else rule.by_slice:
            coarsest = np.flatnonzero(spacing == spacing.max())
            return int(coarsest[0]) if len(coarsest) == 1 else None
    return None


def normalised(values: np.ndarray, rule: Normalisation) -> np.ndarray:
    """In place."""
    mean, deviation = rule.mean_hu, rule.deviation_hu
    lowest, highest = rule.limits_hu or (-np.inf, np.inf)
    if rule.scheme == "range":
        mean, deviation = values.min(), np.ptp(values)
    elif rule.scheme != "fixed":
        counted = values if rule.scheme == "z-score" else values[(values > lowest) & (values < highest)]
        if counted.size:
            mean, deviation = counted.mean(), counted.std()
    np.clip(values, lowest, highest, out=values)
    values -= mean
    values /= max(deviation, _LEAST_DEVIATION)
    return values
