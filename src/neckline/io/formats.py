"""The names of the file formats. Light enough to import at start-up."""

from enum import StrEnum
from pathlib import Path

VOLUME_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd")


class StructureFormat(StrEnum):
    RTSTRUCT = "rtstruct"
    NIFTI = "nifti"
    NRRD = "nrrd"
    SEG = "seg"

    @property
    def is_dicom(self) -> bool:
        return self in (StructureFormat.RTSTRUCT, StructureFormat.SEG)


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES) and not path.is_dir()


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def stem(path: Path) -> str:
    """The name without the ending of a volume or zip file."""
    suffix = next((suffix for suffix in (*VOLUME_SUFFIXES, ".zip") if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]
