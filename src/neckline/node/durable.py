"""Files that survive a power cut."""

import os
import secrets
from pathlib import Path


def write_synced(path: Path, *parts: bytes | memoryview, mode: int = 0o600) -> None:
    """A new file. Its name lasts only once its folder is synced too."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def replace_synced(path: Path, content: bytes) -> None:
    beside = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        write_synced(beside, content)
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    """Of a file, or of the names in a folder. Windows cannot open a folder, and NTFS journals names itself."""
    is_folder = path.is_dir()
    if not (is_folder and os.name == "nt"):
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def publish(folder: Path, target: Path) -> None:
    """Give a finished folder its name."""
    for path in (*folder.rglob("*"), folder):
        sync(path)
    folder.rename(target)
    sync(target.parent)
