"""A fold of nnU-Net version 2: `plans.json`, `dataset.json` and a checkpoint."""

from pathlib import Path
from typing import Any

from neckline.outcome.reading import read_object
from neckline.train.nnunet.pickles import read_checkpoint
from neckline.train.nnunet.trained import MAX_DEPTH, Layout, Plan, check_single_ct, check_trainer, known, unsupported

PLANS = "plans.json"
CHECKPOINT = "checkpoint_final.pth"

# Readers that do not reorient give the network what was stored, which is taken to be a stack of DICOM slices.
_ORIENTATIONS = {
    "SimpleITKIO": "SPL",
    "NibabelIO": "SPL",
    "SimpleITKIOWithReorient": "SAR",
    "NibabelIOWithReorient": "SAR",
}
_SCHEMES = {
    "CTNormalization": "fixed",
    "NoNormalization": "fixed",
    "ZScoreNormalization": "z-score",
    "RescaleTo01Normalization": "range",
}
_SLOPES = {"LeakyReLU": 0.01, "ReLU": 0.0}
_NETWORK_SETTINGS = {
    *("n_stages", "features_per_stage", "kernel_sizes", "strides", "conv_op", "conv_bias", "stem_channels"),
    *("n_conv_per_stage", "n_blocks_per_stage", "n_conv_per_stage_decoder", "deep_supervision"),
    *("norm_op", "norm_op_kwargs", "dropout_op", "dropout_op_kwargs", "nonlin", "nonlin_kwargs"),
}


def read_fold(path: Path) -> tuple[Plan, dict[str, Any]]:
    """The plan and the tensors."""
    plans, dataset = (read_object(path.parents[1] / name) for name in (PLANS, "dataset.json"))
    checkpoint = read_checkpoint(path)
    check_trainer(checkpoint["trainer_name"])
    name = checkpoint["init_args"]["configuration"]
    settings = _inherited(plans["configurations"], name)
    if settings.get("previous_stage"):
        raise unsupported(f"a cascade ({name} follows {settings['previous_stage']})")
    intensities = plans["foreground_intensity_properties_per_channel"]["0"]
    check_single_ct(list((dataset.get("channel_names") or dataset["modality"]).values()), intensities["min"])
    known("preprocessor", settings["preprocessor_name"], ["DefaultPreprocessor"])
    known("label manager", plans.get("label_manager", "LabelManager"), ["LabelManager"])
    known("image reader", plans["image_reader_writer"], _ORIENTATIONS)
    configuration = {
        "name": name,
        "version": 2,
        "transpose": plans["transpose_forward"],
        "spacing_mm": settings["spacing"],
        "window": settings["patch_size"],
        "normalisation": _normalisation(settings, intensities),
        "image_resampling": _resampling(settings, "resampling_fn_data"),
        "score_resampling": _resampling(settings, "resampling_fn_probabilities"),
    }
    mirror_axes = tuple(checkpoint.get("inference_allowed_mirroring_axes") or ())
    orientation = _ORIENTATIONS[plans["image_reader_writer"]]
    plan = Plan(_layout(settings), configuration, *_labels(dataset), orientation, mirror_axes)
    return plan, checkpoint["network_weights"]


def _inherited(configurations: dict[str, Any], name: str, heirs: tuple[str, ...] = ()) -> dict[str, Any]:
    if name in heirs:
        raise ValueError(f"the configuration {name} inherits from itself")
    own = configurations[name]
    return _inherited(configurations, own["inherits_from"], (*heirs, name)) | own if "inherits_from" in own else own


def _labels(dataset: dict[str, Any]) -> tuple[dict[int, str], tuple[int, ...]]:
    """Names by id, and the ids that regions paint."""
    listed = {name: ids if isinstance(ids, list) else [ids] for name, ids in dataset["labels"].items()}
    drawn = {name: ids for name, ids in listed.items() if name != "ignore" and any(map(int, ids))}
    if all(len(ids) == 1 for ids in drawn.values()):
        return {int(ids[0]): name for name, ids in drawn.items()}, ()
    order = tuple(map(int, dataset["regions_class_order"]))
    return dict(zip(order, drawn, strict=True)), order


def _normalisation(settings: dict[str, Any], intensities: dict[str, float]) -> dict[str, Any]:
    name = settings["normalization_schemes"][0]
    known("normalisation", name, _SCHEMES)
    if name == "ZScoreNormalization" and settings["use_mask_for_norm"][0]:
        raise unsupported("normalisation within a mask (use_mask_for_norm)")
    if name != "CTNormalization":
        return {"scheme": _SCHEMES[name]}
    limits = intensities["percentile_00_5"], intensities["percentile_99_5"]
    return {"limits_hu": limits, "mean_hu": intensities["mean"], "deviation_hu": intensities["std"]}


def _resampling(settings: dict[str, Any], key: str) -> dict[str, Any]:
    known("resampling function", settings[key], ["resample_data_or_seg_to_shape"])
    options = dict(settings[f"{key}_kwargs"])
    found = {
        "order": options.pop("order", 3),
        "order_across": options.pop("order_z", 0),
        "by_slice": options.pop("force_separate_z", False),
    }
    for option in options.items():
        known("resampling setting", option, [("is_seg", False), ("separate_z_anisotropy_threshold", 3)])
    return found


def _architecture(settings: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The class and its arguments, from either dialect of plans."""
    if "architecture" in settings:
        return settings["architecture"]["network_class_name"], settings["architecture"]["arch_kwargs"]
    return f"dynamic_network_architectures.{settings['UNet_class_name']}", {
        "n_stages": len(settings["n_conv_per_stage_encoder"]),
        "strides": settings["pool_op_kernel_sizes"],
        "n_conv_per_stage": settings["n_conv_per_stage_encoder"],
        "n_conv_per_stage_decoder": settings["n_conv_per_stage_decoder"],
        "norm_op": "InstanceNorm3d",
        "nonlin": "LeakyReLU",
    }


def _layout(settings: dict[str, Any]) -> Layout:
    name, network = _architecture(settings)
    kind, norm, nonlinearity = (str(path).split(".")[-1] for path in (name, network["norm_op"], network["nonlin"]))
    if kind not in ("PlainConvUNet", "ResidualEncoderUNet") or not name.startswith("dynamic_network_architectures."):
        raise unsupported(f"the architecture {name}")
    known("norm", norm, ["InstanceNorm2d", "InstanceNorm3d"])
    known("nonlinearity", nonlinearity, _SLOPES)
    for setting, value in network.items():
        if value:
            known("network setting", setting, _NETWORK_SETTINGS)
    stages, plain = network["n_stages"], kind == "PlainConvUNet"
    down = _each(network.get("n_blocks_per_stage") or network["n_conv_per_stage"], stages)
    up = _each(network["n_conv_per_stage_decoder"], stages - 1)
    unit = "0.convs" if plain else "blocks"
    return Layout(
        strides=[_each(stride, len(settings["patch_size"])) for stride in _each(network["strides"], stages)],
        encoder=[[f"encoder.stages.{stage}.{unit}.{n}" for n in range(count)] for stage, count in enumerate(down)],
        ups=[f"decoder.transpconvs.{stage}" for stage in range(stages - 1)],
        decoder=[[f"decoder.stages.{stage}.convs.{n}" for n in range(count)] for stage, count in enumerate(up)],
        head=f"decoder.seg_layers.{stages - 2}",
        spare=r"^decoder\.(encoder|seg_layers)\.|\.all_modules\.",
        stem=None if plain else "encoder.stem.convs.0",
        slope=(network.get("nonlin_kwargs") or {}).get("negative_slope", _SLOPES[nonlinearity]),
        epsilon=(network.get("norm_op_kwargs") or {}).get("eps", 1e-5),
    )


def _each(value: Any, count: int) -> list[Any]:
    values = [value] * min(count, MAX_DEPTH + 1) if isinstance(value, int) else value
    if max(count, len(values), *(each for each in values if isinstance(each, int))) > MAX_DEPTH:
        raise unsupported(f"over {MAX_DEPTH} stages, or blocks in a stage")
    return values
