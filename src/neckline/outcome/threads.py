"""Spreading work that leaves the interpreter free, such as decompressing, over the cores."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, TypeVar

from neckline.outcome.progress import Progress

T = TypeVar("T")
_MOST_THREADS = 4  # each may hold an array of a whole scan
_share: int | None = None


def keep_to(count: int) -> None:
    """This process is one of several workers, and that many cores are its share."""
    global _share
    _share = count


def own_share() -> int | None:
    return _share


def cores() -> int:
    """Those that this process may use."""
    return _share or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def in_threads(work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Like `map`. The first failure, in order, is raised, and the work not yet begun is dropped."""
    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        return list(pool.map(work, *arguments))


def in_threads_with_progress(
    work: Callable[[Any], T], items: Sequence[Any], activity: str, progress: Progress
) -> list[T]:
    done = count(1)
    progress(activity, 0)

    def reported(item: Any) -> T:
        result = work(item)
        progress(activity, next(done) / len(items))
        return result

    return in_threads(reported, items)
