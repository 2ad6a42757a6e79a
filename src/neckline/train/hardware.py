"""What this machine can train, and roughly how fast.

Speeds are nominal and never timed, so that a resumed run and every process of a spread one choose the same recipe.
"""

import math
import os
from dataclasses import dataclass

from neckline.train.recipe import StageRecipe
from neckline.train.spread import process_count

_CORE_FLOPS, _CORE_BFLOAT16_FLOPS = 5e10, 1.2e11
_GPU_UNIT_FLOPS, _GPU_UNIT_BFLOAT16_FLOPS = 6e10, 2.5e11  # per multiprocessor
_PATCH_FLOPS = 3e4  # per voxel: cutting and varying it takes as long as this many operations of a network
_CPU_STEP_SECONDS, _GPU_STEP_SECONDS = 0.01, 0.025  # launching a step, however small


@dataclass(frozen=True)
class Hardware:
    """As one process has it."""

    name: str
    flops: float  # that training achieves
    memory_bytes: float
    is_gpu: bool = False

    def step_seconds(self, stage: StageRecipe) -> float:
        launch = _GPU_STEP_SECONDS if self.is_gpu else _CPU_STEP_SECONDS
        # A multiplication and an addition each, once forwards and twice backwards.
        return launch + _voxels(stage) * (6 * _products_per_voxel(stage) + _PATCH_FLOPS) / self.flops

    def holds(self, stage: StageRecipe, outputs: int) -> bool:
        """Half of the memory is left for the cases."""
        return _voxels(stage) * (50 * stage.widths[0] + 60 * outputs) < self.memory_bytes / 2


def this_machine() -> Hardware:
    import torch

    if torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(0)
        flops = gpu.multi_processor_count * (_GPU_UNIT_BFLOAT16_FLOPS if gpu.major >= 8 else _GPU_UNIT_FLOPS)
        return Hardware(f"a GPU with {gpu.total_memory / 2**30:.0f} GB", flops, gpu.total_memory, is_gpu=True)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 * 2**30
    each = _CORE_BFLOAT16_FLOPS if torch.cpu._is_avx512_bf16_supported() else _CORE_FLOPS
    # Small convolutions do not keep many cores busy.
    return Hardware(f"{cores} CPU cores", each * (cores / process_count()) ** 0.8, memory / process_count())


def _voxels(stage: StageRecipe) -> int:
    return stage.batch * math.prod(stage.patch_of(stage.views[0]))


def _products_per_voxel(stage: StageRecipe) -> float:
    """One convolution on the top level, and four on each below."""
    flat = stage.design != "3d"
    products, share = float(stage.widths[0] ** 2), 1.0
    for width, stride in zip(stage.widths[1:], stage.strides, strict=True):
        share /= 4 if flat else math.prod(stride)
        products += 4 * width**2 * share
    return products * (9 if flat else 27)
