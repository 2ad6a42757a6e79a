"""The files of a folder tree or a zip archive, seen alike. An archive is read in place and never unpacked."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from neckline.io.formats import is_zip
from neckline.io.guards import MAX_FILES, refusing
from neckline.io.zips import can_unpack, is_bomb, open_member
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import plain_file

# At the top of a drive, the bin holds deleted scans, and the other folders may not be listed.
_SYSTEM_NAMES = {"__macosx", "$recycle.bin", "system volume information", "lost+found", "desktop.ini", "thumbs.db"}


@dataclass(frozen=True)
class File:
    path: PurePath
    size: int
    open: Callable[[], IO[bytes]]


@contextmanager
def files_in(path: Path) -> Iterator[list[File]]:
    """The visible files under a folder, in a zip, or the one file itself, in name order."""
    if is_zip(path):
        with refusing("The zip file is damaged or incomplete. Copy or pack it again."):
            archive = zipfile.ZipFile(plain_file(path))
        with archive:
            yield _members(archive)
        return
    with refusing("The input cannot be listed. Check the path."):
        paths = list(islice(walk(path), MAX_FILES + 1)) if path.is_dir() else [path]
        _check_number(len(paths))
        files = [on_disk(found) for found in paths]
    yield files


def content_sha256(labelled: Iterable[tuple[str, Path]]) -> str:
    """Of the files' content rather than their dates, which copying changes and some exports keep."""
    digest = hashlib.sha256()
    for label, path in labelled:
        with refusing(f"{label}: a file cannot be read. Copy it again."), files_in(path) as found:
            for file in found:
                digest.update(ascii((label, file.path.name, file.size)).encode())
                if file.size:
                    with file.open() as stream:
                        digest.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return digest.hexdigest()


def on_disk(path: Path) -> File:
    # A dangling link, a pipe or a device is listed as an empty file, and so never opened.
    return File(path, path.stat().st_size if path.is_file() else 0, lambda: path.open("rb"))


def entries(folder: Path) -> list[Path]:
    """What a folder holds directly, without hidden entries, in name order."""
    with refusing("A folder cannot be listed. Check the path."):
        return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))


def walk(folder: Path) -> Iterator[Path]:
    """The visible files under a folder, nearest first. Links are followed, each folder once."""
    waiting, seen = [folder], set()
    for current in waiting:
        if (real := os.path.realpath(current)) not in seen:
            seen.add(real)
            for entry in entries(current):
                if entry.is_dir():
                    waiting.append(entry)
                else:
                    yield entry


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name.casefold() in _SYSTEM_NAMES


def _members(archive: zipfile.ZipFile) -> list[File]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_number(len(members))
    if is_bomb(archive, members):
        size = sum(member.file_size for member in members)
        raise RefusedError(
            f"The zip file would unpack to {size / 1e9:.1f} GB, far more than scans of its size do. "
            "If it is sound, unpack it and give the folder."
        )
    if any(member.flag_bits & 1 for member in members):
        raise RefusedError("The zip file has a password. Unpack it and give the folder.")
    if not can_unpack(members):
        raise RefusedError("The zip file is compressed in a way that cannot be read. Unpack it and give the folder.")
    files = [
        File(PurePosixPath(member.filename.replace("\\", "/")), member.file_size, partial(open_member, archive, member))
        for member in members
    ]
    return sorted((file for file in files if not any(map(is_hidden, file.path.parts))), key=lambda file: file.path)


def _check_number(count: int) -> None:
    if count > MAX_FILES:
        raise RefusedError(f"The input holds over {MAX_FILES:,} files. Give the folder of one patient's export.")
