"""Measure `neckline serve` with the built-in model, against DCMTK and the command line.

    python benchmarks/node.py [PART]... [--ct FOLDER] [--trial]

receive  The time that storescu takes to send a series to the node, to storescp, and the disk's share of it.
latency  From the end of the quiet period to the result in its folder, against a whole `neckline contour` process.
kills    Series sent four at a time, with the node killed three times and the destination down for a while.
memory   The resident memory of the node and its worker, over many small series.

`receive` and `latency` use --ct, by default the demo patient. The others use a coarse copy of the demo patient.
Needs Linux and DCMTK. Everything runs on the loopback address, in a temporary folder.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pydicom

from neckline.geometry import Grid, Scan
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.node.durable import write_synced
from neckline.node.jobs import State
from neckline.node.queue import Queue
from neckline.node.store import Store
from neckline.workflows.demo import DEMO_PATIENT

NECKLINE = sys.executable, "-m", "neckline"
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
    ours, theirs = Setup(work, quiet_seconds=10**5), free_port()
    storescp = dcmtk("storescp"), "--bit-preserving", "-od", ours.out, theirs
    with closing(ours), ours.node():
        for title, environment in {"TCP_NODELAY=1": NO_NAGLE, "DCMTK's defaults": os.environ}.items():
            rounds = []
            with listening(storescp, theirs, environment):
                for _ in range(options.repeats):
                    ct = new_series(scan, work / "ct")
                    os.sync()
                    seconds = [timed(send, port, ct, environment) for port in (ours.port, theirs)]
                    os.sync()
                    rounds.append([*seconds, timed(store_durably, ct, Path(tempfile.mkdtemp(dir=work)))])
            node, peer, disk = map(min, zip(*rounds, strict=True))
            print(
                f"receive {len(scan.hu)} slices, {title}: node {node:.2f} s, storescp {peer:.2f} s, {node / peer:.2f}x"
            )
    print(f"  writing and syncing the files alone, which storescp does not wait for, takes {disk:.2f} s")


def store_durably(ct, folder):
    for path in ct.iterdir():
        write_synced(folder / path.name, path.read_bytes())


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
