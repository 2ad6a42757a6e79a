"""Spreading the parsing of files, which holds the interpreter, over processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from neckline.outcome.errors import RefusedError

Job = TypeVar("Job")
Result = TypeVar("Result")
_MOST_WORKERS = 8  # each holds a whole scan several times over


def in_processes(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None) -> Iterator[Result]:
    """Like `map`. None is one worker per core."""
    count = min(workers or min(os.cpu_count() or 1, _MOST_WORKERS), len(jobs))
    if count <= 1:
        yield from map(work, jobs)
        return
    pool = ProcessPoolExecutor(count, initializer=_end_with_parent)
    try:
        yield from pool.map(work, jobs)
    except BrokenExecutor as error:
        raise RefusedError(
            "A worker was stopped, probably for lack of memory. Run again with --workers 1; finished cases are kept."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_parent() -> None:
    """The workers of a killed run would otherwise wait for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
