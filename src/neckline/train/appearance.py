"""Making a patch look as another scanner, protocol or set-up would have shown it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from neckline.geometry.scan import AIR_HU


def varied(hu: Tensor, spacing_mm: tuple[float, ...], random: np.random.Generator) -> Tensor:
    """`hu` is shaped (1, z, y, x). Noise comes from torch's own generator."""
    if random.random() < 0.2 and hu.shape[3] > 1:  # a sagittal slice does not tell which air is outside
        hu = _with_clutter(hu, spacing_mm, random)
    if random.random() < 0.25:  # contrast agent brightens glands and vessels, and leaves fat and bone
        hu = hu + (hu - random.uniform(-20, 50)).clamp(0, 60) * random.uniform(0, 1.2)
    if random.random() < 0.6:  # tube voltage and calibration
        hu = hu + hu.clamp(min=-200) * random.uniform(-0.18, 0.18) + random.normal(0, 9)
    if random.random() < 0.15:  # gamma, within soft tissue: over the whole range it would turn fat into muscle
        soft = ((hu + 200) / 450).clamp(0, 1)
        hu = hu + (soft ** (1.25 ** random.uniform(-1, 1)) - soft) * 450
    if random.random() < 0.1:  # a wider field of view on the same matrix
        hu = _coarser(hu, random.uniform(0.5, 1))
    if random.random() < 0.5:  # mostly sharper: users' scans are finer than the training data
        amount = random.uniform(-1.5, 0.7)
        hu = _blurred(_blurred(hu, 2, amount), 3, amount)
    if random.random() < 0.25:  # thick slices
        hu = _blurred(hu, 1, random.uniform(0.2, 1.2))
    if random.random() < 0.3:
        hu = hu + torch.randn_like(hu) * random.uniform(0, 20)
    return hu


def _coarser(hu: Tensor, scale: float) -> Tensor:
    coarse = F.interpolate(hu, [max(round(size * scale), 1) for size in hu.shape[2:]], mode="bilinear")
    return F.interpolate(coarse, hu.shape[2:], mode="bilinear")


def _blurred(hu: Tensor, axis: int, amount: float) -> Tensor:
    """A three-point kernel: binomial at 1, and sharpening below 0."""
    size = hu.shape[axis]
    padded = torch.cat([hu.narrow(axis, 0, 1), hu, hu.narrow(axis, size - 1, 1)], axis)
    return hu * (1 - amount / 2) + (padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size)) * (amount / 4)


def _with_clutter(hu: Tensor, spacing_mm: tuple[float, ...], random: np.random.Generator) -> Tensor:
    """Lumps with dense cores in the air around the patient, as raised arms and bolus put there."""
    knots = [max(round(size * step / 45), 2) for size, step in zip(hu.shape[1:], spacing_mm, strict=True)]
    field = F.interpolate(torch.randn(1, 1, *knots, device=hu.device), hu.shape[1:], mode="trilinear")[0]
    lumps = ((field - 0.5) * 8).clamp(0, 1) * (random.uniform(-80, 80) - AIR_HU) + ((field - 1.2) * 4000).clamp(0, 800)
    # Only air that is open to one side, so that airways and lungs stay as they are.
    solid = hu > -900
    outside = (solid.cumsum(3) == 0) | (solid.flip(3).cumsum(3).flip(3) == 0)
    return torch.where(outside, torch.maximum(hu, lumps + AIR_HU), hu)
