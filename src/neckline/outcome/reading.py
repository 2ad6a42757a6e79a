"""Reading a whole file of unknown origin. Whatever is wrong with it is an OSError or a ValueError."""

import errno
import json
import stat
from pathlib import Path, PurePosixPath
from typing import Any

MAX_JSON_BYTES = 256_000_000
MAX_WEIGHTS_BYTES = 2**31  # where an ONNX file ends


def read_bytes(path: Path, limit: int = MAX_JSON_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise OSError(errno.EFBIG, f"it is over {limit // 10**6:,} MB", str(path))
    return plain_file(path).read_bytes()


def plain_file(path: Path) -> Path:
    """A pipe or a device may never end."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "it is not a file", str(path))
    return path


def json_object(data: bytes | str) -> dict[str, Any]:
    try:
        content = json.loads(data)
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    if not isinstance(content, dict):
        raise ValueError("the JSON is not an object")
    return content


def read_object(path: Path) -> dict[str, Any]:
    return json_object(read_bytes(path))


def is_plain_path(text: str) -> bool:
    """Whether it stays inside the folder that it is joined to, on every system."""
    path = PurePosixPath(text)
    return bool(path.parts) and not (path.is_absolute() or ".." in path.parts or {":", "\\", "\0"} & set(text))


def plain_path(text: str) -> str:
    if not is_plain_path(text):
        raise ValueError("a path leads out of its folder")
    return text
