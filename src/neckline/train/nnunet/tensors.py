"""A checkpoint's tensors, each of which has to be accounted for."""

import re
from collections.abc import Mapping

import numpy as np
import torch

from neckline.outcome.errors import RefusedError
from neckline.train.nnunet.trained import unsupported

MAX_WEIGHTS = 400_000_000  # an ONNX file ends at 2 GB; nnU-Net's largest preset has a third of this
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")  # of parallel and of compiled training


class Tensors:
    def __init__(self, saved: Mapping[str, torch.Tensor]) -> None:
        self._left = {_WRAPPERS.sub("", name): tensor for name, tensor in saved.items()}
        self._weights = 0

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def take(self, name: str, *leading: int | None) -> np.ndarray:
        """`leading` are the sizes that its first axes must have."""
        if name not in self._left:
            raise unsupported(f"an architecture other than its plans describe (it has no tensor {name})")
        tensor = self._left.pop(name)
        if any(size not in (None, found) for size, found in zip(leading, tensor.shape, strict=False)):
            raise unsupported(f"an architecture other than its plans describe ({name} is {tuple(tensor.shape)})")
        self._weights += tensor.numel()
        if self._weights > MAX_WEIGHTS:
            raise unsupported(f"over {MAX_WEIGHTS // 10**6} million weights")
        values = tensor.detach().float().numpy()
        if not np.isfinite(values).all():
            raise RefusedError(f"The model's {name} holds values that are not numbers. Train the model again.")
        return values

    def bias(self, layer: str, size: int) -> np.ndarray:
        return self.take(f"{layer}.bias", size) if f"{layer}.bias" in self else np.zeros(size, np.float32)

    def check_all_used(self, spare: str) -> None:
        if unused := [name for name in self._left if not re.search(spare, name)]:
            raise unsupported(f"an architecture other than its plans describe (it also has a tensor {unused[0]})")
