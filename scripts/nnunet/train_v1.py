"""Train small models with nnU-Net version 1, and keep them and its predictions for the tests.

python scripts/nnunet/train_v1.py EMPTY_WORK_FOLDER
"""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import common
import numpy as np
from batchgenerators.dataloading.single_threaded_augmenter import SingleThreadedAugmenter
from batchgenerators.transforms.abstract_transforms import Compose
from batchgenerators.transforms.spatial_transforms import MirrorTransform

WORK = Path(sys.argv[1]).resolve()
os.environ |= {name: str(WORK / name) for name in ("nnUNet_raw_data_base", "nnUNet_preprocessed", "RESULTS_FOLDER")}
os.environ |= {"nnUNet_n_proc_DA": "1", "nnUNet_def_n_proc": "1", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}

from nnunet.experiment_planning import nnUNet_plan_and_preprocess  # noqa: E402
from nnunet.inference.ensemble_predictions import merge  # noqa: E402
from nnunet.inference.predict import predict_cases  # noqa: E402
from nnunet.run.default_configuration import get_default_configuration  # noqa: E402

TASK = "Task001_neck"
WINDOWS = {"3d_fullres": (12, 40, 32), "2d": (48, 40)}


def plan():
    raw = WORK / "nnUNet_raw_data_base" / "nnUNet_raw_data" / TASK
    common.write_training_cases(raw, (1.3, 4.2, 1.3))  # coarse from front to back, so that the plan transposes
    training = [{"image": f"./imagesTr/{case}.nii.gz", "label": f"./labelsTr/{case}.nii.gz"} for case in common.CASES]
    labels = {number: name for name, number in common.LABELS.items()}
    facts = {"modality": {"0": "CT"}, "labels": labels, "training": training, "test": []}
    (raw / "dataset.json").write_text(json.dumps(facts))
    sys.argv[1:] = ["-t", "1", "-tl", "1", "-tf", "1"]
    nnUNet_plan_and_preprocess.main()


def narrow(path, window):
    """To the planner's first three stages, with few features."""
    plans = pickle.loads(path.read_bytes())
    stage = plans["plans_per_stage"][0]
    stage["pool_op_kernel_sizes"] = stage["pool_op_kernel_sizes"][:2]
    stage["conv_kernel_sizes"] = stage["conv_kernel_sizes"][:3]
    stage |= {"patch_size": np.array(window), "batch_size": 2 if len(window) == 3 else 12}
    plans |= {"base_num_features": 8, "list_of_npz_files": [], "preprocessed_data_folder": ""}
    path.write_bytes(pickle.dumps(plans))


def plain_batches(trainer):
    """Version 1's augmentation is too strong for so few steps, and its workers take no seed."""
    loader = trainer.dl_tr
    loader = type(loader)(loader._data, trainer.patch_size, trainer.patch_size, trainer.batch_size, pad_mode="constant")
    loader.oversample_foreground_percent = 0.5
    steps = [MirrorTransform(trainer.data_aug_params["mirror_axes"]), trainer.val_gen.transform]
    return SingleThreadedAugmenter(loader, Compose(steps))


def trained(configuration):
    common.seed(0)
    plans, out, data, batch_dice, stage, kind = get_default_configuration(configuration, TASK, "nnUNetTrainerV2")
    narrow(Path(plans), WINDOWS[configuration])
    trainer = kind(plans, 0, out, data, batch_dice, stage, fp16=False)
    trainer.max_num_epochs, trainer.num_batches_per_epoch, trainer.num_val_batches_per_epoch = (
        6,
        common.STEPS_PER_EPOCH,
        1,
    )
    trainer.pin_memory = False
    trainer.init_args = ("plans.pkl", 0, "results", "data", *trainer.init_args[4:])  # without this machine's paths
    trainer.initialize()
    trainer.optimizer = common.quick_optimiser(trainer.network)
    trainer.tr_gen = trainer.val_gen = plain_batches(trainer)
    trainer.run_training()
    kept = common.MODELS / configuration / TASK / Path(out).name
    checkpoint = Path("fold_0", "model_final_checkpoint.model")
    common.copy_without("optimizer_state_dict", out / checkpoint, kept / checkpoint)
    for file in ("plans.pkl", f"{checkpoint}.pkl"):
        shutil.copy(Path(out, file), kept / file)
    return out


def main():
    plan()
    scans = common.write_test_scans(WORK / "scans")
    for configuration in WINDOWS:
        folder = trained(configuration)
        inputs = [[str(path)] for path in scans.values()]
        outputs = [str(WORK / configuration / f"{name}.nii.gz") for name in scans]
        predict_cases(folder, inputs, outputs, [0], True, 1, 1, mixed_precision=False, disable_postprocessing=True)
        common.keep_predictions(WORK / configuration, f"v1-{configuration[:2]}")
    merge([str(WORK / configuration) for configuration in WINDOWS], str(WORK / "ensemble"), 1)
    common.keep_predictions(WORK / "ensemble", "v1-ensemble")


if __name__ == "__main__":
    main()
