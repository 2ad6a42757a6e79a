"""Prepare and train beside real nnU-Net v2, on the same cases and the same CPU.

    python benchmarks/training.py DATA PEERS_PYTHON [--peer-minutes M] [--work FOLDER]

DATA holds `openkbp`. PEERS_PYTHON has nnunetv2. The task is made small, so that nnU-Net learns it on two cores: 36
training and 12 validation cases that have both parotids, the mandible and the brainstem, cropped around those organs
to at most 48 x 40 x 40 voxels. Both tools get the same images and contours. nnU-Net has the two parotids as one label,
since it mirrors without swapping sides; neckline draws each, and is scored on their union.

nnU-Net plans, preprocesses, trains and predicts as it always does, but for `--peer-minutes` and without torch.compile.
Its training time is that of its training loop alone. neckline's is that of the whole command, reading and export
included, with 40% of nnU-Net's time as `--minutes`. Both are scored here, by the mean over organs of the mean Dice over
cases. With `--work`, nnU-Net's finished run is kept and used again.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np

LABELS = {"Parotids": ("Parotid_L", "Parotid_R"), "Bone_Mandible": ("Bone_Mandible",), "Brainstem": ("Brainstem",)}
ORGANS = [organ for organs in LABELS.values() for organ in organs]
CROP = np.array([40, 40, 48])  # as stored: two axes in the plane, then slices
DATASET = "Dataset002_Head"
TIME_SHARE = 0.4
NECKLINE = sys.executable, "-m", "neckline"


def timed(*command, allowed=(0,)):
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode not in allowed:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - start


def values(path):
    return np.asarray(nib.load(path).dataobj)


def write_case(source, case, raw):
    ct = nib.load(source / "ct.nii.gz")
    masks = {organ: values(source / "structures" / f"{organ}.nii.gz") > 0 for organ in ORGANS}
    labels = np.zeros(ct.shape, dtype=np.uint8)
    for number, organs in enumerate(LABELS.values(), start=1):
        for organ in organs:
            labels[masks[organ]] = number
    voxels = np.argwhere(labels)
    low = np.clip((voxels.min(axis=0) + voxels.max(axis=0) + 1 - CROP) // 2, 0, np.maximum(ct.shape - CROP, 0))
    box = tuple(slice(start, start + size) for start, size in zip(low.tolist(), CROP.tolist(), strict=True))
    ct = ct.slicer[box]
    (case / "structures").mkdir(parents=True)
    nib.save(ct, case / "ct.nii.gz")
    shutil.copy(case / "ct.nii.gz", raw / "imagesTr" / f"{case.name}_0000.nii.gz")
    nib.save(nib.Nifti1Image(labels[box], ct.affine), raw / "labelsTr" / f"{case.name}.nii.gz")
    for number, organs in enumerate(LABELS.values(), start=1):
        for organ in organs:
            mask = (masks[organ] & (labels == number))[box].astype(np.uint8)
            nib.save(nib.Nifti1Image(mask, ct.affine), case / "structures" / f"{organ}.nii.gz")


def write_task(openkbp, work, counts):
    """Case folders for neckline and a raw data set for nnU-Net. Returns the names in each split."""
    raw, split = work / "raw" / DATASET, {}
    for folder in ("raw", "all", "train", "validation"):
        shutil.rmtree(work / folder, ignore_errors=True)
    for folder in ("imagesTr", "labelsTr"):
        (raw / folder).mkdir(parents=True)
    for part, count in counts.items():
        whole = [
            case
            for case in sorted((openkbp / part).iterdir())
            if all((case / "structures" / f"{organ}.nii.gz").exists() for organ in ORGANS)
        ]
        split[part] = [case.name for case in whole[:count]]
        for case in whole[:count]:
            write_case(case, work / part / case.name, raw)
        shutil.copytree(work / part, work / "all", dirs_exist_ok=True)
    labels = {name: number for number, name in enumerate(("background", *LABELS))}
    content = {"channel_names": {"0": "CT"}, "labels": labels, "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(content | {"numTraining": sum(map(len, split.values()))}))
    return split


def mean_dice(work, cases, predicted):
    """By label. `predicted` gives the mask of a case and a label's number."""
    scores = np.zeros((len(cases), len(LABELS)))
    for row, case in zip(scores, cases, strict=True):
        labels = values(work / "raw" / DATASET / "labelsTr" / f"{case}.nii.gz")
        for column in range(len(LABELS)):
            truth, found = labels == column + 1, predicted(case, column + 1)
            row[column] = 2 * (truth & found).sum() / (truth.sum() + found.sum())
    return scores.mean(axis=0).tolist()


def run_nnunet(work, python, split, minutes):
    kept = work / f"nnunet-{minutes:g}-{len(split['train'])}-{len(split['validation'])}.json"
    if not kept.exists():
        cores = len(os.sched_getaffinity(0))
        for folder in ("preprocessed", "results"):
            shutil.rmtree(work / folder, ignore_errors=True)
        os.environ.update({f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")})
        os.environ.update(nnUNet_n_proc_DA=str(cores), nnUNet_def_n_proc=str(cores))
        plan = python.parent / "nnUNetv2_plan_and_preprocess"
        prepare = timed(plan, "-d", 2, "-c", "3d_fullres", "-npfp", cores, "-np", cores)
        splits = [{"train": split["train"], "val": split["validation"]}]
        (work / "preprocessed" / DATASET / "splits_final.json").write_text(json.dumps(splits))
        timed(python, Path(__file__).with_name("nnunet_training_peer.py"), DATASET, minutes, work / "peer.json")
        result = json.loads((work / "peer.json").read_text())
        folder = Path(result["predictions"])
        dice = mean_dice(work, split["validation"], lambda case, number: values(folder / f"{case}.nii.gz") == number)
        kept.write_text(json.dumps(result | {"prepare": prepare, "dice": dice}))
    return json.loads(kept.read_text())


def run_neckline(work, split, minutes):
    out = work / "neckline"
    shutil.rmtree(out, ignore_errors=True)
    prepare = timed(*NECKLINE, "dataset", work / "all", "-o", out / "dataset", "--held-out", 0)
    prepare += timed(*NECKLINE, "train", "pack", out / "dataset", "-o", out / "pack", "--recipe", "auto")
    seconds = timed(*NECKLINE, "train", "organs", work / "train", "-o", out / "model", "--minutes", minutes)
    # A case that the model refuses has no files, and scores 0.
    timed(*NECKLINE, "contour", work / "validation", "-o", out / "found", "--model", out / "model", allowed=(0, 1))

    def predicted(case, number):
        files = [out / "found" / case / "structures" / f"{organ}.nii.gz" for organ in list(LABELS.values())[number - 1]]
        return np.any([values(file) for file in files if file.exists()], axis=0)

    return {"prepare": prepare, "seconds": seconds, "dice": mean_dice(work, split["validation"], predicted)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--peer-minutes", type=float, default=10.5, help="of nnU-Net")
    parser.add_argument("--minutes", type=float, help="of neckline")
    parser.add_argument("--cases", type=int, nargs=2, default=(36, 12), metavar=("TRAINING", "VALIDATION"))
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        counts = dict(zip(("train", "validation"), options.cases, strict=True))
        split = write_task(options.data / "openkbp", work, counts)
        theirs = run_nnunet(work, options.peers_python, split, options.peer_minutes)
        ours = run_neckline(work, split, options.minutes or TIME_SHARE * theirs["seconds"] / 60)
    print(f"{len(split['train'])} training and {len(split['validation'])} validation cases.", end=" ")
    print(f"nnU-Net: {theirs['steps']} steps, batch {theirs['batch']}, patch {theirs['patch']}.\n")
    print(f"| | Preparing, s | Training, s | {' | '.join(LABELS)} | Mean Dice |\n{'|---' * (len(LABELS) + 4)}|")
    for name, run in (("nnU-Net v2", theirs), ("neckline", ours)):
        dice = " | ".join(f"{value:.3f}" for value in (*run["dice"], np.mean(run["dice"])))
        print(f"| {name} | {run['prepare']:.1f} | {run['seconds']:.0f} | {dice} |")
    print(f"\nneckline prepares {theirs['prepare'] / ours['prepare']:.1f}x faster", end=" ")
    print(f"and trains in {ours['seconds'] / theirs['seconds']:.0%} of the time.")
    if np.mean(theirs["dice"]) <= 0.6:
        print("nnU-Net did not pass a mean Dice of 0.6, so the comparison does not count. Raise --peer-minutes.")


if __name__ == "__main__":
    main()
