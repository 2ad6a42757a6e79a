"""Reading a zip that is split into volumes, which `zipfile` cannot: their offsets count from each volume's start.

The volumes are shown to it as one file, followed by a directory with offsets from the start of the whole. The records
are those of PKWARE's APPNOTE, sections 4.3.12 to 4.3.16 and 4.5.3.
"""

import io
import struct
import zipfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from neckline.outcome.reading import plain_file

_END, _LOCATOR, _END_64, _ENTRY = map(struct.Struct, ("<4s4H2LH", "<4sLQL", "<4sQ2H2L4Q", "<4s6H3L5H2L"))
_END_MARK, _LOCATOR_MARK, _END_64_MARK, _ENTRY_MARK = b"PK\5\6", b"PK\6\7", b"PK\6\6", b"PK\1\2"
_FULL_16, _FULL_32 = 0xFFFF, 0xFFFFFFFF  # in a field whose value is in the zip64 record
_MOST_DIRECTORY_BYTES = 2**25


class _Joined(io.RawIOBase):
    def __init__(self, parts: Sequence[IO[bytes]]) -> None:
        self._parts, self._at = parts, 0
        self.starts = [0, *accumulate(part.seek(0, io.SEEK_END) for part in parts)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self.starts[-1])[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self.starts[-1]:
            return 0
        number = bisect_right(self.starts, self._at) - 1
        self._parts[number].seek(self._at - self.starts[number])
        data = self._parts[number].read(len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


@contextmanager
def open_zip(volumes: Sequence[Path]) -> Iterator[zipfile.ZipFile]:
    """The volumes are in order: `.z01`, `.z02` and so on, then `.zip`. One alone is an ordinary zip."""
    with ExitStack() as stack:
        files: list[IO[bytes]] = [stack.enter_context(plain_file(path).open("rb")) for path in volumes]
        if len(files) > 1:
            files.append(io.BytesIO(_whole_directory(_Joined(files))))
        yield stack.enter_context(zipfile.ZipFile(io.BufferedReader(_Joined(files))))


def _whole_directory(joined: _Joined) -> bytes:
    stream, starts = io.BufferedReader(joined), joined.starts
    stream.seek(-(_LOCATOR.size + _END.size + _FULL_16), io.SEEK_END)
    tail = stream.read()
    end = tail.rindex(_END_MARK)
    _, last, first, _, count, size, offset, _ = _END.unpack_from(tail, end)
    if tail[end - _LOCATOR.size : end].startswith(_LOCATOR_MARK):
        _, volume, at, _ = _LOCATOR.unpack_from(tail, end - _LOCATOR.size)
        stream.seek(starts[volume] + at)
        *_, last, first, _, count, size, offset = _END_64.unpack(stream.read(_END_64.size))
    if last + 2 != len(starts) or size > _MOST_DIRECTORY_BYTES:
        raise zipfile.BadZipFile("it has another number of volumes, or too many files")
    stream.seek(starts[first] + offset)
    old = io.BytesIO(stream.read(size))
    new = b"".join(_whole_entry(old, starts) for _ in range(count))
    return (
        new
        + _END_64.pack(_END_64_MARK, _END_64.size - 12, 45, 45, 0, 0, count, count, len(new), starts[-1])
        + _LOCATOR.pack(_LOCATOR_MARK, 0, starts[-1] + len(new), 1)
        + _END.pack(_END_MARK, 0, 0, _FULL_16, _FULL_16, _FULL_32, _FULL_32, 0)
    )


def _whole_entry(directory: IO[bytes], starts: list[int]) -> bytes:
    *head, packed, size, name_size, extra_size, comment_size, volume, inner, outer, offset = _ENTRY.unpack(
        directory.read(_ENTRY.size)
    )
    if head[0] != _ENTRY_MARK:
        raise zipfile.BadZipFile("its directory is damaged")
    name, extra, _ = map(directory.read, (name_size, extra_size, comment_size))
    wide = io.BytesIO(_zip64_field(extra))
    size, packed, offset = (
        struct.unpack("<Q", wide.read(8))[0] if v == _FULL_32 else v for v in (size, packed, offset)
    )
    volume = struct.unpack("<L", wide.read(4))[0] if volume == _FULL_16 else volume
    extra = struct.pack("<2H3Q", 1, 24, size, packed, starts[volume] + offset)
    return _ENTRY.pack(*head, _FULL_32, _FULL_32, name_size, len(extra), 0, 0, inner, outer, _FULL_32) + name + extra


def _zip64_field(extra: bytes) -> bytes:
    at = 0
    while at + 4 <= len(extra):
        kind, size = struct.unpack_from("<2H", extra, at)
        if kind == 1:
            return extra[at + 4 : at + 4 + size]
        at += 4 + size
    return b""
