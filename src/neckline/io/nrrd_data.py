"""An NRRD file's header and voxels, within limits. pynrrd alone reads and inflates whatever follows."""

import bz2
import io
import math
import re
import zlib
from collections.abc import Mapping
from typing import IO, Any

import nrrd
import numpy as np

from neckline.io.guards import MAX_HEADER_BYTES

_TEXT_BYTES_PER_VOXEL = 64


def read_header(stream: IO[bytes]) -> dict[str, Any]:
    """pynrrd drops what is not ASCII, so that goes through as character references."""

    def line() -> bytes:
        text = stream.readline(MAX_HEADER_BYTES)
        if stream.tell() >= MAX_HEADER_BYTES:
            raise ValueError("The header does not end.")
        return text.decode("utf-8", "replace").replace("&", "&#38;").encode("ascii", "xmlcharrefreplace")

    return {
        key: re.sub(r"&#(\d+);", lambda found: chr(int(found[1])), value) if isinstance(value, str) else value
        for key, value in nrrd.read_header(iter(line, b"")).items()
    }


def read_voxels(header: Mapping[str, Any], stream: IO[bytes], file_size: int) -> np.ndarray:
    """With the fastest axis first."""
    sizes, encoding = header["sizes"].tolist(), header["encoding"]
    lines, skip = (header.get(f"{unit}skip", header.get(f"{unit} skip", 0)) for unit in ("line", "byte"))
    if not 0 <= lines < 2**16 or not -1 <= skip < MAX_HEADER_BYTES:
        raise ValueError("Too much is skipped.")
    if encoding not in ("gzip", "gz", "bzip2", "bz2"):
        if file_size > 2 * MAX_HEADER_BYTES + math.prod(sizes) * (8 if encoding == "raw" else _TEXT_BYTES_PER_VOXEL):
            raise ValueError("The file is longer than its voxels.")
        return nrrd.read_data(dict(header), stream)
    one_voxel = {key: header[key] for key in ("type", "endian") if key in header} | {"encoding": "raw", "dimension": 1}
    kind = nrrd.read_data(one_voxel | {"sizes": np.array([1])}, io.BytesIO(bytes(8))).dtype
    for _ in range(lines):
        stream.readline(MAX_HEADER_BYTES)
    size = math.prod(sizes) * kind.itemsize + max(skip, 0)
    inflater: Any = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding[0] == "g" else bz2.BZ2Decompressor()
    data = inflater.decompress(stream.read(min(file_size, 2 * size + 2**16)), size + 1)
    if len(data) != size or not inflater.eof:  # at its end, it has compared its checksum
        raise ValueError("The voxels end early or late.")
    return np.frombuffer(data, kind, offset=max(skip, 0)).reshape(sizes[::-1]).T
