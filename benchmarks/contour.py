"""Time the whole `neckline contour` process against SimpleITK, then nnU-Net, then rt-utils.

    python benchmarks/contour.py DATA PEERS_PYTHON

DATA holds `planning-case` and `openkbp`. PEERS_PYTHON has nnunetv2, SimpleITK and rt-utils. Needs Linux.

nnU-Net runs its own 3d_fullres plan for OpenKBP's training cases: one fold, no mirroring, on the CPU. Its weights are
untrained, which costs the same time but draws noise, so rt-utils is given neckline's seven organs instead. Each step is
a fresh process, and the best of the repeats. Memory is the peak of the largest process.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing import finished


def run(*command, repeats=1):
    """Seconds and peak megabytes."""
    results = [finished(*command) for _ in range(repeats)]
    return min(each.seconds for each in results), max(each.megabytes for each in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    ct, tools, repeats = options.data / "planning-case" / "ct", options.peers_python.parent, options.repeats
    peer = options.peers_python, Path(__file__).with_name("nnunet_peer.py")
    neckline = sys.executable, "-m", "neckline", "contour", ct, "--model", "built-in", "--overwrite", "-o"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ |= {f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")}
        (work / "in").mkdir()
        run(*peer, "raw_dataset", options.data / "openkbp" / "train")
        run(tools / "nnUNetv2_plan_and_preprocess", "-d", 1, "--no_pp", "-npfp", 2)
        run(*peer, "untrained_model")
        run(*neckline, work / "masks", "--format", "nifti")
        run(*peer, "merge_masks", work / "masks" / "structures", work / "labels.nii.gz")
        predict = "-i", work / "in", "-o", work / "out", "-d", 1, "-c", "3d_fullres", "-f", 0, "--disable_tta"
        steps = {
            "SimpleITK": (*peer, "dicom_to_nifti", ct, work / "in" / "case_0000.nii.gz"),
            "nnUNetv2_predict": (tools / "nnUNetv2_predict", *predict, "-device", "cpu", "-npp", 1, "-nps", 1),
            "rt-utils": (*peer, "labels_to_rtstruct", work / "labels.nii.gz", ct, work / "peer.dcm"),
            "neckline contour": (*neckline, work / "ours"),
        }
        results = {name: run(*command, repeats=repeats) for name, command in steps.items()}
    for name, (seconds, megabytes) in results.items():
        print(f"{name:<20}{seconds:8.2f} s{megabytes:8.0f} MB")
    ours = results.pop("neckline contour")[0]
    print(f"neckline is {sum(seconds for seconds, _ in results.values()) / ours:.1f}x faster")


if __name__ == "__main__":
    main()
