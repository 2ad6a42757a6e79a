"""The data set's folder. Every file in it is whole or absent, so a run may be killed at any moment."""

import hashlib
import json
from pathlib import Path
from typing import Any

from neckline.dataset.reading import CACHE, FORMAT, INDEX_FILE, MARKER, is_dataset
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes
from neckline.outcome.staging import clear_staging
from neckline.outcome.whole import clear_unfinished, replacing

PRIVATE = "private"


def claim(out: Path, archive: Path) -> None:
    """Make `out` a data set's folder, unless it is in the archive or holds something else."""
    if not archive.is_dir():
        raise RefusedError("The archive is not a folder. Check its path.")
    if out.resolve().is_relative_to(archive.resolve()) or archive.resolve().is_relative_to(out.resolve()):
        raise RefusedError("The archive is never written to. Choose an output folder apart from it.")
    if is_dataset(out):
        if read_json(out / INDEX_FILE)[MARKER] != FORMAT:
            raise RefusedError("The data set is from a newer neckline. Upgrade.")
    elif out.is_file() or any(not entry.name.startswith(".") for entry in out.glob("*")):
        raise RefusedError("The output path holds something other than a data set. Choose a new folder.")
    else:
        out.mkdir(parents=True, exist_ok=True)
        write_index(out, None, {})
    (out / CACHE).mkdir(exist_ok=True)
    (out / PRIVATE).mkdir(mode=0o700, exist_ok=True)
    clear_staging(out)
    clear_unfinished(out)


def write_index(out: Path, cases: list[dict[str, Any]] | None, tables: dict[str, str]) -> None:
    """No cases until the first run has finished. `tables` has the hash of each table as it was applied."""
    write_json(out / INDEX_FILE, {MARKER: FORMAT, "cases": cases, "tables": tables}, private=False)


def write_json(path: Path, content: Any, *, private: bool = True) -> None:
    with replacing(path, private=private) as beside:
        beside.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> Any:
    with refusing(f"{path.name} in the data set is damaged. Restore it from a backup, or use a new folder."):
        return json.loads(read_bytes(path))


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]
