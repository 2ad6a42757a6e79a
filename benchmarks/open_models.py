"""Time an imported nnU-Net against `nnUNetv2_predict`, as whole processes from a NIfTI scan to a NIfTI label map.

    python benchmarks/open_models.py DATA PEERS_PYTHON

DATA holds `planning-case`. PEERS_PYTHON has nnunetv2. Needs Linux.

The network has the size and spacing of TotalSegmentator's head tasks: six stages of 32 to 320 features, windows of
128 x 128 x 128 at 0.75 x 0.75 x 1 mm, and 20 outputs. Both run one fold on the CPU, at step 0.5 without mirroring, on
the head of the planning case. The weights are random, which costs the same time, but the last layer is fitted to 20
clusters of the features, so that the labels follow the anatomy. Their borders are far longer and less certain than a
trained model's, so rounding shows more: nnU-Net itself sums in float16. Converting the model is done once, on import,
and is not counted. Memory is the peak of the largest process.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from contour import run

HEAD = slice(62, 130), slice(88, 318), slice(172, 342)
TRIAL = slice(80, 100), slice(150, 210), slice(230, 290)
SCAN = Path("in", "head_0000.nii.gz")


# Each step is a process that imports what it needs: a child's peak memory starts from that of its parent.
def crop(work, ct, size):
    from neckline.io.ct import read_ct
    from neckline.io.volumes import write_scan

    (work / SCAN).parent.mkdir()
    write_scan(read_ct(Path(ct)).scan.cropped(TRIAL if size == "trial" else HEAD), work / SCAN)


def convert(work):
    from neckline.train.nnunet.convert import convert

    (work / "model").mkdir()
    convert(list(work.glob("results/*/*")), work / "model", name="head")


def predict(work, precision):
    from threadpoolctl import threadpool_limits

    from neckline.io.ct import read_ct
    from neckline.io.volumes import write_volume
    from neckline.models.imported import read_imported
    from neckline.segment.label_map import label_map

    scan = read_ct(work / SCAN).scan
    with threadpool_limits(1, "blas"):  # as `contour` has it
        labels = label_map(scan, read_imported(work / "model"), scan.grid.whole, precision=precision)
    write_volume(labels, scan.grid, work / f"{precision}.nii.gz")


def agreement(work, precision):
    """The share of the voxels that are not air which have nnU-Net's label."""
    import nibabel

    paths = SCAN, "out/head.nii.gz", f"{precision}.nii.gz"
    hu, theirs, ours = (nibabel.load(work / path).get_fdata() for path in paths)
    return (ours == theirs)[hu > -800].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--trial", action="store_true", help="a small network on a small block, to check the set-up")
    options = parser.parse_args()
    size = "trial" if options.trial else "full"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ |= {f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")}
        step = sys.executable, __file__, "--step", work
        run(*step, "crop", options.data / "planning-case" / "ct", size)
        run(options.peers_python, Path(__file__).with_name("open_models_peer.py"), work / SCAN, work / "results", size)
        run(*step, "convert")
        settings = "-d", 1, "-c", "3d_fullres", "-f", 0, "--disable_tta", "-device", "cpu", "-npp", 1, "-nps", 1
        files = "-i", work / "in", "-o", work / "out"
        their_seconds, their_megabytes = run(options.peers_python.with_name("nnUNetv2_predict"), *files, *settings)
        ours = {precision: run(*step, "predict", precision) for precision in ("auto", "float32")}
        print(f"{'nnUNetv2_predict':<20}{their_seconds:8.2f} s{their_megabytes:8.0f} MB")
        default = "bfloat16" if "_bf16" in Path("/proc/cpuinfo").read_text() else "default"
        for precision, (seconds, megabytes) in ours.items():
            print(
                f"neckline, {precision.replace('auto', default):<10}{seconds:8.2f} s{megabytes:8.0f} MB"
                f"{their_seconds / seconds:7.1f}x faster, {megabytes / their_megabytes:.0%} of the memory, "
                f"{agreement(work, precision):.2%} of the tissue labelled alike"
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        globals()[sys.argv[3]](Path(sys.argv[2]), *sys.argv[4:])
    else:
        main()
