"""Cutting batches of warped patches from the pack, on the training device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from neckline.anatomy.catalogue import can_mirror, mirror_name
from neckline.geometry.resample import interpolation_weights
from neckline.geometry.scan import AIR_HU
from neckline.models.bundle import VIEW_AXES, View, learned_names
from neckline.train.appearance import varied
from neckline.train.pack import HU_OF_CODE, Pack
from neckline.train.placement import Placement, Placer, survey
from neckline.train.recipe import StageRecipe

_WARP_SHARE = 0.15  # of the distance between knots: the largest standard deviation of a smooth displacement
_WARP_KNOTS = 7
_CUT_SHARE = 0.15


class Batch(NamedTuple):
    """For a 2D view, the axis across the slices is left out."""

    hu: Tensor  # (patches, 1, z, y, x)
    truth: Tensor  # (patches, structures, z, y, x), from 0 to 1
    known: Tensor  # like truth: where it counts


class Patches:
    def __init__(self, pack: Pack, recipe: StageRecipe, device: torch.device, view: View = "3d") -> None:
        names = pack.names
        self._pack, self._recipe, self._device, self._view = pack, recipe, device, view
        self._placer = Placer(pack, recipe, mirror=can_mirror(names), view=view)
        learned = learned_names(names, pack.recipe.one_sided)
        self._channels = [names.index(name) for name in learned]
        self._twins = [names.index(mirror_name(name) if mirror_name(name) in names else name) for name in learned]
        self._cases = [[torch.as_tensor(a, device=device) for a in (c.codes, c.bits, c.known)] for c in pack.cases]
        self._hu = torch.as_tensor(HU_OF_CODE - AIR_HU, device=device)
        self._shape = recipe.patch_of(view)
        half_mm = (np.array(self._shape) - 1) / 2 * recipe.spacing_mm
        lines = [np.linspace(-half, half, _WARP_KNOTS if half else 1) for half in half_mm]
        self._lattice_mm = np.stack(np.meshgrid(*lines, indexing="ij"), -1)
        self._warp_mm = _WARP_SHARE * 2 * half_mm / (_WARP_KNOTS - 1) * (recipe.augment == "full")
        self._from_knots = [
            self._there(interpolation_weights(np.linspace(0, len(line) - 1, size), len(line), 1))
            for line, size in zip(lines, self._shape, strict=True)
        ]

    def batch(self, random: np.random.Generator, size: int | None = None) -> Batch:
        patches = [self._patch(self._placer.place(random), random) for _ in range(size or self._recipe.batch)]
        parts, across = (torch.stack(parts) for parts in zip(*patches, strict=True)), VIEW_AXES[self._view]
        return Batch(*(part if across is None else part.squeeze(2 + across) for part in parts))

    def _there(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self._device, non_blocking=True)

    def _patch(self, place: Placement, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        case, augment = self._pack.cases[place.case], self._recipe.augment == "full"
        warp_mm = random.normal(0, self._warp_mm * random.random(), self._lattice_mm.shape)
        knots = (place.centre_mm + (self._lattice_mm + warp_mm) @ place.matrix.T) / case.spacing_mm
        limits = np.array([[0, 0, 0], case.codes.shape])
        if augment and self._view != "axial" and random.random() < _CUT_SHARE:  # scans begin and end anywhere
            limits[random.integers(2), 0] = random.uniform(0.25, 0.75) * limits[1, 0]
        low = np.clip(np.floor(knots.min(axis=(0, 1, 2))), limits[0], limits[1] - 1).astype(int)
        high = np.clip(np.ceil(knots.max(axis=(0, 1, 2))) + 1, low + 1, limits[1]).astype(int)
        # grid_sample wants (x, y, z), running from -1 to 1 across the block's outer faces.
        unit = ((knots - low + 0.5) / (high - low) * 2 - 1)[..., ::-1].transpose(3, 0, 1, 2)
        points = _along_axes(self._there(unit), self._from_knots)
        within = points.abs() <= 1
        in_scan = within[0] & within[1] & within[2]
        hu = _sampled(self._image(place.case, low, high), points) * in_scan + AIR_HU
        if augment:
            hu = varied(hu, self._recipe.spacing_mm, random)
        if place.decoy:
            truth = torch.zeros(len(self._channels), *self._shape, device=self._device)
            return hu, truth, torch.ones_like(truth, dtype=torch.bool)
        channels, twins = (self._twins, self._channels) if place.mirrored else (self._channels, self._twins)
        truth = self._masks(place.case, channels, low, high, points) * in_scan
        # Beside the patient there is only air. Beyond the first and last slice nothing is known.
        known = self._known(place.case, channels, low, high, points) & within[2]
        if self._view == "sagittal":  # such a slice does not show its side, which is left to the other views' votes
            others = [twin if twin != own else None for own, twin in zip(channels, twins, strict=True)]
            known &= self._masks(place.case, others, low, high, points) == 0
        return hu, truth, known

    def _image(self, number: int, low: np.ndarray, high: np.ndarray) -> Tensor:
        """HU above air, between the outer faces of a block of voxels."""
        case, codes = self._pack.cases[number], self._cases[number][0]
        factors = np.ceil(case.spacing_mm / self._recipe.spacing_mm - 0.1).astype(int).clip(min=1)
        if self._pack.recipe.interpolation == "linear" or factors.max() == 1:
            return self._hu[codes[*map(slice, low, high)].int()][None]
        # A case that is coarser than the stage is refined with the kernel that will refine such a scan in use.
        first, last = np.maximum(low - 3, 0), np.minimum(high + 3, case.codes.shape)
        weights = [
            interpolation_weights((np.arange(size * factor) + 0.5) / factor - 0.5 + start, wider, 1, "lanczos")
            for size, factor, start, wider in zip(high - low, factors, low - first, last - first, strict=True)
        ]
        return _along_axes(self._hu[codes[*map(slice, first, last)].int()][None], list(map(self._there, weights)))

    def _masks(
        self, number: int, channels: Sequence[int | None], low: np.ndarray, high: np.ndarray, points: Tensor
    ) -> Tensor:
        """Interpolation is the dearest part of a patch, so it is spared for structures that lie elsewhere."""
        boxes, bits = survey(self._pack.cases[number]).boxes, self._cases[number][1][:, *map(slice, low, high)]
        near = ((boxes[:, 0] < high) & (boxes[:, 1] > low)).min(axis=1)
        rows = {row: channel for row, channel in enumerate(channels) if channel is not None and near[channel]}
        masks = torch.zeros(len(channels), *self._shape, device=self._device)
        if rows:
            block = torch.stack([bits[channel // 8] >> channel % 8 & 1 for channel in rows.values()])
            for row, values in zip(rows, _sampled(block.float(), points), strict=True):
                masks[row] = (values * 3 - 1).clamp_(0, 1)
        return masks

    def _known(self, number: int, channels: list[int], low: np.ndarray, high: np.ndarray, points: Tensor) -> Tensor:
        case, known = self._pack.cases[number], self._cases[number][2]
        depth = int(high[0] - low[0])
        slices = ((points[2] + 1) * (depth / 2)).long().clamp_(0, depth - 1)
        known = torch.stack([known[channel, low[0] : high[0]].take(slices) for channel in channels])
        if self._recipe.sampling == "region":
            boxes = survey(case).boxes[channels]
            regions = boxes + np.array([[-1], [1]]) * self._recipe.region_mm / case.spacing_mm
            corners = self._there(((regions - low) / (high - low) * 2 - 1)[..., ::-1])[..., None, None, None]
            known &= ((points >= corners[:, 0]) & (points <= corners[:, 1])).all(dim=1)
            known &= self._there(boxes.max(axis=(1, 2)))[:, None, None, None] > 0
        return known


def _along_axes(values: Tensor, weights: list[Tensor]) -> Tensor:
    """`values` is shaped (channels, z, y, x), and each of its last three axes is multiplied by a matrix."""
    slices, rows, columns = weights
    values = (slices @ values.flatten(2)).unflatten(2, values.shape[2:])
    return rows @ (values @ columns.T)


def _sampled(block: Tensor, points: Tensor) -> Tensor:
    return F.grid_sample(block[None], points.movedim(0, -1)[None], padding_mode="border", align_corners=False)[0]
