"""A finished data set, as training sees it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neckline.dataset.voxels import read_voxels
from neckline.geometry import Scan, Structure
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import plain_path, read_bytes, read_object

FORMAT = 1
INDEX_FILE = "dataset.json"
CACHE = "cache"
MARKER = "neckline_dataset"  # nnU-Net's description is also called dataset.json


@dataclass(frozen=True, eq=False)
class DatasetCase:
    name: str  # a pseudonym
    patient: str  # likewise; replans share it
    held_out: bool
    partial: frozenset[str]  # drawn over only part of their length: slices beyond their ends say nothing
    file: Path = field(repr=False)  # its name changes whenever the source does
    masks: Mapping[str, Sequence[int]] = field(repr=False)  # by standard name, their numbers in the file

    def read(self) -> tuple[Scan, dict[str, Structure]]:
        """Under confirmed standard names. Not drawn or excluded is left out; anatomically absent is empty."""
        return read_voxels(self.file, self.masks)


def is_dataset(folder: Path) -> bool:
    """Also one whose first run has not finished, which `read_dataset` then explains."""
    try:
        return MARKER in read_object(folder / INDEX_FILE)
    except (OSError, ValueError):
        return False


def read_dataset(folder: Path) -> list[DatasetCase]:
    """The cases that are not excluded, in order of name."""
    if not is_dataset(folder):
        raise RefusedError("The folder is not a data set. Make one with `neckline dataset ARCHIVE -o DATASET`.")
    with refusing(f"The data set's {INDEX_FILE} is damaged. Run `neckline dataset` again."):
        index = read_object(folder / INDEX_FILE)
        if index[MARKER] != FORMAT:
            raise RefusedError("The data set is from a newer neckline. Upgrade.")
        if index["cases"] is None:
            raise RefusedError("The data set is not finished. Run `neckline dataset` again; it goes on where it ended.")
        for name, sha256 in index.get("tables", {}).items():
            if (table := folder / plain_path(name)).exists() and hashlib.sha256(
                read_bytes(table)
            ).hexdigest() != sha256:
                raise RefusedError(f"The data set's {name} was edited. Run `neckline dataset` again to apply that.")
        return [
            DatasetCase(
                plain_path(case["name"]),
                case["patient"],
                case["held_out"],
                frozenset(case["partial"]),
                folder / CACHE / plain_path(case["file"]),
                case["masks"],
            )
            for case in index["cases"]
        ]
