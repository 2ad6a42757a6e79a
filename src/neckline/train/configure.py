"""A recipe from the data, the hardware and the time, by rules like nnU-Net's, with the reason for each choice."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from neckline.train.fingerprint import Fingerprint
from neckline.train.hardware import Hardware
from neckline.train.recipe import WINDOWS_HU, Recipe, StageRecipe

Design = Literal["3d", "axial", "three-view"]


class _Size(NamedTuple):
    widths: tuple[int, ...]
    edge: int  # of a cube with the patch's voxels
    batch: int
    least_steps: int  # with fewer, the next smaller size does better


# A small network that takes many steps beats a large one that takes few.
_SIZES = (
    _Size((8, 16, 32, 64), 32, 2, 0),
    _Size((16, 32, 64, 96), 32, 2, 1200),
    _Size((16, 32, 64, 96), 48, 2, 3000),
    _Size((16, 32, 64, 128, 192), 64, 4, 5000),
    _Size((16, 32, 64, 128, 192), 88, 8, 6000),
    _Size((32, 64, 128, 256, 320), 112, 4, 20000),
)
_CPU_MINUTES, _GPU_MINUTES = 20, 60  # per fold, without a budget
_MOST_STEPS = 60_000
_LONG_RUN_STEPS = 5000  # from here on a network can learn its cases by heart
_CONTEXT_MM, _LEAST_CONTEXT_MM = 110, 64  # that a patch spans; the least, for the sake of small organs
_VOXELS_ACROSS = 4, 20  # an organ: too few to draw it, and more than help
_SLICES_PER_PATCH = 8  # a 2D batch has this many slices for each patch of a 3D one
_LOCATING = StageRecipe((5, 5, 5), (48, 48, 48), (16, 32, 64, 96), 4, 1, organ_share=0.45, decoy_share=0.15)
_LOCATING_SHARE = 0.15  # of the time
_LOCATABLE_CC = 2
_LARGE_SCAN_VOXELS = 5e6


@dataclass(frozen=True)
class Request:
    """What the user has fixed."""

    minutes: float | None = None
    folds: int = 1
    design: Design | None = None
    start: Recipe | None = None  # of the model to start from


def configured(data: Fingerprint, hardware: Hardware, request: Request) -> tuple[Recipe, list[str]]:
    minutes = request.minutes or (_GPU_MINUTES if hardware.is_gpu else _CPU_MINUTES) * request.folds
    seconds = 60 * minutes / request.folds
    reasons = [f"Time: {'' if request.minutes else 'roughly '}{minutes:g} min on {hardware.name}."]
    if request.start:
        recipe = request.start
        stages = [_lightened(stage, hardware, seconds, len(data.volumes_cc)) for stage in recipe.stages]
        reasons.append("Spacing, networks and windows: those of the model that training starts from.")
    else:
        stages = _stages(data, hardware, seconds, request.design or "3d", reasons)
        recipe = Recipe(tuple(stages), windows_hu=(_window(data, reasons), WINDOWS_HU[1]))
    shares = (1,) if len(stages) == 1 else (_LOCATING_SHARE, 1 - _LOCATING_SHARE)
    steps = [_steps(stage, hardware, seconds * share) for stage, share in zip(stages, shares, strict=True)]
    last = stages[-1]
    reasons.append(
        f"Network: {last.design}, widths {list(last.widths)}, patch {_by(last.patch)}, batch {last.batch}, sized to "
        f"the memory and to that time, which gives about {steps[-1]:,} steps."
    )
    if steps[-1] < _SIZES[1].least_steps / 2:
        reasons.append("That is few, so expect a poor model. Give it more --minutes.")
    # With a budget the clock ends the run, so the steps only have to be enough for a machine that is faster.
    spare = 3 if request.minutes else 1
    stages = [
        replace(_tuned(stage, count, bool(request.start)), steps=min(spare * count, _MOST_STEPS))
        for stage, count in zip(stages, steps, strict=True)
    ]
    return replace(recipe, stages=tuple(stages), folds=request.folds, structures=()), reasons


def with_design(stage: StageRecipe, design: Design) -> StageRecipe:
    if (stage.design == "3d") == (design == "3d"):
        return replace(stage, design=design)
    batch = max(stage.batch // _SLICES_PER_PATCH, 2) if design == "3d" else stage.batch * _SLICES_PER_PATCH
    return replace(stage, design=design, batch=batch)


def _stages(
    data: Fingerprint, hardware: Hardware, seconds: float, design: Design, reasons: list[str]
) -> list[StageRecipe]:
    options = [(size, _drawing(data, size, design)) for size in _SIZES]
    affordable = [
        stage
        for size, stage in options
        if hardware.holds(stage, len(data.volumes_cc)) and _steps(stage, hardware, seconds) >= size.least_steps
    ]
    stage = affordable[-1] if affordable else options[0][1]
    name, across_mm = _smallest(data)
    why = "the cases' median"
    if stage.spacing_mm != data.spacing_mm:
        why = f"coarser than the cases' median of {_by(data.spacing_mm)}, so that a patch shows enough around an organ"
    reasons.append(
        f"Spacing: {_by(stage.spacing_mm)} mm, {why}. The smallest organ, {name}, is {across_mm:.0f} mm across."
    )
    if across_mm < _VOXELS_ACROSS[0] * min(stage.spacing_mm):
        remedy = "finer scans" if stage.spacing_mm == data.spacing_mm else "more time or a GPU"
        reasons.append(f"That is too coarse to draw {name} well, which takes {remedy}.")
    large = math.prod(data.extent_mm) / math.prod(stage.spacing_mm) > _LARGE_SCAN_VOXELS
    narrow = (np.multiply(stage.patch, stage.spacing_mm) < np.minimum(data.extent_mm, 0.8 * _CONTEXT_MM)).any()
    visible = sum(volume >= _LOCATABLE_CC for volume in data.volumes_cc.values()) >= min(len(data.volumes_cc), 3)
    if not (large or narrow):
        reasons.append("No locating stage: one network can search a whole scan at this spacing.")
    elif not visible or _steps(_LOCATING, hardware, seconds * _LOCATING_SHARE) < _SIZES[1].least_steps / 2:
        lack = "there is no time to train one" if visible else "the organs are too small for one"
        reasons.append(f"No locating stage: {lack}.")
    else:
        need = (
            "whole scans are large at the drawing one's spacing" if large else "the drawing one sees little around it"
        )
        reasons.append(f"A locating stage at 5 mm comes first, since {need}.")
        return [_LOCATING, stage]
    return [stage]


def _smallest(data: Fingerprint) -> tuple[str, float]:
    """With the diameter of a ball of its volume."""
    name = min(data.volumes_cc, key=data.volumes_cc.__getitem__)
    return name, (6000 * data.volumes_cc[name] / math.pi) ** (1 / 3)


def _drawing(data: Fingerprint, size: _Size, design: Design) -> StageRecipe:
    edge, across_mm = size.edge * (1 if design == "3d" else 1.5), _smallest(data)[1]
    for_context = np.clip(across_mm / _VOXELS_ACROSS[0], _LEAST_CONTEXT_MM / edge, _CONTEXT_MM / edge)
    spacing = np.maximum(data.spacing_mm, max(for_context, across_mm / _VOXELS_ACROSS[1]))
    # Resampling blurs, so a spacing near the cases' own becomes that.
    spacing = np.where(spacing * 0.75 < data.spacing_mm, data.spacing_mm, spacing.round(1))
    # Thick slices are left alone until the other axes have caught up with them.
    flat = int(np.clip(np.log2(spacing[0] / spacing[1:].min()) + 0.25, 0, 2)) if design == "3d" else 0
    wanted = np.minimum(edge * np.cbrt(spacing.prod()), data.extent_mm) / spacing
    levels = int(np.clip(np.log2(wanted[1:].min() / 3) + 1, 3, len(size.widths)))  # 3 voxels or more remain
    multiple = 2 ** np.array([levels - 1 - flat, levels - 1, levels - 1])
    z, y, x = (np.maximum(np.round(wanted / multiple), 2) * multiple).astype(int).tolist()
    stage = StageRecipe(tuple(spacing.tolist()), (z, y, x), size.widths[:levels], size.batch, 1, flat)
    return with_design(stage, design)


def _lightened(stage: StageRecipe, hardware: Hardware, seconds: float, outputs: int) -> StageRecipe:
    """The same network on smaller batches, then on smaller patches, until it fits."""
    while not hardware.holds(stage, outputs) or _steps(stage, hardware, seconds) < _SIZES[1].least_steps:
        axis = int(np.argmax(np.divide(stage.patch, stage.multiple) * (np.array(stage.patch) > 48)))
        if stage.batch > (2 if stage.design == "3d" else 2 * _SLICES_PER_PATCH):
            stage = replace(stage, batch=max(stage.batch // 2, 2))
        elif stage.patch[axis] > max(48, 2 * stage.multiple[axis]):
            z, y, x = (size - stage.multiple[axis] * (at == axis) for at, size in enumerate(stage.patch))
            stage = replace(stage, patch=(z, y, x))
        else:
            break
    return stage


def _steps(stage: StageRecipe, hardware: Hardware, seconds: float) -> int:
    """Of each of the stage's networks, to two digits."""
    count = max(seconds / len(stage.views) / hardware.step_seconds(stage), 1)
    return min(int(float(f"{count:.2g}")), _MOST_STEPS)


def _tuned(stage: StageRecipe, steps: int, started: bool) -> StageRecipe:
    if started:
        return replace(stage, learning_rate=StageRecipe.learning_rate)  # of which trained weights get a tenth
    if steps < _LONG_RUN_STEPS:
        return replace(stage, learning_rate=0.01)
    return stage if stage is _LOCATING else replace(stage, dropout=0.2, weight_decay=0.2)


def _window(data: Fingerprint, reasons: list[str]) -> tuple[float, float]:
    low, high = data.foreground_hu
    if low < 0 < high:
        low, high = max(low, -300), min(high, 300)  # air and bone at an organ's edge are in the wide window
    margin = max(200 - (high - low), 0) / 2
    window = float(round(low - margin, -1)), float(round(high + margin, -1))
    reasons.append(
        f"Intensities: {window[0]:.0f} to {window[1]:.0f} HU, from the organs' 0.5th and 99.5th percentiles, beside a "
        "wide window for air and bone."
    )
    return window


def _by(values: tuple[float, ...]) -> str:
    return " x ".join(f"{value:g}" for value in values)
