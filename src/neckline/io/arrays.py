"""NumPy's files. Its own reader sets aside as much memory as a header asks for."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from neckline.io.zips import can_unpack, swells
from neckline.outcome.reading import plain_file


class Arrays:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def __contains__(self, key: str) -> bool:
        return key in self._members

    def __getitem__(self, key: str) -> np.ndarray:
        with self._archive.open(self._members[key]) as stream:
            return read_array(stream, self._members[key].file_size)


@contextmanager
def open_arrays(file: Path | IO[bytes]) -> Iterator[Arrays]:
    """An `.npz` file. Damage raises errors of many kinds, so use it within `refusing`."""
    with zipfile.ZipFile(plain_file(file) if isinstance(file, Path) else file) as archive:
        if swells(archive) or not can_unpack(archive.infolist()):
            raise ValueError("The arrays would unpack to far more than any of their size.")
        yield Arrays(archive)


def read_array(stream: IO[bytes], size: int) -> np.ndarray:
    """An `.npy` file of `size` bytes."""
    if npy.read_magic(stream) != (1, 0):  # later versions are for records with many or foreign names
        raise ValueError("Not a plain array.")
    shape, _, kind = npy.read_array_header_1_0(stream)
    if not 0 <= math.prod(shape) * max(kind.itemsize, 1) <= size:
        raise ValueError("The array is larger than its file.")
    stream.seek(0)
    return npy.read_array(stream)
