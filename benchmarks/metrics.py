"""Time the metrics against surface-distance, and `neckline compare` against rt-utils plus surface-distance.

    python benchmarks/metrics.py DATA PEERS_PYTHON

DATA holds `two-readers` and `planning-case`. PEERS_PYTHON has rt-utils and surface-distance, and this Python has
surface-distance. Each figure is the best of the repeats.

"Masks in memory" takes the 21 organs of one scan by two readers. neckline computes every metric, from structures in
their bounding boxes and again from arrays of the whole scan; surface-distance computes HD95 and surface Dice.

"Process" is a fresh process on two RTSTRUCTs. neckline is not given the CT, and writes its table and report. The peers
need the CT, and print HD95 and surface Dice of the organs that both files hold. The two readers' masks are written as
RTSTRUCTs on a blank CT; of the planning case, the clinical set is compared with the curated one.
"""

import argparse
import compileall
import csv
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from suite.peers import by_surface_distance
from timing import run, seconds

import neckline
from neckline.geometry import Structure
from neckline.geometry.regrid import moved
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.sources import blank_scan, read_sources
from neckline.io.structures import read_structures, write_structures
from neckline.metrics.agreement import agreement

PEERS_PROCESS = """
import sys
import pydicom, surface_distance as sd
from rt_utils import RTStruct, image_helper
ct, reference, test, *names = sys.argv[1:]
series = image_helper.load_sorted_image_series(ct)
spacing = [*map(float, series[0].PixelSpacing), float(series[0].SliceThickness)]
sets = [RTStruct(series, pydicom.dcmread(path)) for path in (reference, test)]
for pair in zip(names[::2], names[1::2]):
    masks = [each.get_roi_mask_by_name(name) for each, name in zip(sets, pair)]
    found = sd.compute_surface_distances(*masks, spacing)
    print(sd.compute_robust_hausdorff(found, 95), sd.compute_surface_dice_at_tolerance(found, 2))
"""


def in_memory(pairs: list[tuple[Structure, Structure]], repeats: int) -> None:
    grid = pairs[0][0].grid
    by_surface_distance([np.ones((2, 2, 2), bool)] * 2, grid)  # imports it
    boxed = seconds(lambda: [agreement(*pair) for pair in pairs], repeats)
    peer = full_size = 0.0
    for pair in pairs:  # one at a time, since 42 arrays of the whole scan would take gigabytes
        masks = [structure.mask_in(grid.whole).copy() for structure in pair]
        peer += seconds(lambda masks=masks: by_surface_distance(masks, grid), repeats)
        full_size += seconds(lambda masks=masks: agreement(*(Structure.from_mask("", grid, m) for m in masks)), repeats)
    show(f"Masks in memory, {len(pairs)} organs", boxed, peer)
    show("  from full-size arrays", full_size, peer)


def as_processes(title: str, files: list[Path], python: Path, scratch: Path, repeats: int) -> None:
    """`files` are the CT, the reference and the test."""
    command = sys.executable, "-m", "neckline", "compare", *files[1:], "-o", scratch / "out", "--overwrite"
    ours = seconds(lambda: run(*command), repeats)
    with (scratch / "out" / "metrics.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["status"] == "compared"]
    names = [row[column] for row in rows for column in ("reference_name", "test_name")]
    peer = seconds(lambda: run(python, "-c", PEERS_PROCESS, *files, *names), repeats)
    show(f"Process, {title}, {len(rows)} organs", ours, peer)


def show(title: str, ours: float, peer: float) -> None:
    print(f"{title:<40}neckline {ours:6.3f} s   peer {peer:6.3f} s   {peer / ours:5.1f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--scan", default="0522c0017")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(Path(neckline.__file__).parent, quiet=1)  # as pip did for the peers
    scan, case = options.data / "two-readers" / options.scan, options.data / "planning-case"
    sources = read_sources({reader: scan / reader for reader in ("oncologist", "radiographer")})
    first, second = (source.structures for source in sources.values())
    in_memory(list(zip(first, second, strict=True)), options.repeats)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_structures(first, Ct(blank_scan(first.grid)), scratch / "first", StructureFormat.RTSTRUCT)
        ct = read_ct(scratch / "first" / "ct")
        on_ct = replace(second, structures=tuple(moved(structure, ct.scan.grid) for structure in second))
        write_structures(on_ct, ct, scratch / "second", StructureFormat.RTSTRUCT)
        files = [scratch / name for name in ("first/ct", "first/rtstruct.dcm", "second/rtstruct.dcm")]
        as_processes("two readers", files, options.peers_python, scratch, options.repeats)
        ct = read_ct(case / "ct")
        write_structures(read_structures(case / "pddca", ct)[0], ct, scratch / "curated", StructureFormat.RTSTRUCT)
        files = [case / "ct", case / "clinical.dcm", scratch / "curated" / "rtstruct.dcm"]
        as_processes("planning case", files, options.peers_python, scratch, options.repeats)


if __name__ == "__main__":
    main()
