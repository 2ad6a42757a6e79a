"""How long jobs tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the current activity and the share of the job that is done."""


def silent(activity: str, share: float) -> None:
    """The default: a library prints nothing."""


def part_of(progress: Progress, start: float, stop: float, prefix: str = "") -> Progress:
    return lambda activity, share: progress(prefix + activity, start + share * (stop - start))
