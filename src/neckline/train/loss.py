"""The loss for partly labelled data."""

from typing import Any

import torch
from torch import Tensor

_CROSS_ENTROPY_WEIGHT = 10  # organs fill about a hundredth of a patch
_SURE_LOGIT = 15.0  # beyond it, float32 rounds a probability to 1


def partial_loss(logits: Tensor, truth: Tensor, known: Tensor, cross_entropy: bool = True) -> Tensor:
    """Soft Dice per structure over the batch, plus cross-entropy. Voxels that are not `known` have no effect."""
    return _Loss.apply(logits, truth, known, _CROSS_ENTROPY_WEIGHT * cross_entropy)


class _Loss(torch.autograd.Function):
    """The gradient is written out: autograd's many passes over every voxel took a quarter of a step on a CPU."""

    @staticmethod
    def forward(context: Any, logits: Tensor, truth: Tensor, known: Tensor, entropy_weight: float) -> Tensor:
        def total(values: Tensor) -> Tensor:
            return values.sum((0, *range(2, values.ndim)), keepdim=True)

        scratch = logits.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        weights = known.float()
        truth, predicted = truth * weights, scratch.clamp_(-_SURE_LOGIT, _SURE_LOGIT).sigmoid().mul_(weights)
        size, per_voxel = total(truth), entropy_weight / total(weights).clamp(min=1)
        errors = -total(scratch.mul_(truth)) - total(torch.neg(predicted, out=scratch).add_(1).log_())
        both = total(predicted) + size + 1
        dice = 2 * total(torch.mul(predicted, truth, out=scratch)) / both
        drawn, outputs = (size > 0) / both, logits.shape[1]
        gradient = torch.addcmul(dice * drawn / outputs, truth, -2 * drawn / outputs, out=weights)
        gradient *= torch.addcmul(predicted, predicted, predicted, value=-1, out=scratch)
        gradient.addcmul_(predicted.sub_(truth), per_voxel / outputs)
        context.save_for_backward(gradient)  # as float32: float16 would lose it before it is scaled
        return ((1 - dice) * (size > 0) + per_voxel * errors).mean()

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor, None, None, None]:
        return context.saved_tensors[0] * outer[0], None, None, None
