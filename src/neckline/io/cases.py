"""Telling one case from a folder of cases, and listing those."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from neckline.io.files import entries, on_disk, walk
from neckline.io.formats import is_volume, is_zip, stem
from neckline.io.guards import MAX_FILES
from neckline.outcome.errors import RefusedError

_IMAGE_SUFFIXES = ("", ".dcm", ".ima", ".gz", ".nii", ".nrrd", ".zip")


@dataclass(frozen=True)
class Case:
    name: str
    ct: Path  # for `read_ct`

    @cached_property
    def structures(self) -> Path | None:
        """For `read_structures`. Looked for on first use, because that opens the files of a DICOM export."""
        from neckline.io.structures import holds_structures

        with suppress(RefusedError):
            return self.ct if not is_volume(self.ct) and holds_structures(self.ct) else None
        return self.ct  # it cannot be listed, which reading it will report


@dataclass(frozen=True)
class _Identity:
    patient: str
    study: str
    instance: str
    is_ct_slice: bool


def find_cases(folder: Path) -> list[Case]:
    """A case per sub-folder and per NIfTI, NRRD or zip file, sound or not; none if the path is one CT or case."""
    if not is_cohort(folder):
        return []
    members = _members(folder)
    names = [member.name if member.is_dir() else stem(member) for member in members]
    # Names become folders, also where case is ignored.
    uses = Counter(name.casefold() for name in names)
    unique = [name if uses[name.casefold()] == 1 else member.name for name, member in zip(names, members, strict=True)]
    return [Case(name, member) for name, member in zip(unique, members, strict=True)]


def is_cohort(path: Path) -> bool:
    if not path.is_dir() or _has_ct_entry(path):
        return False
    members = _members(path)
    return any(member.is_dir() and _has_ct_file(member) for member in members) or _holds_cases(path, members)


def first_ct_slice(folder: Path) -> _Identity | None:
    with suppress(RefusedError):
        return next((found for found in _identities(islice(walk(folder), MAX_FILES)) if found.is_ct_slice), None)
    return None


def _holds_cases(path: Path, members: list[Path]) -> bool:
    """Whether the members are cases rather than the parts of one export."""
    beside = False  # a DICOMDIR or a structure set marks the top of an export
    for loose in _identities(entry for entry in entries(path) if not entry.is_dir()):
        if loose.is_ct_slice:
            return False
        beside = True
    scans: dict[Path, _Identity] = {}
    for member in members:
        if member.is_dir() and (found := first_ct_slice(member)):
            if any(found.study != other.study or found.instance == other.instance for other in scans.values()):
                return True
            scans[member] = found
    others = [member for member in members if member not in scans]
    if not scans:
        return len(others) > 1 and not beside
    patient = next(iter(scans.values())).patient
    return not beside and any(_is_another_case(other, patient) for other in others)


def _is_another_case(member: Path, patient: str) -> bool:
    """Beside one patient's CT: is this a case, if a broken one, rather than more of the export or some documents?"""
    if not member.is_dir():
        return True
    try:
        files = list(islice(walk(member), MAX_FILES))
    except RefusedError:
        return True
    if found := next((found for found in _identities(files) if found.study), None):
        return found.patient != patient
    return member.name != "structures" and (not files or any(file.suffix.lower() in _IMAGE_SUFFIXES for file in files))


def _members(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder) if entry.is_dir() or is_volume(entry) or is_zip(entry)]


def _has_ct_entry(folder: Path) -> bool:
    return any(stem(member).lower() == "ct" for member in _members(folder))


def _has_ct_file(folder: Path) -> bool:
    with suppress(RefusedError):
        return any(stem(member).lower() == "ct" and not member.is_dir() for member in _members(folder))
    return False


def _identities(paths: Iterable[Path]) -> Iterator[_Identity]:
    """Of those that are DICOM files."""
    for path in paths:
        identity = None
        if not (is_volume(path) or is_zip(path)):  # spares importing pydicom
            with suppress(OSError), warnings.catch_warnings(action="ignore"):
                identity = _identity(path)
        if identity:
            yield identity


def _identity(path: Path) -> _Identity | None:
    from neckline.io.dicom_files import is_ct_slice, read_identity, sop_class, text

    header = read_identity(on_disk(path))
    patient, study, instance = (text(header, key) for key in ("PatientID", "StudyInstanceUID", "SOPInstanceUID"))
    return _Identity(patient, study, instance, is_ct_slice(header) and bool(study)) if sop_class(header) else None
