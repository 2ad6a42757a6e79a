"""Work for the tests' workers, which import this module, and Dask clusters on loopback to run it."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from neckline.outcome.progress import silent
from neckline.parallel.steps import Step

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}
_DASK = """
import sys
def stay_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        assert arguments[1][0] == "127.0.0.1", arguments[1]
sys.addaudithook(stay_on_loopback)
{first}
from distributed.cli.dask_{role} import main
main()
"""


def act(path):
    """As the name says. Each try leaves a line in a file beside it."""
    with path.with_suffix(".tries").open("a") as tries:
        print(os.getpid(), file=tries)
    print(f"Working on {path}", flush=True)
    print(f"Warning about {path}", file=sys.stderr, flush=True)
    if "deadly" in path.name or ("once" in path.name and len(pids(path)) == 1):
        psutil.Process().kill()
    if "crowded" in path.name and len(pids(path)) < 3:
        psutil.Process().kill()
    if "faulty" in path.name:
        raise KeyError(str(path))
    if "full" in path.name:
        raise OSError(28, "No space left on device", str(path))
    if "endless" in path.name:
        time.sleep(100)
    return path.name


def pids(path):
    with suppress(FileNotFoundError):
        return [int(line) for line in path.with_suffix(".tries").read_text().split()]
    return []


def itself(path):
    return [path]


def local_model():
    return {"model": os.environ.get("TEST_MODEL", "ours")}


def local_copy(path):
    return [path.with_name(os.environ.get("TEST_COPY", "") + path.name)]


def shares(_):
    import numpy as np

    from neckline.models.bundle import read_bundle
    from neckline.models.runtime import Network
    from neckline.outcome.threads import cores

    network = Network(read_bundle().networks["stage-1.onnx"], (32, 32, 32))
    network(np.zeros((32, 32, 32)))
    return cores(), *map(network._compiled.get_property, ("INFERENCE_NUM_THREADS", "ENABLE_CPU_PINNING"))


ACT = Step("Case {done}", act, itself)


def outcomes(workers, jobs, step=ACT, progress=silent):
    return [result for _, result in sorted(workers.each(step, jobs, progress))]


def until(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise TimeoutError


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


class Dask:
    """The `dask scheduler` and `dask worker` commands, each in a process of its own."""

    def __init__(self, folder, *tls):
        self._folder, self._tls, self.processes = folder, tls, []
        self.scheduler = self._start("scheduler", "--port", "0")
        self.address = self._said(self.scheduler, "Scheduler at:")

    def add_workers(self, *kinds):
        """Each kind is some code to run first."""
        options = self.address, "--no-nanny", "--nthreads", "1", "--local-directory", self._folder
        workers = [self._start("worker", *options, first=first) for first in kinds]
        for worker in workers:
            self._said(worker, "Registered to:")
            worker.address = self._said(worker, "Start worker at:")
        return workers

    def logs(self):
        return "".join(process.log.read_text() for process in self.processes)

    def kill(self, *processes):
        for process in processes:
            process.kill()
            process.wait()

    def close(self):
        self.kill(*self.processes)

    def _start(self, role, *options, first=""):
        log = self._folder / f"dask-{len(self.processes)}.log"
        command = [sys.executable, "-c", _DASK.format(role=role, first=first), *options, *self._tls]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with log.open("w") as stream:
            process = subprocess.Popen(command, stdout=stream, stderr=stream, env=ENVIRONMENT, cwd=self._folder)
        process.log = log
        self.processes.append(process)
        return process

    def _said(self, process, words):
        until(lambda: words in process.log.read_text() or process.poll() is not None)
        assert process.poll() is None, process.log.read_text()
        return process.log.read_text().partition(words)[2].split()[0]
