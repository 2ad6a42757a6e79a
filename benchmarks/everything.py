"""Time every command and public function beside its fastest peer, at three sizes.

    python benchmarks/everything.py DATA PEERS_PYTHON [--sizes SIZE...] [--jobs JOB...] [--also SCRIPT...]

DATA holds `unlabelled` and `openkbp`. PEERS_PYTHON has SimpleITK, rt-utils, surface-distance and Matplotlib; this
Python has SimpleITK and Playwright. Needs Linux, plastimatch, DCMTK and Chromium. The inputs are made once in --work.

small   192 x 192 x 92 voxels of 2 x 2 x 3 mm, and 8 structures
usual   512 x 512 x 130 of 1 x 1 x 3 mm, and 30
large   320 x 320 x 3328 of 1.5 x 1.5 x 0.5 mm, and 150: ten times the voxels, and as long as a whole body

By default only some jobs run at the large size. `--jobs all` runs each at every size.

A command is timed as a whole process; "imports" is its baseline, a process that only imports its libraries. A function
is timed without start-up and without loading what it is given. MB is always the peak of the largest process. `pictures`
is the bulk of every report, and `scrolling` the review page's work for one step. `study` and `dataset` get one patient.
The peers do less: no checks, tables or reports, and two metrics. No peer writes a SEG, so plastimatch writes one
uncompressed image instead. A peer that takes far longer than neckline is stopped, and its ratio marked with >.

A line is marked with ! if its ratio is under 2, or if time or memory grew over a quarter more than the job did from
the size before. The job is the scan's voxels, those in the structures' boxes, or those of all the masks written.
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suite.inputs import inputs_for, learned_model
from suite.jobs import command_jobs, function_jobs, start_up_jobs
from suite.sizes import SIZES
from suite.table import HEADING, Limits, flags, line, result_of

import neckline

# All jobs at the large size would take too long.
LARGE_BY_DEFAULT = {"read_ct", "metrics", "building_targets", "resampling", "pictures", "convert_rtstruct"}
LARGE_BY_DEFAULT |= {"contour", "targets_protocol", "compare"}


def scripts(data: Path, peers_python: Path, work: Path) -> dict[str, tuple]:
    """The slow comparisons, each with its arguments."""
    return {
        "contour": (data, peers_python),
        "training": (data, peers_python),
        "open_models": (data, peers_python),
        "node": (),
        "cohorts": (data,),
        "study": (data,),
        "learned": ("vectors", data, work),
    }


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "neckline-everything")
    parser.add_argument("--sizes", nargs="*", choices=["start-up", *SIZES], default=["start-up", *SIZES])
    parser.add_argument("--jobs", nargs="+", metavar="JOB", help="as named in the table, or `all`")
    parser.add_argument("--also", nargs="+", choices=list(scripts(Path(), Path(), Path())), default=[])
    parser.add_argument("--repeats", type=int, default=1, help="take the best of so many")
    parser.add_argument("--patience", type=float, default=2.2, help="stop a peer after so many times neckline's time")
    parser.add_argument("--least-seconds", type=float, default=2, help="but no sooner than this")
    parser.add_argument("--megabytes", type=float, default=6000, help="stop whatever takes more memory")
    return parser.parse_args()


def jobs_at(size: str, options: argparse.Namespace, out: Path) -> list:
    if size == "start-up":
        jobs = start_up_jobs(out)
    else:
        inputs, model = inputs_for(size, options.data, options.work), learned_model(options.data, options.work)
        jobs = function_jobs(inputs, options.peers_python, out) + command_jobs(inputs, options.peers_python, model, out)
    if options.jobs is None:
        return [job for job in jobs if size != "large" or job.name in LARGE_BY_DEFAULT]
    wanted = {*options.jobs, *(job.after for job in jobs if job.name in options.jobs)}
    return [job for job in jobs if {"all", job.name} & wanted]


def main() -> None:
    options, start = parsed(), time.perf_counter()
    limits = Limits(options.repeats, options.patience, options.least_seconds, options.megabytes)
    compileall.compile_dir(Path(neckline.__file__).parent, quiet=1)  # as pip did for the peers
    options.work.mkdir(parents=True, exist_ok=True)
    before, marked = {}, 0
    for size in (size for size in ("start-up", *SIZES) if size in options.sizes):
        with tempfile.TemporaryDirectory(dir=options.work) as out:
            jobs = jobs_at(size, options, Path(out))
            print(f"\n{size}{HEADING[len(size) :]}")
            for job in jobs:
                result = result_of(job, limits, Path(out))
                print(line(result, before.get(job.name)), flush=True)
                marked += any(flag.startswith("!") for flag in flags(result, before.get(job.name)))
                before[job.name] = result
    print(f"\nLines marked: {marked}. This took {(time.perf_counter() - start) / 60:.1f} min.", flush=True)
    for name in options.also:
        arguments = scripts(options.data, options.peers_python, options.work)[name]
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments], check=True)


if __name__ == "__main__":
    main()
