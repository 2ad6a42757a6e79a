"""A CT from wherever it is stored."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neckline.geometry import Scan
from neckline.io.files import entries, files_in
from neckline.io.formats import is_volume, is_zip, stem
from neckline.io.guards import MAX_SCAN_MM, refusing
from neckline.io.hounsfield import to_hu
from neckline.io.volumes import read_volume, write_scan
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

if TYPE_CHECKING:
    from neckline.io.dicom_series import DicomSeries

__all__ = ["Ct", "read_ct", "write_scan"]


@dataclass(frozen=True, eq=False)
class Ct:
    scan: Scan
    dicom: DicomSeries | None = None
    findings: tuple[Finding, ...] = ()
    nifti_header: Any = field(default=None, repr=False)

    @property
    def sha256(self) -> str:
        """Of the voxels and where they lie, so file names, clutter and lossless compression do not change it."""
        grid = self.scan.grid
        places = np.vstack([grid.shape, grid.row_step_mm, grid.column_step_mm, grid.slice_origins_mm])
        digest = hashlib.sha256(np.rint(places * 1000).astype("<i8").tobytes())
        digest.update(np.ascontiguousarray(self.scan.hu, dtype="<i2").data)
        return digest.hexdigest()


def read_ct(path: Path, series: str | None = None) -> Ct:
    """From a DICOM folder, zip or multi-frame file, a NIfTI or NRRD file, or a case folder.

    `series` is a series number or UID, needed where DICOM input holds several CTs.
    """
    with refusing("The CT cannot be read. Export or copy it again."):
        if not path.exists():
            raise RefusedError("The CT's path does not exist. Check its spelling.")
        source = _source_in(path) if path.is_dir() else path
        ct = _from_volume(source) if is_volume(source) else _from_dicom(source, series)
    if (length_mm := np.ptp(ct.scan.grid.bounds_mm(), axis=0).max()) > MAX_SCAN_MM:
        raise RefusedError(
            f"The CT spans {length_mm / 1000:.1f} m, so its voxel size or a slice's position is wrong. Export it again."
        )
    ct.scan.hu.flags.writeable = False
    return ct


def _source_in(folder: Path) -> Path:
    """The file that is the folder's CT, or else the folder itself, to be searched for DICOM."""
    held = entries(folder)
    packed = [entry for entry in held if is_volume(entry) or is_zip(entry)]
    named = [entry for entry in packed if stem(entry).lower() == "ct"]
    if len(named) > 1:
        raise RefusedError(f"The folder holds both {named[0].name} and {named[1].name}. Give the file to use.")
    if named:
        return named[0]
    if len(packed) == 1:
        from neckline.io.cases import first_ct_slice

        return folder if first_ct_slice(folder) else packed[0]
    return folder


def _from_dicom(path: Path, series: str | None) -> Ct:
    from neckline.io.dicom_series import read_series

    with files_in(path) as files:
        scan, dicom, findings = read_series(files, series)
    return Ct(scan, dicom, tuple(findings))


def _from_volume(path: Path) -> Ct:
    volume = read_volume(path, "The CT file")
    if len(volume.layers) > 1:
        raise RefusedError(f"The CT file holds {len(volume.layers)} volumes. Export the one to contour on its own.")
    stored = volume.layers[0]
    hu = np.empty(stored.shape, dtype=np.int16)
    unknown = 0
    for plane, target in zip(stored, hu, strict=True):
        target[:] = to_hu(plane, volume.slope, volume.intercept)
        unknown += int((~np.isfinite(plane)).sum()) if stored.dtype.kind == "f" else 0
    if unknown == hu.size:
        raise RefusedError("The CT file holds no numbers, only NaN. Convert it from DICOM again.")
    finding = Finding(Severity.CHECK, "ct-not-a-number", f"{unknown:,} CT voxels hold no number and count as air.")
    return Ct(Scan(hu, volume.grid), None, (finding,) if unknown else (), volume.nifti_header)
