"""Damaged and hostile files."""

import gzip
import hashlib
import io
import re
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from functools import cache

import numpy as np

MB = 2**20
BOMB_MB = 300
DEEP = 5000


@contextmanager
def within_memory(most_mb=80):
    """Counts what is asked for, also if it is never touched."""
    tracemalloc.start()
    try:
        yield
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < most_mb * MB


@cache
def deflated_zeros(head=b"", megabytes=BOMB_MB):
    """A raw stream, made quickly by repeating one block."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    first, block = (packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH) for data in (head, bytes(MB)))
    return first + block * megabytes + packer.flush()


def gzip_bomb(head=b""):
    return gzip.compress(b"")[:10] + deflated_zeros(head) + bytes(8)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def zip_bomb(members, name, head=b"", **stated):
    """With a member that inflates to `head` and many zeros. The directory says of it what is `stated`."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for other, data in (members | {name: deflated_zeros(head)}).items():
            archive.writestr(other, data)
        for key, value in {"compress_type": 8, "file_size": len(head) + BOMB_MB * MB, **stated}.items():
            setattr(archive.getinfo(name), key, value)
    return stream.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def npy_header(count):
    np.lib.format.write_array_header_1_0(
        stream := io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": (count,)}
    )
    return stream.getvalue()


def patched(data, at, form, *values):
    return data[:at] + struct.pack(form, *values) + data[at + struct.calcsize(form) :]


def mutated(data, random, within=None):
    """A few bytes changed, dropped or repeated, among the first `within`."""
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at, count = random.randrange(min(within or len(data), len(data))), random.choice([1, 1, 2, 4])
        if random.random() < 0.8:
            words = [random.randbytes(4), bytes(4), b"\xff" * 4, b"\x00\x00\x00\x01", b"9999", b"-1e9", b'."[\n']
            data[at : at + count] = random.choice(words)[:count]
        else:
            data[at : at + count] = data[at : at + count] * random.choice([0, 2, 50])
    return bytes(data)


def signed(path, description):
    """The description beside it, with a checksum that fits, so that the file itself is read."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest().encode()
    return re.sub(b"[0-9a-f]{64}", digest, path.with_name(description).read_bytes())
