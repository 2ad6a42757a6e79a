"""Worker processes on this machine. Each is a fresh interpreter, on every system.

`multiprocessing` would run the caller's script again, and may not be used within a Dask worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from neckline.outcome.threads import cores
from neckline.parallel.crew import WorkerLostError

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Process:
    """It starts when it is first asked, and again after it has ended."""

    name = "on this machine"

    def __init__(self, threads: int) -> None:
        self._threads, self._lock, self._is_closed = threads, threading.Lock(), False
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: bytes) -> bytes:
        try:
            process = self._running()
            assert process.stdin and process.stdout
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            with self._lock:
                self._end()
            raise WorkerLostError from error

    def software_differences(self) -> list[str]:
        return []

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._end()

    def _running(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise WorkerLostError
            if self._process is None or self._process.poll() is not None:
                self._end()
                # Several BLAS threads gain nothing on matrices of this size, and spin on a neighbour's core.
                settings = dict.fromkeys(_THREAD_LIMITS, "1") | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "neckline.parallel.child", str(self._threads)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # a library's warning may quote a patient's folder
                    env=os.environ | settings,
                )
            return self._process

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # closes the pipes and waits
                process.kill()


class Processes:
    wait_s = 0.0

    def __init__(self, count: int) -> None:
        self._all = [Process(max(1, cores() // count)) for _ in range(count)]

    def members(self, wanted: int) -> list[Process]:
        return self._all[:wanted]

    def close(self) -> None:
        for process in self._all:
            process.close()
