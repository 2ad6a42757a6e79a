"""Structures as their file holds them, before they are placed on any grid."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from neckline.geometry import Grid, Structure
from neckline.io.files import files_in
from neckline.io.formats import is_volume
from neckline.io.masks import mask_files, read_masks
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

if TYPE_CHECKING:
    from neckline.io.rtstruct import RtStruct

MASK_FOLDER = "structures"


@dataclass(frozen=True)
class Identity:
    """Whose a DICOM file is, and in which coordinates. Never written out."""

    frame_uids: frozenset[str]
    patient_id: str = field(repr=False)
    patient_name: str = field(repr=False)


@dataclass(frozen=True, eq=False)
class Stored:
    masks: tuple[Structure, ...] = ()  # each on its own grid
    rtstruct: RtStruct | None = None
    identity: Identity | None = None  # of DICOM files
    findings: tuple[Finding, ...] = ()

    @property
    def names(self) -> list[str]:
        return [roi.name for roi in self.rtstruct.rois] if self.rtstruct else [mask.name for mask in self.masks]


def read_stored(path: Path, ct_grid: Grid | None) -> Stored:
    """From an RTSTRUCT, a SEG, a label map, a folder of masks, or a case folder or zip."""
    if not path.exists():
        raise RefusedError("The path of the structures does not exist. Check its spelling.")
    if masks := path if is_volume(path) else mask_folder(path):
        return Stored(tuple(read_masks(masks)))
    has_masks = path.is_dir() and bool(mask_files(path))
    if found := _read_dicom(path, ct_grid):
        message = "The folder holds both DICOM structures and NIfTI or NRRD files. Only the DICOM structures were read."
        findings = (Finding(Severity.NOTE, "masks-ignored", message),) * has_masks
        return Stored(found.masks, found.rtstruct, found.identity, findings)
    if not has_masks:
        raise RefusedError("No structures were found. Give an RTSTRUCT, a SEG, a label map or a folder of masks.")
    return Stored(tuple(read_masks(path)))


def mask_folder(case: Path) -> Path | None:
    folder = case / MASK_FOLDER
    return folder if folder.is_dir() and mask_files(folder) else None


def _read_dicom(path: Path, ct_grid: Grid | None) -> Stored | None:
    from neckline.io.dicom_structures import read_dicom_structures, structure_files

    with files_in(path) as files:
        found = structure_files(files)
        if len(found) > 1:
            raise RefusedError(f"The input holds {len(found)} RTSTRUCT or SEG files. Give the one to use.")
        return read_dicom_structures(found[0], ct_grid) if found else None
