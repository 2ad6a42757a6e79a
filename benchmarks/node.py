"""Measure `neckline serve` with the built-in model, against DCMTK and the command line.

    python benchmarks/node.py [PART]... [--ct FOLDER] [--trial]

receive  The time that storescu takes to send a series to the node, and to storescp, and where the node's goes.
latency  From the end of the quiet period to the result in its folder, against a whole `neckline contour` process.
kills    Series sent four at a time, with the node killed three times and the destination down for a while.
memory   The resident memory of the node and its worker, over many small series.

`receive` and `latency` use --ct, by default the demo patient. The others use a coarse copy of the demo patient.
Needs Linux and DCMTK. All traffic is on the loopback address, though storescp listens on every address while it runs.
"""

import argparse
import hashlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import pydicom

from neckline.geometry import Grid, Scan
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.node import intake
from neckline.node.config import Limits
from neckline.node.jobs import State
from neckline.node.queue import Queue
from neckline.node.store import Store
from neckline.workflows.demo import DEMO_PATIENT

NECKLINE = sys.executable, "-m", "neckline"
NAGLE = {name: value for name, value in os.environ.items() if name != "TCP_NODELAY"}
NO_NAGLE = os.environ | {"TCP_NODELAY": "1"}  # DCMTK at its fastest


def dcmtk(name):
    """Not by the search path, where pynetdicom puts programs of the same names."""
    return Path(shutil.which("dcmcjpeg")).with_name(name)


def until(condition, seconds=900):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise SystemExit("Gave up waiting.")
        time.sleep(0.05)
    return found


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def call(tool, port, *arguments, environment=NO_NAGLE):
    command = dcmtk(tool), "-aec", "NECKLINE", "127.0.0.1", str(port), *arguments
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0


def send(port, folder, environment=NO_NAGLE):
    until(lambda: call("storescu", port, "--scan-directories", folder, environment=environment) or time.sleep(1))


@contextmanager
def listening(command, port, environment=NO_NAGLE):
    with subprocess.Popen(list(map(str, command)), env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: call("echoscu", port) or time.sleep(0.2), 120)
            yield process
        finally:
            process.kill()


class Setup:
    def __init__(self, work, quiet_seconds=1, destination="folder = 'out'"):
        self.port, self.out, self.config = free_port(), work / "out", work / "node.toml"
        self.out.mkdir()
        self.config.write_text(
            f"format = 1\nstorage = 'store'\nport = {self.port}\nquiet_seconds = {quiet_seconds}\nretry_seconds = 0.5\n"
            f"status.port = 0\n[[destinations]]\nname = 'out'\n{destination}"
        )
        self.store = Store(work / "store")
        self.queue = Queue(self.store)

    def node(self):
        return listening([*NECKLINE, "serve", self.config], self.port)

    def wait_for(self, count):
        until(lambda: len(self.queue.jobs(State.DONE, State.FAILED)) >= count)
        if failed := self.queue.jobs(State.FAILED):
            raise SystemExit(failed[0].cause)

    def close(self):
        self.store.close()


def new_series(scan, folder):
    shutil.rmtree(folder, ignore_errors=True)
    write_ct_series(scan, folder, patient_name="Demo", patient_id="demo", description="Benchmark")
    return folder


def coarse_demo():
    scan = read_ct(DEMO_PATIENT).scan
    grid, hu = scan.grid, scan.hu[::2, ::2, ::2]
    return Scan(hu, Grid(grid.slice_origins_mm[::2], 2 * grid.row_step_mm, 2 * grid.column_step_mm, *hu.shape[1:]))


def receive(work, scan, options):
    ours, theirs, slices = Setup(work, quiet_seconds=10**5), free_port(), len(scan.hu)
    storescp = dcmtk("storescp"), "--bit-preserving", "-od", ours.out, theirs
    with closing(ours), ours.node():
        for title, environment in {"DCMTK's defaults": NAGLE, "TCP_NODELAY=1": NO_NAGLE}.items():
            rounds = []
            with listening(storescp, theirs, environment):
                for _ in range(options.repeats):
                    ct = new_series(scan, work / "ct")
                    rounds.append([os.sync() or timed(send, port, ct, environment) for port in (ours.port, theirs)])
            node, peer = map(min, zip(*rounds, strict=True))
            print(f"receive {slices} slices, {title}: node {node:.2f} s, storescp {peer:.2f} s, {node / peer:.2f}x")
    rounds = [intake_steps(ct, Path(tempfile.mkdtemp(dir=work))) for _ in range(options.repeats)]
    steps = {name: min(each[name] for each in rounds) for name in rounds[0]}
    steps["the rest: the sender, the network and pynetdicom"] = node - sum(steps.values())
    for name, seconds in {**steps, "the node in all": node, "storescp in all, which syncs nothing": peer}.items():
        print(f"  {1000 * seconds / slices:5.2f} ms a slice  {name}")


def intake_steps(ct, folder):
    """The seconds that each step of keeping a series takes, without the network."""
    seconds, contents = Counter(), [path.read_bytes() for path in ct.iterdir()]
    steps = {
        "waiting for the disk to sync the file": (os, "fsync"),
        "reading the UIDs": (intake, "read_identity"),
        "hashing": (hashlib, "sha256"),
    }

    def clocked(name, work):
        def call(*arguments):
            start, result = time.perf_counter(), work(*arguments)
            seconds[name] += time.perf_counter() - start
            return result

        return call

    os.sync()
    with closing(Store(folder)) as store, ExitStack() as patches:
        for name, (owner, function) in steps.items():
            patches.enter_context(patch.object(owner, function, clocked(name, getattr(owner, function))))
        keeper, transfer = intake.Intake(store, Limits()), intake.Transfer("benchmark")
        whole = sum(timed(keeper.keep, content, transfer) for content in contents)
    return {**seconds, "writing the file and its entry": whole - seconds.total()}


def latency(work, scan, options):
    with closing(Setup(work)) as setup, setup.node():
        rounds = []
        for number in range(options.repeats + 1):  # the first also loads Numba's kernels, in both
            send(setup.port, ct := new_series(scan, work / "ct"))
            node = timed(setup.wait_for, number + 1) - 1
            command = *NECKLINE, "contour", ct, "-o", work / str(number)
            rounds.append((node, timed(subprocess.run, command, check=True, capture_output=True)))
    node, command = map(min, zip(*rounds[1:], strict=True))
    print(f"latency: node {node:.2f} s (first {rounds[0][0]:.2f} s), command {command:.2f} s, {node / command:.2f}x")


def kills(work, _, options):
    port, count, scan = free_port(), options.series, coarse_demo()
    scans = [new_series(scan, work / str(number)) for number in range(count)]
    setup = Setup(work, destination=f"ae_title = 'TPS'\nhost = '127.0.0.1'\nport = {port}")
    with closing(setup), ThreadPoolExecutor(4) as pool, ExitStack() as destination:
        queue = setup.queue
        with setup.node():
            sent = pool.map(send, [setup.port] * count, scans)
            until(queue.arrivals)
        with setup.node():
            until(lambda: len(queue.jobs(State.SENDING)) >= count / 4)
        destination.enter_context(listening([dcmtk("storescp"), "--unique-filenames", "-od", setup.out, port], port))
        with setup.node():
            setup.wait_for(count // 2)
        with setup.node():
            list(sent)
            setup.wait_for(count)
        jobs = len(queue.jobs())
    received = [pydicom.dcmread(path) for path in setup.out.iterdir()]
    results, scans = ({each[keyword].value for each in received} for keyword in ("SOPInstanceUID", "StudyInstanceUID"))
    print(f"kills: {count} series gave {jobs} jobs and {len(results)} results, for {len(scans)} scans")
    print(f"  {len(received) - len(results)} were sent again under the same UID")
    if not count == len(results) == len(scans):
        raise SystemExit("A result was dropped or made twice.")


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory(work, _, options):
    scan, sizes = coarse_demo(), []
    with closing(Setup(work, quiet_seconds=0.2)) as setup, setup.node() as node:
        for number in range(options.memory_series):
            send(setup.port, new_series(scan, work / "ct"))
            setup.wait_for(number + 1)
            children = subprocess.run(["pgrep", "-P", str(node.pid)], capture_output=True).stdout.split()
            sizes.append((megabytes(node.pid), max(megabytes(int(child)) for child in children)))
    step = max(len(sizes) // 10, 1)
    for start in range(0, len(sizes), step):
        node, worker = map(statistics.median, zip(*sizes[start : start + step], strict=True))
        print(f"memory from series {start + 1}: node {node:.0f} MB, worker {worker:.0f} MB")


def main():
    parts = {part.__name__: part for part in (receive, latency, kills, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--ct", type=Path, default=DEMO_PATIENT)
    parser.add_argument("--series", type=int, default=20)
    parser.add_argument("--memory-series", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trial", action="store_true", help="two coarse series and one repeat, to check the script")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    if options.trial:
        options.series, options.memory_series, options.repeats = 2, 2, 1
    scan = coarse_demo() if options.trial else read_ct(options.ct).scan
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), scan, options)


if __name__ == "__main__":
    main()
