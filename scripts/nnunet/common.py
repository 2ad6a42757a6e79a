"""What the scripts for both versions of nnU-Net share."""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
import torch

TESTS = Path(__file__).parents[2] / "tests"
sys.path.insert(0, str(TESTS))

from nnunet_phantoms import LABELS, TEST_SCANS, held_out, neck  # noqa: E402

MODELS = TESTS / "nnunet_models"
CASES = [f"neck_{number}" for number in range(5)]
STEPS_PER_EPOCH = 80


def write_image(values, spacing_mm, path):
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing_mm[::-1])
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)


def write_training_cases(folder, spacing_mm):
    """With room for whole windows of air, as in real scans. A network that never saw one draws organs in it."""
    shape = [round(extent / step) for extent, step in zip((64, 96, 190), spacing_mm, strict=True)]
    for seed, case in enumerate(CASES):
        hu, labels = neck(shape, spacing_mm, (0, 0, 45 * (-1) ** seed), seed)
        write_image(hu, spacing_mm, folder / "imagesTr" / f"{case}_0000.nii.gz")
        write_image(labels, spacing_mm, folder / "labelsTr" / f"{case}.nii.gz")


def write_test_scans(folder):
    paths = {name: folder / f"{name}_0000.nii.gz" for name in TEST_SCANS}
    for name, path in paths.items():
        write_image(*held_out(name), path)
    return paths


def seed(number):
    torch.manual_seed(number)
    np.random.seed(number)


def quick_optimiser(network):
    """nnU-Net's own needs thousands of steps."""
    return torch.optim.Adam(network.parameters(), 1e-2)


def copy_without(key, checkpoint, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    torch.save(torch.load(checkpoint, weights_only=False) | {key: None}, target)


def keep_predictions(folder, kind):
    found = {name: sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{name}.nii.gz")) for name in TEST_SCANS}
    for name, labels in found.items():
        voxels = np.bincount(labels.ravel(), minlength=len(LABELS))[1:]
        print(f"{kind} on {name}: {voxels} voxels", file=sys.stderr)
        if not voxels.all():
            raise SystemExit("A structure is empty. Train for more steps.")
    (MODELS / "predictions").mkdir(parents=True, exist_ok=True)
    np.savez_compressed(MODELS / "predictions" / f"{kind}.npz", **found)
