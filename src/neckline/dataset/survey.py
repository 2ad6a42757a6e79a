"""Listing an archive's files, and reading the headers of those that are new or changed."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from neckline.dataset.folder import PRIVATE, digest
from neckline.dataset.headers import STRUCTURES, UNKNOWN, Header, headers_in
from neckline.io.files import entries
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.outcome.reading import json_object
from neckline.parallel.steps import Failure, Step
from neckline.parallel.workers import Workers

_JOURNAL = "headers.jsonl"
_FILES_PER_JOB = 200

Stamps = dict[Path, str]
"""For each file, a digest that changes with its place in the archive, its size or its time of change."""


@dataclass(frozen=True)
class Found:
    path: Path
    header: Header

    @property
    def home(self) -> Path:
        """Its folder, or its zip file."""
        return self.path if self.path.suffix.lower() == ".zip" else self.path.parent


def list_files(archive: Path) -> tuple[Stamps, list[Path]]:
    """Also the folders that cannot be listed. Links are followed, each folder once."""
    stamps, closed, waiting, seen = {}, [], [archive], set()
    for folder in waiting:
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            for entry in entries(folder):
                if entry.is_dir():
                    waiting.append(entry)
                elif entry.is_file():
                    status = entry.stat()
                    stamps[entry] = digest(entry.relative_to(archive).as_posix(), status.st_size, status.st_mtime_ns)
        except (RefusedError, OSError):
            closed.append(folder)
    return stamps, closed


def survey(stamps: Stamps, out: Path, workers: Workers, progress: Progress) -> list[Found]:
    """Headers are added to a journal as they come, so a killed run loses only the last few."""
    journal = out / PRIVATE / _JOURNAL
    journal.touch(mode=0o600)
    known: dict[str, list[Header]] = {}
    for line in journal.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # the line that was being written
            known |= {stamp: [Header(*cells) for cells in rows] for stamp, rows in json_object(line).items()}
    fresh = [path for path, stamp in stamps.items() if stamp not in known or any(map(_is_outdated, known[stamp]))]
    for paths, results in _headers(fresh, _FILES_PER_JOB, workers, progress):
        read = {stamps[path]: headers for path, headers in zip(paths, results, strict=True)}
        known |= read
        # An unknown file is tried again: mending its permissions does not change its stamp.
        if sure := {stamp: rows for stamp, rows in read.items() if any(row.kind != UNKNOWN for row in rows)}:
            with journal.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps(sure))
    return [Found(path, header) for path, stamp in stamps.items() for header in known[stamp]]


def _is_outdated(header: Header) -> bool:
    return header.kind == STRUCTURES and header.proposal is None


def _headers(
    paths: list[Path], per_job: int, workers: Workers, progress: Progress
) -> Iterator[tuple[list[Path], list[list[Header]]]]:
    """The files of a job that fails are read one by one, so that only the file at fault stays unknown."""
    jobs, again = [paths[start : start + per_job] for start in range(0, len(paths), per_job)], []
    for number, result in workers.each(Step("Reading headers", _read, list), jobs, progress):
        if not isinstance(result, Failure):
            yield jobs[number], result
        elif len(jobs[number]) == 1:
            yield jobs[number], [[Header(UNKNOWN)]]
        else:
            again += jobs[number]
    if again:
        yield from _headers(again, 1, workers, progress)


def _read(paths: Sequence[Path]) -> list[list[Header]]:
    return [headers_in(path) for path in paths]
