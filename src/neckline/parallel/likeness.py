"""Whether another machine sees the files and models that this one does."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neckline import __version__
from neckline.outcome.errors import RefusedError
from neckline.parallel.steps import Failure, Step

_SAMPLE = 20


@dataclass(frozen=True, repr=False)
class Expected:
    needs: dict[str, str]
    marker: Path  # a file of its owner alone, in the output folder
    sample: list[tuple[Any, str]]  # some jobs, with their stamps


def leave_marker(folder: Path) -> Path:
    marker = folder.absolute() / secrets.token_hex(8)
    marker.touch(mode=0o600)
    return marker


def expected(step: Step, jobs: Sequence[Any], marker: Path) -> Expected:
    """Of a sample, to start soon. The files of every job are compared again when its turn comes."""
    sample = jobs[:: -(-len(jobs) // _SAMPLE)]
    return Expected(_needs(step), marker, [(job, stamp(step.files(job))) for job in sample])


def differences(step: Step, wanted: Expected | None) -> list[str]:
    """Runs on the worker. Nothing is expected of one on this machine, but that it answers."""
    if wanted is None:
        return []
    found = _output_differences(wanted.marker)
    if count := sum(stamp(step.files(job)) != own for job, own in wanted.sample):
        found.append(f"input files are missing there or differ, in {count} of {len(wanted.sample)} samples")
    try:
        needs = _needs(step)
    except RefusedError as error:
        return [*found, f"it cannot load the settings ({error})"]
    return found + [
        f"its {name} is {needs.get(name)}, not {own}" for name, own in wanted.needs.items() if needs.get(name) != own
    ]


def attempt_if_alike(step: Step, job: Any, own: str | None) -> Any:
    """Runs on the worker."""
    if own is not None and stamp(step.files(job)) != own:
        return Failure("Its files have just changed, or the worker sees other ones. Check the shared folder.")
    return step.attempt(job)


def stamp(paths: Iterable[Path]) -> str:
    """Of names, sizes and times of change. In whole seconds, which every kind of shared folder reports alike."""
    digest = hashlib.sha256()
    for path in paths:
        within = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
        for file in sorted(within) or [path]:
            try:
                status = file.stat()
                facts = (status.st_size, int(status.st_mtime)) if file.is_file() else ()
            except OSError:
                facts = (-1, -1)
            digest.update(ascii((str(file), facts)).encode())
    return digest.hexdigest()


def _needs(step: Step) -> dict[str, str]:
    """The version too: neckline may have been upgraded since the Dask worker loaded it."""
    return {"neckline": __version__, **step.needs()}


def _output_differences(marker: Path) -> list[str]:
    try:
        marker.read_bytes()
        if leave_marker(marker.parent).stat().st_uid == marker.stat().st_uid:
            return []
    except FileNotFoundError:
        return ["it does not see the output folder under the same path"]
    except OSError:
        pass
    return ["it cannot write to the output folder as the same user"]
