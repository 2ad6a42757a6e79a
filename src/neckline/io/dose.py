"""A dose from an RTDOSE, a NIfTI or an NRRD file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from neckline.geometry import Dose
from neckline.io.dicom_files import read_identity, read_whole, sop_class, text
from neckline.io.dicom_frames import Frame
from neckline.io.dicom_structures import identity_of
from neckline.io.files import File, files_in
from neckline.io.formats import is_volume
from neckline.io.guards import check_shape, refusing
from neckline.io.stored import Identity
from neckline.io.volumes import read_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

MAX_DOSE_GY = 300
_NOISE_GY = 0.5  # interpolation and networks leave values a little below zero
_WHOLE_PLANS = ("PLAN", "MULTI_PLAN")


@dataclass(frozen=True, eq=False)
class DoseFile:
    dose: Dose
    identity: Identity | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.dose.grid.slice_origins_mm.tobytes() + self.dose.gy.tobytes()).hexdigest()


def read_dose(path: Path) -> DoseFile:
    """From a file, or from a folder or zip that holds one RTDOSE. NIfTI and NRRD values are taken as Gy."""
    if not path.exists():
        raise RefusedError("The path of the dose does not exist. Check its spelling.")
    with refusing("The dose file is cut short or damaged. Export or copy it again."):
        found = _from_volume(path) if is_volume(path) else _from_dicom(path)
    gy = found.dose.gy
    if not np.isfinite(gy).all() or gy.min() < -_NOISE_GY or gy.max() <= 0:
        raise RefusedError("The dose is zero throughout, or has negative or missing values. Give a plan's dose in Gy.")
    if gy.max() > MAX_DOSE_GY:
        raise RefusedError(
            f"The dose reaches {gy.max():.0f}, over the limit of {MAX_DOSE_GY} Gy, so it may be in cGy. Give it in Gy."
        )
    return found


def _from_volume(path: Path) -> DoseFile:
    volume = read_volume(path, "The dose file")
    if len(volume.layers) > 1:
        raise RefusedError(f"The dose file holds {len(volume.layers)} volumes. Export their sum on its own.")
    gy = (volume.layers[0] * volume.slope + volume.intercept).astype(np.float32)
    message = f"The dose file states no unit. It is read as Gy, with a maximum of {gy.max():.1f} Gy."
    return DoseFile(Dose(gy, volume.grid), None, (Finding(Severity.NOTE, "dose-unit-assumed", message),))


def _from_dicom(path: Path) -> DoseFile:
    with files_in(path) as files:
        found = [file for file in files if sop_class(read_identity(file)) == uid.RTDoseStorage]
        if len(found) != 1:
            raise RefusedError(
                f"The dose input holds {len(found) or 'no'} RTDOSE files. Give one RTDOSE, NIfTI or NRRD file."
            )
        dataset = read_whole(found[0])
    if text(dataset, "DoseUnits").upper() != "GY" or text(dataset, "DoseType").upper() == "ERROR":
        raise RefusedError("The RTDOSE is a relative dose or a difference. Export the absolute dose in Gy.")
    if "PixelData" not in dataset or int(dataset.get("NumberOfFrames") or 1) < 2:
        raise RefusedError("The RTDOSE holds a single plane or only DVHs. Export the three-dimensional dose.")
    return DoseFile(_dose_of(found[0], dataset), identity_of(dataset), tuple(_kind_findings(dataset)))


def _dose_of(file: File, dataset: Dataset) -> Dose:
    frame = Frame(file, dataset, 0)
    check_shape((dataset.NumberOfFrames, *frame.shape), "The dose")
    # Offsets start at zero and run along the normal, or else are z itself, which DICOM allows for axial planes only.
    offsets = np.array(dataset.GridFrameOffsetVector, dtype=float)
    if offsets[0] and (abs(offsets[0] - frame.origin_mm[2]) > 0.1 or frame.normal[2] < 0.9999):
        raise RefusedError("The RTDOSE gives two positions for its first plane. Export it again.")
    grid = frame.grid(frame.origin_mm + np.outer(offsets - offsets[0], frame.normal))
    return Dose((dataset.pixel_array * float(dataset.DoseGridScaling)).astype(np.float32), grid)


def _kind_findings(dataset: Dataset) -> list[Finding]:
    findings = []
    if text(dataset, "DoseSummationType").upper() not in _WHOLE_PLANS:
        message = "The RTDOSE does not say that it is a whole plan's. It may be that of one beam or fraction."
        findings.append(Finding(Severity.CHECK, "dose-partial", message))
    if text(dataset, "DoseType").upper() == "EFFECTIVE":
        findings.append(Finding(Severity.NOTE, "dose-effective", "The dose is biologically weighted, not physical."))
    return findings
