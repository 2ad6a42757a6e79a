"""A result is whole or absent: write beside, then rename."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neckline.outcome.errors import RefusedError
from neckline.outcome.record import RECORD_NAME, recorded_outputs
from neckline.outcome.staging import IN_PLACE, NEW, OLD, staging_in

UNFINISHED_PREFIX = ".unfinished-"


@contextmanager
def whole_result(out: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose content becomes part of `out` if the block ends well.

    `overwrite` replaces what an earlier run recorded as its own, and never an input or anybody else's file.
    """
    earlier = earlier_result(out, overwrite, inputs)
    home = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    with finishing(), staging_in(home) as staging:
        yield staging / NEW
        _publish(staging, out, earlier)


@contextmanager
def finishing() -> Iterator[None]:
    """For work whose readers refuse, so that what remains is a failure to write."""
    try:
        yield
    except OSError as error:
        remedy = "Check the paths and free space."
        if isinstance(error, PermissionError):  # also what Windows says of a file that is open
            remedy = "Close any of its files that are open in another program, and check that you may write there."
        raise RefusedError(f"Cannot finish the result: {error.strerror}. {remedy}") from error


@contextmanager
def replacing(path: Path, *, private: bool = True) -> Iterator[Path]:
    """Yield a file that takes the place of `path` if the block ends well. A private one is for its owner alone."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    beside = path.with_name(f"{UNFINISHED_PREFIX}{secrets.token_hex(6)}{path.suffix}")
    try:
        beside.touch(mode=0o600 if private else 0o666)
        yield beside
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)


def clear_unfinished(folder: Path) -> None:
    """What `replacing` leaves when it is killed. For a folder that nothing else is writing to."""
    for left_over in folder.rglob(f"{UNFINISHED_PREFIX}*"):
        left_over.unlink(missing_ok=True)


def earlier_result(out: Path, overwrite: bool, inputs: Iterable[Path]) -> list[Path]:
    """The entries of `out` that a new result would replace. Refuses if it may not."""
    if out.exists() and not out.is_dir():
        raise RefusedError("The output path is a file. Give a folder with -o.")
    recorded = recorded_outputs(out)
    if not recorded:
        return []
    if not overwrite:
        raise RefusedError("The output folder already holds a result. Choose another, or add --overwrite.")
    entries = [entry for entry in out.iterdir() if any(path.is_relative_to(entry) for path in recorded)]
    sources = [path.resolve() for path in inputs]
    for entry in entries:
        if any(source == out.resolve() or source.is_relative_to(entry.resolve()) for source in sources):
            raise RefusedError(f"{entry.name} in the output folder is also an input. Choose another output folder.")
        if any(path.is_file() and path not in recorded for path in entry.rglob("*")):
            raise _not_ours(entry)
    return entries


def _publish(staging: Path, out: Path, earlier: list[Path]) -> None:
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        (staging / NEW).rename(out)
        return
    # The record leaves first and arrives last, so a folder that has one is complete.
    fresh = sorted((staging / NEW).iterdir(), key=lambda entry: entry.name == RECORD_NAME)
    for entry in fresh:
        if (out / entry.name).exists() and out / entry.name not in earlier:
            raise _not_ours(entry)
    (staging / OLD).mkdir()
    if staging.parent == out.absolute():
        (staging / IN_PLACE).touch()
    moves = [(entry, staging / OLD / entry.name) for entry in sorted(earlier, key=lambda e: e.name != RECORD_NAME)]
    moves += [(entry, out / entry.name) for entry in fresh]
    done = []
    try:
        for source, target in moves:
            done.append((source.rename(target), source))
    except BaseException:
        for target, source in reversed(done):
            target.rename(source)
        raise


def _not_ours(entry: Path) -> RefusedError:
    return RefusedError(
        f"{entry.name} in the output folder is or holds a file that neckline did not write, and is never replaced. "
        "Choose another output folder."
    )
