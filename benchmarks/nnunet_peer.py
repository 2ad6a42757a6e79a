"""The steps of the pipeline that `contour.py` times neckline against. Runs in the peers' environment."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

ORGANS = ("Brainstem", "SpinalCord", "Parotid_L", "Parotid_R", "Bone_Mandible", "Larynx", "Esophagus")
DATASET = "Dataset001_OpenKBP"


def label_map(folder, like):
    labels = np.zeros(like.GetSize()[::-1], dtype=np.uint8)
    for number, organ in enumerate(ORGANS, start=1):
        if (path := Path(folder) / f"{organ}.nii.gz").exists():
            labels[sitk.GetArrayFromImage(sitk.ReadImage(path)) > 0] = number
    image = sitk.GetImageFromArray(labels)
    image.CopyInformation(like)
    return image


def raw_dataset(train):
    raw, cases = Path(os.environ["nnUNet_raw"]) / DATASET, sorted(Path(train).iterdir())  # noqa: SIM112
    for folder in ("imagesTr", "labelsTr"):
        (raw / folder).mkdir(parents=True)
    for case in cases:
        ct = sitk.ReadImage(case / "ct.nii.gz")
        sitk.WriteImage(ct, raw / "imagesTr" / f"{case.name}_0000.nii.gz")
        sitk.WriteImage(label_map(case / "structures", ct), raw / "labelsTr" / f"{case.name}.nii.gz")
    labels = {name: number for number, name in enumerate(("background", *ORGANS))}
    content = {"channel_names": {"0": "CT"}, "labels": labels, "numTraining": len(cases), "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(content))


def untrained_model():
    """nnU-Net's own trainer builds the planned network and saves it before its first step."""
    import torch
    from nnunetv2.run.run_training import get_trainer_from_args

    trainer = get_trainer_from_args("1", "3d_fullres", 0, device=torch.device("cpu"))
    Path(trainer.preprocessed_dataset_folder).mkdir()
    Path(trainer.preprocessed_dataset_folder, "none.b2nd").touch()  # it only looks at how cases would be stored
    trainer.initialize()
    trainer.inference_allowed_mirroring_axes = None
    trainer.save_checkpoint(str(Path(trainer.output_folder) / "checkpoint_final.pth"))
    for name, content in (("plans", trainer.plans_manager.plans), ("dataset", trainer.dataset_json)):
        (Path(trainer.output_folder_base) / f"{name}.json").write_text(json.dumps(content))


def dicom_to_nifti(dicom, target):
    sitk.WriteImage(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(dicom)), target)


def merge_masks(folder, target):
    sitk.WriteImage(label_map(folder, sitk.ReadImage(Path(folder) / f"{ORGANS[0]}.nii.gz")), target)


def labels_to_rtstruct(labels, dicom, target):
    from rt_utils import RTStruct, ds_helper, image_helper

    series = image_helper.load_sorted_image_series(dicom)
    series[0].StudyTime = series[0].SeriesTime = ""  # it fails without them
    rtstruct = RTStruct(series, ds_helper.create_rtstruct_dataset(series))
    values = sitk.GetArrayFromImage(sitk.ReadImage(labels)).transpose(1, 2, 0)
    for number, organ in enumerate(ORGANS, start=1):
        rtstruct.add_roi(values == number, name=organ)
    rtstruct.save(target)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
