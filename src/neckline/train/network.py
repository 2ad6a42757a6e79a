"""The 3D U-Net."""

import torch
from torch import Tensor, nn

from neckline.train.recipe import StageRecipe

_WINDOWS_HU = ((-200.0, 250.0), (-1000.0, 1400.0))
_PRIOR_LOGIT = -5.0  # nearly every voxel is background


def _convolution(inputs: int, outputs: int, stride: tuple[int, ...] = (1, 1, 1)) -> nn.Sequential:
    # An even kernel when halving keeps the coarse voxel centred on the fine ones.
    z, y, x = stride
    kernel = (3, 3, 3) if max(stride) == 1 else (z, y, x)
    convolution = nn.Conv3d(inputs, outputs, kernel, (z, y, x), padding=int(max(stride) == 1), bias=False)
    # Batch norm folds into the convolution on export, and makes the result independent of the size of the crop.
    return nn.Sequential(convolution, nn.BatchNorm3d(outputs))


def _layer(inputs: int, outputs: int, stride: tuple[int, ...] = (1, 1, 1)) -> nn.Sequential:
    return _convolution(inputs, outputs, stride).append(nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.branch = nn.Sequential(_layer(width, width), nn.Dropout3d(dropout), _convolution(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.branch(features))


class UNet(nn.Module):
    """From HU to an independent logit per structure, so outputs may overlap. The costly top level is kept thin."""

    def __init__(self, recipe: StageRecipe, outputs: int) -> None:
        super().__init__()
        widths = recipe.widths
        levels = list(zip(widths, widths[1:], recipe.strides, strict=False))
        self.stem = _layer(len(_WINDOWS_HU), widths[0])
        self.downs = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, stride), Residual(coarse, recipe.dropout))
            for fine, coarse, stride in levels
        )
        self.ups = nn.ModuleList(
            nn.ConvTranspose3d(coarse, fine, (z, y, x), (z, y, x), bias=False) for fine, coarse, (z, y, x) in levels
        )
        self.merges = nn.ModuleList(
            [_layer(widths[0], widths[0]), *(Residual(width, recipe.dropout) for width in widths[1:-1])]
        )
        self.head = nn.Conv3d(widths[0], outputs, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, _PRIOR_LOGIT)

    def forward(self, hu: Tensor) -> Tensor:
        windows = torch.cat([(hu.clamp(low, high) - low) * (2 / (high - low)) for low, high in _WINDOWS_HU], dim=1)
        skips = [self.stem(windows.contiguous(memory_format=torch.channels_last_3d) if self.training else windows)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for up, merge in zip(self.ups[::-1], self.merges[::-1], strict=True):
            features = merge(up(features) + skips.pop())
        return self.head(features)
