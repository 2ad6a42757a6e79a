"""Cutting batches of warped patches from the pack, on the training device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from neckline.anatomy.catalogue import can_mirror, mirror_name
from neckline.geometry.scan import AIR_HU
from neckline.train.appearance import varied
from neckline.train.pack import HU_OF_CODE, Pack
from neckline.train.placement import Placement, Placer
from neckline.train.recipe import StageRecipe

_WARP_SHARE = 0.15  # of the distance between knots: the largest standard deviation of a smooth displacement
_WARP_KNOTS = 7
_CUT_SHARE = 0.15


class Batch(NamedTuple):
    hu: Tensor  # (patches, 1, z, y, x)
    truth: Tensor  # (patches, structures, z, y, x), from 0 to 1
    known: Tensor  # like truth: where it counts


class Patches:
    def __init__(self, pack: Pack, recipe: StageRecipe, device: torch.device) -> None:
        names = pack.names
        self._pack, self._recipe, self._device = pack, recipe, device
        self._placer = Placer(pack, recipe, mirror=can_mirror(names))
        swapped = [names.index(mirror_name(name)) for name in names if mirror_name(name) in names]
        self._swapped = torch.tensor(swapped, device=device)
        self._cases = [[torch.as_tensor(a, device=device) for a in (c.codes, c.bits, c.known)] for c in pack.cases]
        self._hu = torch.as_tensor(HU_OF_CODE - AIR_HU, device=device)
        self._channels = torch.arange(len(names), device=device)
        self._half_mm = (np.array(recipe.patch) - 1) / 2 * recipe.spacing_mm

    def batch(self, random: np.random.Generator) -> Batch:
        patches = [self._patch(self._placer.place(random), random) for _ in range(self._recipe.batch)]
        return Batch(*(torch.stack(parts) for parts in zip(*patches, strict=True)))

    def _patch(self, place: Placement, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        case = self._pack.cases[place.case]
        knots = self._knots_mm(place, random) / case.spacing_mm
        limits = np.array([[0, 0, 0], case.codes.shape])
        if random.random() < _CUT_SHARE:  # scans begin and end anywhere
            limits[random.integers(2), 0] = random.uniform(0.25, 0.75) * limits[1, 0]
        low = np.clip(np.floor(knots.min(axis=(0, 1, 2))), limits[0], limits[1] - 1).astype(int)
        high = np.clip(np.ceil(knots.max(axis=(0, 1, 2))) + 1, low + 1, limits[1]).astype(int)
        # grid_sample wants (x, y, z), running from -1 to 1 across the block's outer faces.
        unit = ((knots - low + 0.5) / (high - low) * 2 - 1)[..., ::-1].transpose(3, 0, 1, 2).astype(np.float32)
        knots_there = torch.from_numpy(unit).to(self._device, non_blocking=True)[None]
        points = F.interpolate(knots_there, self._recipe.patch, mode="trilinear", align_corners=True).movedim(1, -1)
        block = self._block(place, tuple(map(slice, low, high)))
        values = F.grid_sample(block[None], points, padding_mode="border", align_corners=False)[0]
        in_scan = (points[0].abs() <= 1).all(dim=-1)
        hu = varied(values[:1] * in_scan + AIR_HU, self._recipe.spacing_mm, random)
        truth, known = values[1:].chunk(2)
        if place.decoy:
            return hu, torch.zeros_like(truth), torch.ones_like(known, dtype=torch.bool)
        # Beside the patient there is only air. Beyond the first and last slice nothing is known.
        known = (known > 0.5) & (points[0, ..., 2].abs() <= 1)
        return hu, (truth * 3 - 1).clamp(0, 1) * in_scan, known

    def _knots_mm(self, place: Placement, random: np.random.Generator) -> np.ndarray:
        lattice = np.stack(np.meshgrid(*np.linspace(-self._half_mm, self._half_mm, _WARP_KNOTS).T, indexing="ij"), -1)
        warp = random.normal(0, _WARP_SHARE * random.random() * 2 * self._half_mm / (_WARP_KNOTS - 1), lattice.shape)
        return place.centre_mm + (lattice + warp) @ place.matrix.T

    def _block(self, place: Placement, box: tuple[slice, ...]) -> Tensor:
        """Channels: HU above air, each structure, and where each is known."""
        codes, bits, known = self._cases[place.case]
        channels = self._swapped if place.mirrored else self._channels
        masks = bits[:, *box][channels // 8] >> (channels % 8).byte()[:, None, None, None] & 1
        known = known[channels, box[0], None, None].expand_as(masks)
        return torch.cat([self._hu[codes[box].int()][None], masks.float(), known.float()])
