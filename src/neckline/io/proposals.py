"""The record of what neckline proposed for each CT, by which a contour is known when it comes back unedited."""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neckline.geometry import Origin, Structure
from neckline.geometry.fingerprint import Fingerprint
from neckline.io.ct import Ct
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes

PROPOSALS = "proposals"  # the record's folder: one within it for each key of a CT, and there a file for each result
FORMAT = 1
_SUFFIX = ".json.gz"
_MOST_BYTES = 32_000_000  # ten times that of 150 structures on 300 slices each
_KEY = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True, eq=False)
class Proposed:
    origin: Origin
    fingerprint: Fingerprint

    @classmethod
    def of(cls, structure: Structure) -> "Proposed":
        return cls(structure.origin, Fingerprint.of(structure))


def unedited(structure: Structure, proposals: Sequence[Proposed]) -> list[Proposed]:
    """Those that the structure still is, whatever its name and marks."""
    if structure.is_empty or not proposals:
        return []
    own, grid = Fingerprint.of(structure), structure.grid
    heights_mm, pixel_mm = grid.positions_mm, float(grid.spacing_mm[1:].max())
    return [each for each in proposals if each.fingerprint.fits(own, heights_mm, pixel_mm)]


def keys_of(ct: Ct) -> list[str]:
    """One survives anonymising, and the other an export that rounds positions."""
    return [key_of(ct.sha256), *([key_of(ct.dicom.series_uid)] if ct.dicom and ct.dicom.series_uid else [])]


def key_of(value: str) -> str:
    return hashlib.sha256(f"neckline proposal {value}".encode()).hexdigest()[:32]


def record_path(folder: Path, key: str, result_uid: str) -> Path:
    return folder / key / f"{key_of(result_uid)}{_SUFFIX}"


def encoded(proposals: Iterable[Proposed]) -> bytes:
    rois = [{"origin": each.origin, "slices": each.fingerprint.slices.round(2).tolist()} for each in proposals]
    return gzip.compress(json.dumps({"format": FORMAT, "rois": rois}).encode(), mtime=0)


def record_files(folder: Path, keys: Iterable[str] | None = None) -> list[Path]:
    """Those for one CT, or all."""
    keys = [path.name for path in folder.iterdir() if _KEY.fullmatch(path.name)] if keys is None else keys
    return [path for key in keys for path in sorted((folder / key).glob(f"[0-9a-f]*{_SUFFIX}"))]


def read_proposals(files: Iterable[Path]) -> list[Proposed]:
    found = []
    for path in {path.name: path for path in files}.values():
        with refusing(f"The record of proposals is damaged at {path.parent.name}. Restore it, or remove that folder."):
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            stored = json.loads(inflater.decompress(read_bytes(path, _MOST_BYTES), _MOST_BYTES))
            if not inflater.eof:
                raise EOFError("The checksum was not reached.")
            if stored["format"] != FORMAT:
                raise RefusedError("The record of proposals is from a newer neckline. Upgrade.")
            for roi in stored["rois"]:
                found.append(Proposed(Origin(roi["origin"]), Fingerprint(np.reshape(roi["slices"], (-1, 8)))))
    return found
