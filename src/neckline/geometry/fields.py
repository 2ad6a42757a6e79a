"""Upright fields, positive inside a structure, whose zero level gives smooth outlines."""

import numpy as np
from scipy import ndimage

NOISE_MM = 0.6
HAIR = 0.01


def smoothed_in_plane(values: np.ndarray, spacing_mm: np.ndarray, by_mm: float = NOISE_MM) -> np.ndarray:
    return ndimage.gaussian_filter(values, (0, *(by_mm / spacing_mm[1:])), truncate=3)


def softened(votes: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """From a mask, or from votes between -1 and 1: smooth between voxels, with each voxel still on its own side."""
    signed = np.where(votes, np.float32(1), np.float32(-1)) if votes.dtype == bool else votes
    smooth = smoothed_in_plane(signed, spacing_mm, max(NOISE_MM, 0.8 * spacing_mm[1:].min()))
    return np.where(signed > 0, smooth.clip(min=HAIR), smooth.clip(max=-HAIR))
