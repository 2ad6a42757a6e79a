"""Time and peak memory of a function or a process. Needs Linux."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    stopped: str  # why it did not finish: "time", "memory" or "failure"
    output: str


def seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def measured(*command: object, limit_s: float = 0, limit_mb: float = 0) -> Measured:
    """Started from a small process of its own, since a child's peak memory begins at that of its parent."""
    launch = sys.executable, "-S", __file__, limit_s, limit_mb, *command
    done = subprocess.run(list(map(str, launch)), capture_output=True, text=True, check=True)
    return Measured(*json.loads(done.stdout), done.stderr)


def finished(*command: object) -> Measured:
    if (result := measured(*command)).stopped:
        raise SystemExit(result.output)
    return result


def time_work(work: Callable[[], object], limit_s: float = 0) -> None:
    """Within a measured process: its last line gives the seconds and CPU seconds of `work` alone."""
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    cpu = time.process_time()
    taken = seconds(work, 1)
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(taken, time.process_time() - cpu)


def _launch(limit_s: float, limit_mb: float, command: list[str]) -> None:
    def watch(*_: object) -> None:
        with open(f"/proc/{child}/statm") as sizes:  # noqa: PTH123
            resident_mb = int(sizes.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
        if 0 < limit_mb < resident_mb:
            os.kill(child, signal.SIGUSR1)
        elif 0 < limit_s < time.perf_counter() - start:
            os.kill(child, signal.SIGALRM)

    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    signal.signal(signal.SIGALRM, watch)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    taken = time.perf_counter() - start
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    _, status, usage = os.wait4(child, 0)
    why = {0: "", -signal.SIGALRM: "time", -signal.SIGUSR1: "memory"}.get(os.waitstatus_to_exitcode(status), "failure")
    print(json.dumps([taken, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, why]))


if __name__ == "__main__":
    _launch(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
