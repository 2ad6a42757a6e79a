"""Time `contour`, `study` and `dataset` with --jobs N against --jobs 1, and a second run of each.

    python benchmarks/cohorts.py DATA [--cases 20] [--jobs N]

DATA holds `openkbp`, whose validation patients are the cases; the study is that of `study.py`. Each run is a fresh
process, timed whole, after one on a single case that fills Numba's cache. Memory is the peak sum over the command and
its workers, sampled five times a second, with shared libraries counted in each. Needs psutil.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from study import write_patient

from neckline.outcome.threads import cores


def run(*arguments) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "neckline", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
                process.wait(0.2)
    if process.returncode:
        sys.exit(f"`neckline {arguments[0]}` ended with status {process.returncode}.")
    return time.perf_counter() - start, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=cores())
    options = parser.parse_args()
    cases = sorted((options.data / "openkbp" / "validation").iterdir())[: options.cases]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for case in cases:
            shutil.copytree(case, scratch / "cases" / case.name)
            write_patient(case, scratch / "patients" / case.name)
        run("contour", cases[0], "-o", scratch / "warm")
        for command, *rest in (
            ("contour", scratch / "cases"),
            ("study", scratch / "patients", "--reference", "reference"),
            ("dataset", scratch / "cases"),
        ):
            (serial, serial_mb), (spread, spread_mb), (again, _) = (
                run(command, *rest, "-o", scratch / f"{command}{jobs}", "--jobs", jobs)
                for jobs in (1, options.jobs, options.jobs)
            )
            print(
                f"{command:8} {len(cases)} cases: 1 job {serial:.1f} s, {serial_mb:.0f} MB; {options.jobs} jobs "
                f"{spread:.1f} s, {spread_mb:.0f} MB: {serial / spread:.2f} times as fast; a rerun {again:.1f} s"
            )


if __name__ == "__main__":
    main()
