"""Time building all targets against the same margins alone by SimpleITK, or score them on a real plan.

    python benchmarks/targets.py DATA
    python benchmarks/targets.py DATA --accuracy

DATA holds `unlabelled`, and for --accuracy `planning-case`.

The tumours for timing are made up: a primary and three nodes. Both sides are given the GTVs, and neckline the anatomy.
SimpleITK makes two distance maps on the whole grid, of the primary and of all nodes, and thresholds each twice.
neckline also describes the nodes, adds regions and levels, joins, crops, outlines and explains. Each time is the best
of the repeats, so it leaves out compiling.

--accuracy runs the whole command on the plan's GTV and no other contour, and holds the written CTV_Low against the
physician's CTV56 joined with the GTV. The uniform margin is the one that scores best on this very case.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from suite.peers import as_image, margins_by_simpleitk, whole

from neckline.geometry import StructureSet
from neckline.geometry.boxes import box_shape, box_start
from neckline.geometry.distance import box_with_margin, distance_mm
from neckline.geometry.outlines import structure_from_field
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import available_names, segment
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.gtvs import Gtvs
from neckline.targets.protocol_files import read_protocol
from neckline.targets.staging import Staging

# The protocol's site and margins, and where the primary lies: a structure and an offset from its centre.
RUNS = {
    "hn001": ("nasopharynx", (3, 8), "Nasopharynx", (8, 10, 8)),
    "five-plus-five": ("oropharynx", (5, 10), "Cavity_Oral", (16, 24, -12)),
}
NODES = {"LN_Neck_II_L": (9, 10, 14), "LN_Neck_III_L": (6, 6, 8), "LN_Neck_II_R": (7, 7, 9)}
WIDEST_MM = 40


def ellipsoid(name, grid, centre_mm, radii_mm):
    radii = np.array(radii_mm)
    box = grid.box_around(np.array([centre_mm - radii - 3, centre_mm + radii + 3]))
    points = grid.to_patient(np.moveaxis(np.indices(box_shape(box)), 0, -1) + box_start(box))
    return structure_from_field(name, grid, 1 - np.linalg.norm((points - centre_mm) / radii, axis=-1), box)


def made_up_gtvs(grid, anatomy, home, offset_mm):
    primary = (ellipsoid("GTVp", grid, anatomy[home].centre_mm + offset_mm, (16, 14, 15)),)
    nodal = tuple(ellipsoid("GTVn", grid, anatomy[level].centre_mm, radii) for level, radii in NODES.items())
    return Gtvs(primary, nodal)


def time_protocol(name, scan, anatomy, repeats):
    site, margins_mm, home, offset_mm = RUNS[name]
    gtvs = made_up_gtvs(scan.grid, anatomy, home, offset_mm)
    protocol, images = read_protocol(name), [as_image(gtvs.primary), as_image(gtvs.nodal)]
    ours, theirs = (
        min(timeit.repeat(work, number=1, repeat=repeats))
        for work in (
            lambda: build(Case(scan, protocol, gtvs, Staging(site, 3), anatomy)),
            lambda: margins_by_simpleitk(images, margins_mm),
        )
    )
    print(f"{name:<16}neckline {ours:5.2f} s, SimpleITK {theirs:5.2f} s: {theirs / ours:.1f}x faster")


def speed(data, repeats):
    scan, bundles = read_ct(data / "unlabelled" / "HN-CHUS-005").scan, [read_bundle()]
    organs = segment(scan, bundles, available_names(bundles)).organs
    anatomy = {name: organ.structure for name, organ in organs.items() if organ.structure}
    print(f"{scan.grid.shape} voxels; SimpleITK has {sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()} threads")
    for name in RUNS:
        time_protocol(name, scan, anatomy, repeats)


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def accuracy(case):
    ct = read_ct(case / "ct")
    clinical, _ = read_structures(case / "clinical.dcm", ct)
    gtv, grid = clinical["GTV"], ct.scan.grid
    reference = whole(clinical["CTV56"], gtv)
    with tempfile.TemporaryDirectory() as name:
        given, out = Path(name) / "given", Path(name) / "out"
        write_structures(StructureSet(grid, (gtv,)), ct, given, StructureFormat.RTSTRUCT)
        stated = ["--protocol", "five-plus-five", "--site", "oropharynx", "--t-category", "4", "--n-category", "2c"]
        files = [case / "ct", "--structures", given / "rtstruct.dcm", "-o", out]
        subprocess.run(
            [sys.executable, "-m", "neckline", "targets", "--anatomy-model=built-in", *files, *stated], check=True
        )
        written, _ = read_structures(out / "rtstruct.dcm", ct)
    box, distances = box_with_margin(grid, gtv.box, WIDEST_MM), np.full(grid.shape, np.inf, np.float32)
    distances[box] = distance_mm(gtv, box, WIDEST_MM + 1)
    best, margin_mm = max((dice(distances <= mm, reference), mm) for mm in range(WIDEST_MM + 1))
    print(f"Dice against CTV56 with the GTV: CTV_Low {dice(whole(written['CTV_Low']), reference):.3f}")
    print(f"The best uniform margin, {margin_mm} mm: {best:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--accuracy", action="store_true")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.accuracy:
        accuracy(options.data / "planning-case")
    else:
        speed(options.data, options.repeats)


if __name__ == "__main__":
    main()
