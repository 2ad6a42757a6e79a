"""A result is whole or absent: write beside, then rename."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neckline.outcome.errors import RefusedError
from neckline.outcome.record import RECORD_NAME, recorded_outputs

STAGING_PREFIX = ".neckline-"
UNFINISHED_PREFIX = ".unfinished-"


@contextmanager
def whole_result(out: Path, *, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder whose content becomes part of `out` if the block ends well.

    `overwrite` replaces what an earlier run recorded as its own, and never an input or anybody else's file.
    """
    if out.exists() and not out.is_dir():
        raise RefusedError("The output path is a file. Give a folder with -o.")
    earlier = _earlier_result(out, overwrite, inputs)
    home = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    staging = home / f"{STAGING_PREFIX}{secrets.token_hex(6)}"
    try:
        (staging / "new").mkdir(parents=True)
        yield staging / "new"
        _publish(staging, out, earlier)
    except OSError as error:
        raise RefusedError(f"Cannot finish the result: {error.strerror}. Check the paths and free space.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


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


def _earlier_result(out: Path, overwrite: bool, inputs: Iterable[Path]) -> list[Path]:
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
        (staging / "new").rename(out)
        return
    # The record leaves first and arrives last, so a folder that has one is complete.
    fresh = sorted((staging / "new").iterdir(), key=lambda entry: entry.name == RECORD_NAME)
    for entry in fresh:
        if (out / entry.name).exists() and out / entry.name not in earlier:
            raise _not_ours(entry)
    (staging / "old").mkdir()
    moves = [(entry, staging / "old" / entry.name) for entry in sorted(earlier, key=lambda e: e.name != RECORD_NAME)]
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
