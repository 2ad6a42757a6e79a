"""A fold of nnU-Net version 1: a checkpoint, and the pickle beside it that repeats the plans."""

import re
from pathlib import Path
from typing import Any

from neckline.outcome.reading import read_object
from neckline.train.nnunet.pickles import read_checkpoint, read_pickle
from neckline.train.nnunet.trained import MAX_DEPTH, Layout, Plan, check_single_ct, check_trainer, known, unsupported

PLANS = "plans.pkl"
CHECKPOINT = "model_final_checkpoint.model"

_STAGE_ARGUMENT = 5  # of the trainer


def read_fold(path: Path) -> tuple[Plan, dict[str, Any]]:
    """The plan and the tensors.

    A checkpoint does not tell whether training mirrored. Mirroring a model that was trained without would mix left
    and right, so it is left off.
    """
    saved = read_pickle(path.with_name(f"{CHECKPOINT}.pkl"))
    plans, trainer = saved["plans"], saved["name"]
    if "Cascade" in trainer:
        raise unsupported(f"a cascade ({trainer})")
    check_trainer(trainer)
    if not trainer.startswith("nnUNetTrainerV2") or re.search("Resenc|Regions|MMS", trainer):
        raise unsupported(f"the architecture of the trainer {trainer}")
    intensities = (plans["dataset_properties"]["intensityproperties"] or {}).get(0, {})
    check_single_ct(list(plans["modalities"].values()), intensities.get("mn", 0))
    stage = plans["plans_per_stage"][saved["init"][_STAGE_ARGUMENT] or 0]
    axes = len(stage["patch_size"])
    usual = "GenericPreprocessor" if axes == 3 else "PreprocessorFor2D"
    known("preprocessor", plans.get("preprocessor_name") or usual, [usual])
    export = plans.get("segmentation_export_params", {})
    configuration = {
        "name": f"{axes}d",
        "version": 1,
        "transpose": plans.get("transpose_forward") or (0, 1, 2),
        "spacing_mm": stage["current_spacing"][-axes:],
        "window": stage["patch_size"],
        "normalisation": _normalisation(plans, intensities),
        "score_resampling": {
            "order": export.get("interpolation_order", 1),
            "order_across": export.get("interpolation_order_z", 0),
            "by_slice": export.get("force_separate_z"),
        },
    }
    if max(len(stage["pool_op_kernel_sizes"]), plans.get("conv_per_stage", 2)) > MAX_DEPTH:
        raise unsupported(f"over {MAX_DEPTH} stages, or blocks in a stage")
    layout = _layout([[1] * axes, *stage["pool_op_kernel_sizes"]], plans.get("conv_per_stage", 2))
    labels = _labels(path.parents[1] / "dataset.json", plans["num_classes"])
    return Plan(layout, configuration, labels), read_checkpoint(path)["state_dict"]


def _labels(dataset: Path, count: int) -> dict[int, str]:
    """Version 1 keeps no names with a model, but its `dataset.json` may have been put there."""
    names = read_object(dataset)["labels"] if dataset.is_file() else {}
    return {label: names.get(str(label), f"label_{label}") for label in range(1, min(count, 2**16) + 1)}


def _normalisation(plans: dict[str, Any], intensities: dict[str, float]) -> dict[str, Any]:
    name = plans["normalization_schemes"][0]
    known("normalisation", name, ["CT", "CT2", "noNorm", "nonCT"])
    if name == "noNorm":
        return {}
    if plans["use_mask_for_norm"][0]:
        raise unsupported("normalisation within a mask (use_mask_for_norm)")
    if name == "nonCT":
        return {"scheme": "z-score"}
    limits = intensities["percentile_00_5"], intensities["percentile_99_5"]
    if name == "CT2":
        return {"scheme": "z-score-within", "limits_hu": limits}
    return {"limits_hu": limits, "mean_hu": intensities["mean"], "deviation_hu": intensities["sd"]}


def _layout(strides: list[list[int]], convolutions: int) -> Layout:
    def last_apart(stage: str) -> list[str]:
        return [*(f"{stage}.0.blocks.{n}" for n in range(max(convolutions - 1, 1))), f"{stage}.1.blocks.0"]

    levels = range(len(strides) - 1)
    encoder = [[f"conv_blocks_context.{level}.blocks.{n}" for n in range(convolutions)] for level in levels]
    return Layout(
        strides=strides,
        encoder=[*encoder, last_apart(f"conv_blocks_context.{len(levels)}")],
        ups=[f"tu.{level}" for level in levels],
        decoder=[last_apart(f"conv_blocks_localization.{level}") for level in levels],
        head=f"seg_outputs.{levels[-1]}",
        spare=r"^seg_outputs\.",
        norm="instnorm",
        softmax=True,
    )
