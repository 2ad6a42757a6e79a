"""What runs within a Dask worker: it hands each request to a process of its own, unopened.

So Dask's keys, logs and dashboard have nothing of a patient to show, a case that crashes does not take the worker
with it, and work under way can be stopped.
"""

from dataclasses import dataclass

from neckline.outcome.threads import cores
from neckline.parallel.crew import WorkerLostError
from neckline.parallel.processes import Process

_processes: dict[str, Process] = {}  # by run


@dataclass(frozen=True, repr=False)
class Sealed:
    """Dask logs the arguments of a task that fails."""

    content: bytes


def relay(run: str, threads: int, request: Sealed) -> Sealed | None:
    try:
        return Sealed(_processes.setdefault(run, Process(min(threads, cores()))).ask(request.content))
    except WorkerLostError:
        return None


def end(run: str) -> None:
    """The closed process stays listed, so that a task which arrives late starts no other."""
    _processes.setdefault(run, Process(1)).close()
