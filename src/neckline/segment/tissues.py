"""What a voxel's value says about whether it belongs to a kind of tissue."""

import numpy as np

from neckline.anatomy.catalogue import Tissue
from neckline.geometry.fields import NOISE_MM, smoothed_in_plane
from neckline.geometry.morphology import eroded_in_plane, holes_in_plane, pieces

_CORTEX_HU = 140  # where clinicians put the edge of the mandible in the built-in model's training cases
AIR_EDGE_HU = -400
_BRIGHT_HU = 200
_DENSE_HU = 500
_PLAQUE_MM2 = 30
_AGENT_HU = 700
_CORTEX_MM = 2.5
_FAT_HU = -20
_EDGE_HU = 100
_ALIKE_HU = 28
# Neighbours can look just the same, so a value that fits says less than one that does not.
_FLESH_PULL = 0.15
_UNIFORM_PULL = 0.5


def image_vote(tissue: Tissue, hu: np.ndarray, depth: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """From -1, surely not this tissue, to 1. The arrays are upright, and `depth` is positive in the structure."""
    values = hu.astype(np.float32)
    if tissue in ("flesh", "uniform", "cartilage"):  # soft tissues differ by little more than the noise
        values = smoothed_in_plane(values.clip(-150, 450), spacing_mm, 1.3 * NOISE_MM)
    if tissue == "uniform":
        return smoothed_in_plane(_likeness(values, values[depth >= 0.4 * depth.max()]), spacing_mm, 2.5 * NOISE_MM)
    # The vote is smoothed and not the image: blurring bright cortex would move its edge outwards.
    return smoothed_in_plane(_vote(tissue, values), spacing_mm)


def bone_mask(hu: np.ndarray, expected: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """With its marrow. Vessels full of contrast agent are as bright as thin bone, and plaque as dense, so where no
    bone is `expected` only what is both dense and large counts. Undiluted agent is that too, but has no marrow."""
    bright = hu > _BRIGHT_HU
    filled = bright | holes_in_plane(bright)
    labels, sizes = pieces(filled, in_plane=True)
    core = eroded_in_plane(filled, max(round(_CORTEX_MM / spacing_mm[1:].max()), 1))

    def count(mask: np.ndarray) -> np.ndarray:
        return np.bincount(labels[mask], minlength=len(sizes))

    is_large = count(hu > _DENSE_HU) * np.prod(spacing_mm[1:]) > _PLAQUE_MM2
    is_agent = (count(core & (hu > _AGENT_HU)) > 0.8 * count(core)) & (count(expected) < sizes / 2)
    bone = bright & (expected | (is_large & ~is_agent)[labels])
    return bone | holes_in_plane(bone)


def _likeness(hu: np.ndarray, core: np.ndarray) -> np.ndarray:
    """A gland may be fatty or enhanced, so it is told from its neighbours by the value of its own core."""
    low, usual, high = np.percentile(core, [25, 50, 75]).tolist() if core.size else (0, 0, 0)
    alike = np.clip(1 - np.abs(hu - usual) / max(_ALIKE_HU, 1.3 * (high - low)), -1, 1)
    return np.minimum(alike, _UNIFORM_PULL * alike)


def _vote(tissue: Tissue, hu: np.ndarray) -> np.ndarray:
    def above(level_hu: float, edge_hu: float = _EDGE_HU) -> np.ndarray:
        return np.clip((hu - level_hu) / edge_hu, -1, 1)

    def bone() -> np.ndarray:
        return np.maximum(above(_CORTEX_HU), 0)

    match tissue:
        case "bone":
            return above(_CORTEX_HU)
        case "nerve":
            return -bone()
        case "gland" | "space":
            return -bone() + np.minimum(above(AIR_EDGE_HU + _EDGE_HU), 0)
        case "flesh":
            lean = above(_FAT_HU, 40)
            return np.minimum(lean, _FLESH_PULL * lean) - (1 + _FLESH_PULL) * np.maximum(above(300), 0)
        case "cartilage":
            return bone() + np.minimum(above(_FAT_HU, 40), 0)
        case "air":
            return -above(AIR_EDGE_HU, 400)
        case "sinus":
            return -bone() - np.minimum(above(AIR_EDGE_HU + _EDGE_HU), 0)
        case "aired bone":
            return bone() - 0.3
    return np.zeros_like(hu)
