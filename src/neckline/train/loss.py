"""The loss for partly labelled data."""

from torch import Tensor
from torch.nn import functional as F

_CROSS_ENTROPY_WEIGHT = 10  # organs fill about a hundredth of a patch


def partial_loss(logits: Tensor, truth: Tensor, known: Tensor, cross_entropy: bool = True) -> Tensor:
    """Soft Dice per structure over the batch, plus cross-entropy. Voxels that are not `known` have no effect."""
    # With a few channels last, every sum over a channel would be several times slower.
    logits, weights, axes = logits.contiguous().float(), known.float(), (0, *range(2, logits.ndim))
    truth, predicted = truth * weights, logits.sigmoid() * weights
    size = truth.sum(axes)
    loss = (1 - 2 * (predicted * truth).sum(axes) / (predicted.sum(axes) + size + 1)) * (size > 0)
    if cross_entropy:
        errors = F.binary_cross_entropy_with_logits(logits, truth, weights, reduction="none").sum(axes)
        loss = loss + _CROSS_ENTROPY_WEIGHT * errors / weights.sum(axes).clamp(min=1)
    return loss.mean()
