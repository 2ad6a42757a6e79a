"""Train small models with nnU-Net version 2, and keep them and its predictions for the tests.

python scripts/nnunet/train_v2.py EMPTY_WORK_FOLDER [KIND]...
"""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import common
import torch

WORK = Path(sys.argv[1]).resolve()
os.environ |= {f"nnUNet_{name}": str(WORK / name) for name in ("raw", "preprocessed", "results")}
os.environ |= {"nnUNet_def_n_proc": "1"}

from nnunetv2.ensembling.ensemble import merge_files  # noqa: E402
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning  # noqa: E402
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor  # noqa: E402
from nnunetv2.run.run_training import get_trainer_from_args  # noqa: E402

CPU = torch.device("cpu")
REGIONS = {
    "labels": {"background": 0, "glands": [1, 2], "gland_right": 2, "bone": 3, "airway": 4},
    "regions_class_order": [1, 2, 3, 4],
}


@dataclass
class Kind:
    number: int
    configuration: str
    window: tuple
    folds: tuple = (0,)
    trainer: str = "nnUNetTrainerNoMirroring"
    planner: str = "ExperimentPlanner"
    spacing_mm: tuple = (2.0, 1.6, 1.6)
    dataset: dict | None = None
    epochs: int = 4


KINDS = {
    "old": Kind(1, "3d_fullres_high", (24, 32, 32), dataset={"overwrite_image_reader_writer": "NibabelIOWithReorient"}),
    "plain": Kind(2, "3d_fullres", (24, 32, 32), (0, 1), "nnUNetTrainer"),
    "2d": Kind(3, "2d", (48, 40), trainer="nnUNetTrainer"),
    "residual": Kind(
        4,
        "3d_fullres",
        (24, 32, 32),
        ("all",),
        planner="nnUNetPlannerResEncL",
        dataset={"channel_names": {"0": "zscore"}},
        epochs=8,
    ),
    "regions": Kind(5, "3d_fullres", (16, 32, 40), spacing_mm=(1.3, 1.3, 4.2), dataset=REGIONS),
}


def narrowed(configuration, window):
    """The planner's first three stages, with few features."""
    network = configuration["architecture"]["arch_kwargs"]
    for key in network.keys() & {"kernel_sizes", "strides", "n_conv_per_stage"}:
        network[key] = network[key][:3]
    if "n_blocks_per_stage" in network:
        network["n_blocks_per_stage"] = [1, 2, 2]
    network |= {"n_stages": 3, "features_per_stage": [8, 16, 16]}
    network["n_conv_per_stage_decoder"] = network["n_conv_per_stage_decoder"][:2]
    configuration |= {"patch_size": window, "batch_size": 2 if len(window) == 3 else 12}


def to_old_dialect(configuration):
    network = configuration.pop("architecture")["arch_kwargs"]
    configuration |= {
        "UNet_class_name": "PlainConvUNet",
        "UNet_base_num_features": 8,
        "unet_max_num_features": 16,
        "n_conv_per_stage_encoder": network["n_conv_per_stage"],
        "n_conv_per_stage_decoder": network["n_conv_per_stage_decoder"],
        "num_pool_per_axis": [2, 2, 2],
        "pool_op_kernel_sizes": network["strides"],
        "conv_kernel_sizes": network["kernel_sizes"],
    }


def planned(name, kind):
    dataset = f"Dataset{kind.number:03}_{name}"
    common.write_training_cases(WORK / "raw" / dataset, kind.spacing_mm)
    facts = {"channel_names": {"0": "CT"}, "labels": common.LABELS, "numTraining": len(common.CASES)}
    facts |= {"file_ending": ".nii.gz"} | (kind.dataset or {})
    (WORK / "raw" / dataset / "dataset.json").write_text(json.dumps(facts))
    os.environ |= {"nnUNet_n_proc_DA": "1"}  # the planner takes this for its threads
    planning.extract_fingerprints([kind.number], num_processes=1)
    plans_name = planning.plan_experiments([kind.number], kind.planner)
    path = WORK / "preprocessed" / dataset / f"{plans_name}.json"
    plans = json.loads(path.read_text())
    configurations = plans["configurations"]
    narrowed(configurations[kind.configuration.removesuffix("_high")], kind.window)
    if name == "old":
        to_old_dialect(configurations["3d_fullres"])
        finer = {"inherits_from": "3d_fullres", "data_identifier": "high", "spacing": [1.8, 1.5, 1.5]}
        plans["configurations"] = {"3d_fullres": configurations["3d_fullres"], kind.configuration: finer}
    path.write_text(json.dumps(plans))
    planning.preprocess([kind.number], plans_name, [kind.configuration], [1])
    return plans_name


def trained(kind, plans_name, fold):
    common.seed(kind.folds.index(fold))
    os.environ |= {"nnUNet_n_proc_DA": "0"}  # no workers, so that the seed holds
    trainer = get_trainer_from_args(str(kind.number), kind.configuration, fold, kind.trainer, plans_name, device=CPU)
    trainer.num_epochs, trainer.num_iterations_per_epoch, trainer.num_val_iterations_per_epoch = (
        kind.epochs,
        common.STEPS_PER_EPOCH,
        1,
    )
    trainer.initialize()
    trainer.optimizer = trainer.lr_scheduler.optimizer = common.quick_optimiser(trainer.network)
    trainer.run_training()
    source = Path(trainer.output_folder_base)
    kept = common.MODELS / source.relative_to(WORK / "results")
    checkpoint = Path(f"fold_{fold}", "checkpoint_final.pth")
    common.copy_without("optimizer_state", source / checkpoint, kept / checkpoint)
    for file in ("plans.json", "dataset.json"):
        shutil.copy(source / file, kept)
    return kept


def predict(folder, folds, out):
    predictor = nnUNetPredictor(device=CPU, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(folder), folds)
    out.mkdir(exist_ok=True)
    predictor.predict_from_files_sequential(str(WORK / "scans"), str(out), save_probabilities=True)
    return predictor


def main():
    common.write_test_scans(WORK / "scans")
    for name in sys.argv[2:] or KINDS:
        kind = KINDS[name]
        plans_name = planned(name, kind)
        for fold in kind.folds:
            folder = trained(kind, plans_name, fold)
        predictor = predict(folder, kind.folds, WORK / name)
        common.keep_predictions(WORK / name, name)
        if name == "2d" and (WORK / "plain").exists():
            writer = predictor.plans_manager.image_reader_writer_class()
            for scan in common.TEST_SCANS:
                files = [str(WORK / part / f"{scan}.npz") for part in ("plain", "2d")]
                merge_files(files, str(WORK / scan), ".nii.gz", writer, predictor.label_manager)
            common.keep_predictions(WORK, "ensemble")


if __name__ == "__main__":
    main()
