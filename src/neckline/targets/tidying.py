"""Joining and smoothing. Each step is monotone: a larger volume never comes out smaller."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry.morphology import holes_in_plane, opened_in_plane, pieces
from neckline.geometry.plane_shapes import bridged
from neckline.targets.protocol import Tidy


def joined(volume: np.ndarray, halves: Sequence[np.ndarray], rule: Tidy, spacing_mm: np.ndarray) -> np.ndarray:
    """Gaps are bridged on each side alone, so the two necks never join through the larynx."""
    if rule.bridge_mm:
        left, right = (bridged(volume & half, spacing_mm, rule.bridge_mm) for half in halves)
        volume = left | right
    if steps := round(rule.thinnest_mm / 2 / spacing_mm[1:].max()):
        volume = opened_in_plane(volume, steps)
    if rule.hole_mm2 and (holes := holes_in_plane(volume)).any():
        labels, sizes = pieces(holes, in_plane=True)
        volume = volume.copy()
        volume[holes] = (sizes * np.prod(spacing_mm[1:]) <= rule.hole_mm2)[labels[holes]]
    return volume


def specks(volume: np.ndarray, protected: np.ndarray, rule: Tidy, spacing_mm: np.ndarray) -> np.ndarray:
    """Small pieces that hold nothing `protected`."""
    labels, sizes = pieces(volume, diagonal=True)
    small = sizes * np.prod(spacing_mm) < rule.speck_cc * 1000
    small[labels[protected]] = small[0] = False
    return small[labels] if small.any() else np.zeros_like(volume)
