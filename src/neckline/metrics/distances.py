"""Summaries of the distances between two surfaces. Every element counts by its size."""

import numpy as np

from neckline.geometry.surfaces import Distances

SLACK_MM = 1e-4  # spacings are often stored in single precision, and a distance of one voxel must not hang on that


def distance_metrics(to_test: Distances, to_reference: Distances) -> dict[str, float]:
    """Of the elements that have something to measure to; nothing if there are none."""
    (there, there_sizes), (back, back_sizes) = _finite(to_test), _finite(to_reference)
    if not there.size or not back.size:
        return {}
    directed = _Spread(np.abs(there), there_sizes), _Spread(np.abs(back), back_sizes)
    pooled = _Spread(*(np.concatenate(parts) for parts in zip(*((d.values, d.sizes) for d in directed), strict=True)))
    return {
        "hd_mm": pooled.values[-1],
        "hd95_mm": max(spread.quantile(0.95) for spread in directed),
        "hd95_pooled_mm": pooled.quantile(0.95),
        "hd95_to_test_mm": directed[0].quantile(0.95),
        "hd95_to_reference_mm": directed[1].quantile(0.95),
        "mean_distance_mm": (directed[0].mean + directed[1].mean) / 2,
        "mean_to_test_mm": directed[0].mean,
        "mean_to_reference_mm": directed[1].mean,
        "median_distance_mm": pooled.quantile(0.5),
        "signed_distance_mm": np.average(back, weights=back_sizes),
        "signed_reverse_mm": np.average(there, weights=there_sizes),
    }


def size_beyond(distances: Distances, tolerance_mm: float) -> float:
    return float(distances.sizes[np.abs(distances.signed_mm) > tolerance_mm + SLACK_MM].sum())


def surface_dice(to_test: Distances, to_reference: Distances, tolerance_mm: float) -> float:
    total = to_test.sizes.sum() + to_reference.sizes.sum()
    beyond = size_beyond(to_test, tolerance_mm) + size_beyond(to_reference, tolerance_mm)
    return float(1 - beyond / total) if total else np.nan


class _Spread:
    def __init__(self, values: np.ndarray, sizes: np.ndarray) -> None:
        # Most distances are zero, and need no sorting.
        apart = np.flatnonzero(values)
        order = apart[np.argsort(values[apart])]
        self.values = np.concatenate([[0], values[order]])
        self.sizes = np.concatenate([[sizes[values == 0].sum()], sizes[order]])
        self._below = np.cumsum(self.sizes)

    @property
    def mean(self) -> float:
        return float((self.values * self.sizes).sum() / self._below[-1])

    def quantile(self, share: float) -> float:
        """The smallest distance within which that share of the surface lies."""
        return float(self.values[np.searchsorted(self._below, (share - 1e-9) * self._below[-1])])


def _finite(distances: Distances) -> tuple[np.ndarray, np.ndarray]:
    found = np.isfinite(distances.signed_mm)
    return distances.signed_mm[found], distances.sizes[found]
