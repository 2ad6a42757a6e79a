"""Time reading and writing the 16 ROIs of a clinical RTSTRUCT, against plastimatch and rt-utils.

    python benchmarks/rtstruct.py DATA PEERS_PYTHON

DATA holds `planning-case`. PEERS_PYTHON has rt-utils; plastimatch is on the PATH.

Reading goes from `clinical.dcm` to 16 masks in memory on the CT's grid. Writing goes from those masks, without
their outlines, to a file. Each figure is the best of the repeats.

"Work" leaves out start-up, imports and loading the CT:
  neckline     `read_structures` and `write_structures`. Its masks stay in their bounding boxes; "full-size masks"
               adds making, or cropping, an array of the whole grid for each, as the peers use.
  rt-utils     `dcmread` and `get_roi_mask_by_name`; a new set, `add_roi` and `save`.
  plastimatch  can only run as a process with its masks in a file. The time to start it and to copy that
               uncompressed file is subtracted. It is given the grid when reading; when writing it reads the CT's
               headers.

"Process" is a fresh process that also loads the CT. When writing, it loads the masks from an uncompressed file.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import run, seconds

from neckline.geometry import Structure, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures

# Each script takes the job, the case and a scratch folder. The peer's prints the seconds of its work.
NECKLINE_PROCESS = """
import sys
from pathlib import Path
import numpy as np
from neckline.geometry import Structure, StructureSet
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
job, case, scratch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
ct = read_ct(case / "ct")
if job == "read":
    read_structures(case / "clinical.dcm", ct)
else:
    masks = enumerate(np.load(scratch / "masks.npy", mmap_mode="r"))
    structures = tuple(Structure.from_mask(f"ROI{n}", ct.scan.grid, mask) for n, mask in masks)
    write_structures(StructureSet(ct.scan.grid, structures), ct, scratch, StructureFormat.RTSTRUCT)
"""
RT_UTILS_PROCESS = """
import sys, time
import numpy as np, pydicom
from rt_utils import RTStruct, ds_helper, image_helper
job, case, scratch = sys.argv[1:]
series = image_helper.load_sorted_image_series(case + "/ct")
if job == "read":
    start = time.perf_counter()
    rtstruct = RTStruct(series, pydicom.dcmread(case + "/clinical.dcm"))
    masks = [rtstruct.get_roi_mask_by_name(name) for name in rtstruct.get_roi_names()]
else:
    series[0].StudyTime = series[0].SeriesTime = ""  # it fails without them
    masks = np.load(scratch + "/masks.npy")
    start = time.perf_counter()
    rtstruct = RTStruct(series, ds_helper.create_rtstruct_dataset(series))
    for number, mask in enumerate(masks):
        rtstruct.add_roi(mask.transpose(1, 2, 0), name=f"ROI{number}")
    rtstruct.save(scratch + "/peer.dcm")
print(time.perf_counter() - start)
"""
JOBS = ("read", "write")
Seconds = dict[str, float]  # per job


def neckline_work(case: Path, ct: Ct, scratch: Path, repeats: int) -> tuple[Seconds, Seconds]:
    """With masks in their boxes and at full size. Leaves the masks in `scratch`, for the other writers."""
    grid = ct.scan.grid

    def read() -> StructureSet:
        return read_structures(case / "clinical.dcm", ct)[0]

    def write(structures: list[Structure]) -> None:
        write_structures(StructureSet(grid, tuple(structures)), ct, scratch, StructureFormat.RTSTRUCT)

    bare = [replace(structure, outlines=None) for structure in read()]
    masks = np.stack([structure.mask_in(grid.whole) for structure in bare])
    np.save(scratch / "masks.npy", masks)
    boxed = {"read": seconds(read, repeats), "write": seconds(lambda: write(bare), repeats)}
    full_size = {
        "read": seconds(lambda: [structure.mask_in(grid.whole) for structure in read()], repeats),
        "write": seconds(lambda: write([Structure.from_mask(f"{n}", grid, m) for n, m in enumerate(masks)]), repeats),
    }
    back = read_structures(scratch / "rtstruct.dcm", ct)[0]
    if not all(np.array_equal(found.mask_in(grid.whole), mask) for found, mask in zip(back, masks, strict=True)):
        raise SystemExit("The written masks did not come back exactly.")
    return boxed, full_size


def rt_utils_times(python: Path, case: Path, scratch: Path, repeats: int) -> tuple[Seconds, Seconds]:
    work = dict.fromkeys(JOBS, float("inf"))

    def once(job: str) -> None:
        work[job] = min(work[job], float(run(python, "-c", RT_UTILS_PROCESS, job, case, scratch).split()[-1]))

    return work, {job: seconds(lambda job=job: once(job), repeats) for job in JOBS}


def plastimatch_times(case: Path, ct: Ct, scratch: Path, repeats: int) -> tuple[Seconds, Seconds]:
    def convert(*options: object) -> float:
        return seconds(lambda: run("plastimatch", "convert", *options), repeats)

    grid, image, names = ct.scan.grid, scratch / "masks.mha", scratch / "names.txt"
    geometry = {"--dim": grid.shape[::-1], "--origin": grid.slice_origins_mm[0], "--spacing": grid.spacing_mm[::-1]}
    given_grid = [part for option, values in geometry.items() for part in (option, " ".join(map(str, values)))]
    read = "--input", case / "clinical.dcm", "--xor-contours", "--output-ss-img", image, "--output-ss-list", names
    write = "--input-ss-img", image, "--input-ss-list", names, "--output-dicom", scratch / "plastimatch"
    process = {
        job: convert(*options, "--referenced-ct", case / "ct") for job, options in (("read", read), ("write", write))
    }
    extra = seconds(lambda: (run("plastimatch", "--version"), shutil.copyfile(image, scratch / "copy")), repeats)
    return {"read": convert(*read, *given_grid) - extra, "write": process["write"] - extra}, process


def show(title: str, ours: dict[str, Seconds], peers: dict[str, Seconds]) -> None:
    print(f"\n{title:<28}{'read s':>9}{'write s':>9}")
    for name, times in (peers | ours).items():
        row = f"{name:<28}" + "".join(f"{times[job]:9.3f}" for job in JOBS)
        ratios = (f"{job} {min(peer[job] for peer in peers.values()) / times[job]:.1f}x" for job in JOBS)
        print(f"{row}   against the faster peer: {', '.join(ratios)}" if name in ours else row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("plastimatch"):
        parser.error("plastimatch is not on the PATH")
    case, repeats = options.data / "planning-case", options.repeats
    ct = read_ct(case / "ct")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        boxed, full_size = neckline_work(case, ct, scratch, repeats)
        process = {
            job: seconds(lambda job=job: run(sys.executable, "-c", NECKLINE_PROCESS, job, case, scratch), repeats)
            for job in JOBS
        }
        peers = {
            "plastimatch": plastimatch_times(case, ct, scratch, repeats),
            "rt-utils": rt_utils_times(options.peers_python, case, scratch, repeats),
        }
    ours = {"neckline": boxed, "neckline, full-size masks": full_size}
    show("Work", ours, {name: times[0] for name, times in peers.items()})
    show("Process", {"neckline": process}, {name: times[1] for name, times in peers.items()})


if __name__ == "__main__":
    main()
