"""The U-Nets, in 2D and 3D."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from neckline.models.bundle import VIEW_AXES, View
from neckline.train.recipe import WINDOWS_HU, StageRecipe

_PRIOR_LOGIT = -5.0  # nearly every voxel is background


@dataclass(frozen=True)
class _Layers:
    """Makes layers for a number of axes."""

    axes: int
    folded: bool

    def convolution(self, inputs: int, outputs: int, stride: tuple[int, ...] | None = None) -> nn.Sequential:
        # An even kernel when halving keeps the coarse voxel centred on the fine ones.
        kind = getattr(nn, f"Conv{self.axes}d")
        convolution = kind(inputs, outputs, stride or 3, stride or 1, padding=int(not stride), bias=self.folded)
        # Batch norm folds into the convolution on export, and makes the result independent of the size of the crop.
        norm = nn.Identity() if self.folded else getattr(nn, f"BatchNorm{self.axes}d")(outputs)
        return nn.Sequential(convolution, norm)

    def layer(self, inputs: int, outputs: int, stride: tuple[int, ...] | None = None) -> nn.Sequential:
        return self.convolution(inputs, outputs, stride).append(nn.ReLU(inplace=True))

    def pair(self, inputs: int, outputs: int, dropout: float = 0) -> nn.Sequential:
        return nn.Sequential(self.layer(inputs, outputs), self.dropout(dropout), self.layer(outputs, outputs))

    def dropout(self, share: float) -> nn.Module:
        return getattr(nn, f"Dropout{self.axes}d")(share)

    def pool(self, stride: tuple[int, ...]) -> nn.Module:
        return getattr(nn, f"MaxPool{self.axes}d")(stride)

    def up(self, inputs: int, outputs: int, stride: tuple[int, ...]) -> nn.Module:
        return getattr(nn, f"ConvTranspose{self.axes}d")(inputs, outputs, stride, stride, bias=False)


class Residual(nn.Module):
    def __init__(self, make: _Layers, width: int, dropout: float) -> None:
        super().__init__()
        self.branch = nn.Sequential(make.layer(width, width), make.dropout(dropout), make.convolution(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))


class UNet(nn.Module):
    """From HU to an independent logit per structure, so outputs may overlap.

    With residual blocks, the costly top level is kept thin. Plain blocks are Ronneberger's, padded and with batch norm.
    A `folded` network has biases in place of batch norm, as an exported one has.
    """

    def __init__(
        self,
        recipe: StageRecipe,
        outputs: int,
        view: View = "3d",
        windows_hu: Sequence[tuple[float, float]] = WINDOWS_HU,
        folded: bool = False,
    ) -> None:
        super().__init__()
        axes = [axis for axis in range(3) if axis != VIEW_AXES[view]]
        self.windows_hu, self.multiple = windows_hu, [recipe.multiple[axis] for axis in axes]
        self.layout = torch.channels_last_3d if view == "3d" else torch.channels_last
        self._joins_skips = recipe.blocks == "plain"
        make, widths, dropout = _Layers(len(axes), folded), recipe.widths, recipe.dropout
        strides = [tuple(stride[axis] for axis in axes) for stride in recipe.strides]
        levels = list(zip(widths, widths[1:], strides, strict=False))
        self.stem = (make.pair if self._joins_skips else make.layer)(len(windows_hu), widths[0])
        self.downs = nn.ModuleList(
            nn.Sequential(make.pool(stride), make.pair(fine, coarse, dropout))
            if self._joins_skips
            else nn.Sequential(make.layer(fine, coarse, stride), Residual(make, coarse, dropout))
            for fine, coarse, stride in levels
        )
        self.ups = nn.ModuleList(make.up(coarse, fine, stride) for fine, coarse, stride in levels)
        self.merges = nn.ModuleList(
            [make.pair(2 * width, width) for width in widths[:-1]]
            if self._joins_skips
            else [make.layer(widths[0], widths[0]), *(Residual(make, width, dropout) for width in widths[1:-1])]
        )
        self.head = getattr(nn, f"Conv{len(axes)}d")(widths[0], outputs, 1)
        nn.init.constant_(self.head.bias, _PRIOR_LOGIT)

    def forward(self, hu: Tensor) -> Tensor:
        windows = torch.cat([(hu.clamp(low, high) - low) * (2 / (high - low)) for low, high in self.windows_hu], dim=1)
        skips = [self.stem(windows.contiguous(memory_format=self.layout) if self.training else windows)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for up, merge in zip(self.ups[::-1], self.merges[::-1], strict=True):
            skip = skips.pop()
            features = merge(torch.cat([up(features), skip], dim=1) if self._joins_skips else up(features) + skip)
        return self.head(features)
