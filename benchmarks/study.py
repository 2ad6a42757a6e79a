"""Peak memory and time of `neckline study` on 20 and on 200 patients, and of a rerun.

    python benchmarks/study.py DATA

DATA holds `openkbp`. Its validation patients are used in turn, each with CT and dose. Their contours are the
reference, and three sources are the same contours moved by a voxel. Each run is a fresh process. Needs Linux.
"""

import argparse
import os
import shutil
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np
from timing import finished

from neckline.io.masks import read_masks
from neckline.io.volumes import write_volume

SIZES = (20, 200)
MOVES = {"reference": (0, 0, 0), "a": (0, 1, 0), "b": (0, 0, 1), "c": (0, -1, 0)}


def write_patient(case: Path, folder: Path) -> Path:
    shutil.copytree(case, folder, ignore=shutil.ignore_patterns("structures"))
    for structure in read_masks(case / "structures"):
        mask = structure.mask_in(structure.grid.whole).view(np.uint8)
        for source, move in MOVES.items():
            (folder / source).mkdir(exist_ok=True)
            write_volume(np.roll(mask, move, (0, 1, 2)), structure.grid, folder / source / f"{structure.name}.nii.gz")
    return folder


def run(study: Path, out: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    command = [sys.executable, "-m", "neckline", "study", study, "--reference", "reference", "-o", out, "--overwrite"]
    result = finished(*command)
    return result.seconds, result.megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    cases = sorted((parser.parse_args().data / "openkbp" / "validation").iterdir())[: SIZES[0]]
    with tempfile.TemporaryDirectory() as name:
        scratch, peaks = Path(name), []
        patients = [write_patient(case, scratch / case.name) for case in cases]
        for size in SIZES:
            for number, patient in zip(range(size), cycle(patients)):
                shutil.copytree(patient, scratch / f"study{size}" / str(number), copy_function=os.link)
            (first, peak), (again, _) = (run(scratch / f"study{size}", scratch / f"out{size}") for _ in range(2))
            peaks.append(peak)
            print(f"{size:4} patients: {peak:4.0f} MB, {first:6.1f} s; a rerun takes {again / first:.0%} of that")
    print(f"Memory at {SIZES[1]} patients is {peaks[1] / peaks[0]:.2f} times that at {SIZES[0]}.")


if __name__ == "__main__":
    main()
