"""Learned targets: `python benchmarks/learned.py vectors|planted|stand-in DATA WORK`.

DATA holds the unpacked `openkbp`, `planning-case` and `unlabelled`. WORK takes the cases and models that are made.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from planted import plant
from scipy import ndimage

from neckline.geometry.distance import box_with_margin
from neckline.geometry.nearest import lattice_in, vectors_to
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import segment
from neckline.targets.lumps import pieces_of, union
from neckline.train.target.recipe import read_recipe


def vectors(data: Path, _: argparse.Namespace) -> None:
    """Ours within 5 cm of the tumour, on every voxel. SciPy's time is for the outside alone: half of a signed map."""
    ct, features = read_ct(data / "planning-case" / "ct"), read_recipe("cardenas-2018").features
    grid, tumour = ct.scan.grid, read_structures(data / "planning-case" / "clinical.dcm", ct)[0]["GTV"]
    known = segment(ct.scan, [read_bundle()], features.anatomy).known
    primary, *nodes = sorted(pieces_of(tumour), key=lambda piece: -piece.volume_cc)
    structures = [primary, union(nodes), *(known[name] for name in features.anatomy)]
    vectors_to(tumour, lattice_in(grid, tumour.box), tumour.mask)  # loads the compiled loops
    start = time.perf_counter()
    lattice = lattice_in(grid, box := box_with_margin(grid, tumour.box, features.reach_mm))
    region = np.ones(lattice.shape, bool)
    region[region] = vectors_to(tumour, lattice, region).distance_mm <= features.reach_mm
    found = [vectors_to(structure, lattice, region) for structure in structures]
    ours, theirs, worst_mm, astray, same = time.perf_counter() - start, 0.0, 0.0, 0, []
    points = lattice.to_patient(np.argwhere(region))
    for structure, own in zip(structures, found, strict=True):
        mask, start = structure.mask_in(grid.whole), time.perf_counter()
        outside, nearest = ndimage.distance_transform_edt(~mask, grid.spacing_mm, return_indices=True)
        theirs += time.perf_counter() - start
        around = box_with_margin(grid, structure.box, 1)
        outside[around] -= ndimage.distance_transform_edt(mask[around], grid.spacing_mm)
        worst_mm = max(worst_mm, np.abs(outside[box][region] - own.distance_mm).max())
        ends = np.rint(grid.to_index(points + own.distance_mm[:, None] * own.direction)).astype(int)
        astray += np.count_nonzero(mask[tuple(ends.T)] != (own.distance_mm > 0))
        same.append((np.moveaxis(nearest, 0, -1)[box][region] == ends).all(axis=1)[own.distance_mm > 0].mean())
    print(f"{len(found)} maps of {len(points):,} voxels: {ours:.2f} s, SciPy {theirs:.1f} s, {theirs / ours:.0f}x")
    print(f"Distances differ by at most {worst_mm:.5f} mm. Vectors that miss the surface: {astray}.")
    print(f"{np.mean(same):.1%} end on SciPy's voxel, and the rest on one as near.")


def planted(data: Path, options: argparse.Namespace) -> None:
    """Trained on OpenKBP's training scans, and tested on its validation scans or, if fine, on real planning CTs."""
    work, pixel_mm = options.work / ("planted-fine" if options.fine else "planted"), 1.0 if options.fine else None
    cts = {split: sorted((data / "openkbp" / split).glob("*/ct.nii.gz")) for split in ("train", "validation")}
    tests = sorted((data / "unlabelled").iterdir()) if options.fine else cts["validation"]
    for part, scans, wanted in ((f"train-{options.patients}", cts["train"], options.patients), ("test", tests, 10)):
        if not (work / part).exists():
            pixels = pixel_mm if part != "test" else None
            made = (
                at
                for at, ct in enumerate(scans)
                if plant(ct, work / part / f"{at:03}", at + 1000 * (part == "test"), pixels)
            )
            list(zip(range(wanted), made, strict=False))
    names = ["--from", "GTVp", "--from", "GTVn", "--to", "CTV_High"]
    _train(work / f"train-{options.patients}", work / "test", work / "model", names, options)


def stand_in(data: Path, options: argparse.Namespace) -> None:
    for name, targets in (("all-ptvs", ["PTV_5600", "PTV_6300"]), ("ptv-6300", ["PTV_6300"])):
        names = ["--from", "PTV_7000", *(word for target in targets for word in ("--to", target))]
        _train(data / "openkbp" / "train", data / "openkbp" / "validation", options.work / name, names, options)


def _train(cases: Path, test: Path, out: Path, names: list[str], options: argparse.Namespace) -> None:
    command = [sys.executable, "-m", "neckline", "train", "target", cases, "--test", test, "-o", out, "--overwrite"]
    start = time.perf_counter()
    subprocess.run([*command, *names, *options.further], check=False)
    print(f"{out.name}: {(time.perf_counter() - start) / 60:.1f} min")


if __name__ == "__main__":
    jobs = {"vectors": vectors, "planted": planted, "stand-in": stand_in}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `neckline train target`.")
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--patients", type=int, default=12)
    parser.add_argument("--fine", action="store_true", help="plant on 1 mm pixels")
    arguments, further = parser.parse_known_args()
    arguments.further = further
    jobs[arguments.job](arguments.data, arguments)
