"""Empty files that are made and listed ahead, many at a time, so that an object is safe after a single sync.

An object's preamble holds its checksum and its caller. From those, its entry is made again if a power cut took it.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from neckline.node.durable import sync
from neckline.node.store import Store

EMPTY_PREAMBLE = bytes(128)
_MARK, _SHA256, _CALLER = b"neckline", slice(8, 72), slice(72, 128)


def make_blanks(store: Store, count: int) -> list[Path]:
    """The names are ours, never the sender's."""
    paths = [store.received / f"{secrets.token_hex(12)}.dcm" for _ in range(count)]
    try:
        for path in paths:
            path.touch(mode=0o600, exist_ok=False)
        sync(store.received)
        with store.change():
            for path in paths:
                store.rows("INSERT INTO blanks VALUES (?)", path.name)
    except BaseException:
        for path in paths:
            path.unlink(missing_ok=True)
        raise
    return paths


def fill(blank: Path, content: bytes, sha256: str, caller: str) -> bool:
    """Whether it can be recovered. A file with a preamble of its own, or with none, is kept as it is."""
    is_marked = content.startswith(EMPTY_PREAMBLE + b"DICM")
    preamble = (_MARK + f"{sha256}{caller}".encode("ascii", "replace")).ljust(128)[:128] if is_marked else b""
    with blank.open("r+b") as file:
        file.writelines([preamble, memoryview(content)[len(preamble) :]])
        file.flush()
        os.fsync(file.fileno())
    return is_marked


def filled_blanks(store: Store) -> Iterator[tuple[Path, bytes, str]]:
    """Those that hold a whole object, with its content and caller, in the order in which they were filled."""
    paths = [store.received / name for (name,) in store.rows("SELECT file FROM blanks ORDER BY rowid")]
    for path in sorted(filter(Path.exists, paths), key=lambda path: path.stat().st_mtime_ns):
        stored = path.read_bytes()
        content = EMPTY_PREAMBLE + stored[128:]
        if stored[_SHA256] == hashlib.sha256(content).hexdigest().encode():
            yield path, content, stored[_CALLER].decode("ascii", "replace").strip()
