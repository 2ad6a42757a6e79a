"""The loss for partly labelled data."""

from torch import Tensor
from torch.nn import functional as F

_CROSS_ENTROPY_WEIGHT = 10  # organs fill about a hundredth of a patch


def partial_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Soft Dice per structure over the batch, plus cross-entropy. Voxels that are not `known` have no effect."""
    logits, weights, axes = logits.float(), known.float(), (0, 2, 3, 4)
    truth, predicted = truth * weights, logits.sigmoid() * weights
    size = truth.sum(axes)
    dice = 2 * (predicted * truth).sum(axes) / (predicted.sum(axes) + size + 1)
    errors = F.binary_cross_entropy_with_logits(logits, truth, weights, reduction="none").sum(axes)
    return ((1 - dice) * (size > 0) + _CROSS_ENTROPY_WEIGHT * errors / weights.sum(axes).clamp(min=1)).mean()
