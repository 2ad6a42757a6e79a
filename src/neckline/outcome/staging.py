"""The hidden folders in which results are put together, and clearing those that a killed run has left."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from neckline.outcome.record import RECORD_NAME, recorded_outputs

STAGING_PREFIX = ".neckline-"
NEW, OLD = "new", "old"
IN_PLACE = "in-place"  # marks a staging folder whose parent's files are being exchanged
_LOCK = "lock"
_LOCKING_S = 60  # an empty folder this young may be about to be locked


@contextmanager
def staging_in(home: Path) -> Iterator[Path]:
    """It is locked while in use. The system lifts the lock of a process that dies."""
    staging = home / f"{STAGING_PREFIX}{secrets.token_hex(6)}"
    staging.mkdir()
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # on a disk without locks, nothing is ever cleared
                stack.enter_context(_locked(staging))
            (staging / NEW).mkdir()
            yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def clear_staging(home: Path) -> None:
    """Those of runs that are alive stay. A result that was being replaced is put back first."""
    for staging in home.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):  # a lock that is held among them
            if _may_be_stale(staging):
                with _locked(staging):
                    _undo_exchange(staging, home)
                shutil.rmtree(staging)


def _may_be_stale(staging: Path) -> bool:
    if staging.is_symlink() or not re.fullmatch("[0-9a-f]{12}", staging.name.removeprefix(STAGING_PREFIX)):
        return False
    if (staging / OLD / RECORD_NAME).exists() and not (staging / IN_PLACE).exists():
        return False  # left by an earlier release, and perhaps the only copy
    return (staging / NEW).exists() or time.time() - staging.stat().st_mtime > _LOCKING_S


@contextmanager
def _locked(staging: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(staging / _LOCK, timeout=0):
        yield


def _undo_exchange(staging: Path, out: Path) -> None:
    """The record leaves first and arrives last, so the exchange was cut short if there is none."""
    if not (staging / IN_PLACE).exists() or (out / RECORD_NAME).exists():
        return
    new = staging / NEW
    for name in {path.relative_to(new).parts[0] for path in recorded_outputs(new)}:
        if not (new / name).exists() and (out / name).exists():
            (out / name).rename(new / name)
    for entry in sorted((staging / OLD).iterdir(), key=lambda entry: entry.name == RECORD_NAME):
        if (out / entry.name).exists():
            raise FileExistsError  # somebody has put it there since, so both stay
        entry.rename(out / entry.name)
