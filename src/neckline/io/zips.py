"""What makes a zip archive safe to read, be it an export, a model, a workbook or NumPy's."""

import io
import zipfile
from collections.abc import Sequence
from typing import IO, Any

from neckline.io.guards import MAX_FILE_BYTES, MAX_ZIP_BYTES

# Small files may shrink any amount: a slice of air does. Gigabytes of real scans do not.
_BOMB_BYTES = 2**28
_BOMB_RATIO = 200
_PIECE_BYTES = 2**16
# zipfile lacks Deflate64, and would turn the least piece of bzip2 that it reads into gigabytes.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)


def can_unpack(members: Sequence[zipfile.ZipInfo]) -> bool:
    return all(member.compress_type in _METHODS for member in members)


def swells(archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo] | None = None) -> bool:
    members = archive.infolist() if members is None else members
    # Members may overstate their packed size, or share their bytes, but all lie before the directory.
    packed = min(sum(member.compress_size for member in members), archive.start_dir)
    return sum(member.file_size for member in members) > max(_BOMB_BYTES, _BOMB_RATIO * packed)


def is_bomb(archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo]) -> bool:
    sizes = [member.file_size for member in members]  # zipfile never yields more than these
    return swells(archive, members) or sum(sizes) > MAX_ZIP_BYTES or max(sizes, default=0) > MAX_FILE_BYTES


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    return io.BufferedReader(_Piecewise(archive.open(member)))


class _Piecewise(io.RawIOBase):
    """zipfile inflates as much as it is asked for before it cuts that to the member's stated size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.name = stream, stream.name  # pydicom asks for it

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), _PIECE_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()
