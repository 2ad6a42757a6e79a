"""What a DICOM file is, whose it is and what it points at. Identifiers and UIDs are kept only as digests."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset, uid

from neckline.dataset.folder import digest
from neckline.io.dicom_files import (
    STRUCTURE_CLASSES,
    is_ct_slice,
    read_header,
    read_identity,
    read_whole,
    sop_class,
    text,
)
from neckline.io.dicom_writing import MAKER
from neckline.io.files import File, files_in
from neckline.outcome.errors import RefusedError

CT, STRUCTURES, PLAN, OTHER, UNKNOWN = "ct", "structures", "plan", "other", "unknown"
_NOBODY = re.compile(r"(anon\w*|unknown|none|patient|0)?[\W0]*")
_AUTOMATIC = re.compile(r"limbus|mvision|therapanacea|art-plan|radformation|autocontour|ai-rad|dlcexpert|protege", re.I)


class Header(NamedTuple):
    kind: str
    member: int = 0  # its place in a zip file
    patient: str = ""
    study: str = ""
    series: str = ""
    instance: str = ""
    points_at: Sequence[str] = ()  # of a structure set, series; of a plan, structure sets
    images: Sequence[str] = ()  # a few of the slices that a structure set names
    frames: Sequence[str] = ()
    approval: int = 0  # 1 approved, -1 rejected
    when: str = ""
    automatic: bool = False  # written by an auto-contouring product
    damaged: bool = False
    proposal: bool | None = (
        None  # a structure set as neckline wrote it, with contours of its own; None if not looked at
    )


def headers_in(path: Path) -> list[Header]:
    """Of one file, or of each member of a zip file."""
    try:
        with warnings.catch_warnings(action="ignore"), files_in(path) as files:
            return [_header(file)._replace(member=number) for number, file in enumerate(files)]
    except RefusedError:
        return [Header(UNKNOWN)]


def _header(file: File) -> Header:
    try:
        header = _identified(read_header(file))
    except Exception:
        header = _identified(read_identity(file), damaged=True)
    if header.kind not in (STRUCTURES, PLAN):
        return header
    try:
        return _with_links(header, read_whole(file))
    except Exception:
        return header._replace(damaged=True, proposal=False)


def _identified(dataset: Dataset, damaged: bool = False) -> Header:
    uids = (text(dataset, f"{level}InstanceUID") for level in ("Study", "Series", "SOP"))
    study, series, instance = (value and digest(value) for value in uids)
    frames = [] if damaged else _digests([dataset], "FrameOfReferenceUID")
    return Header(_kind(dataset), 0, patient_digest(dataset), study, series, instance, frames=frames, damaged=damaged)


def _kind(identity: Dataset) -> str:
    found = sop_class(identity)
    if is_ct_slice(identity):
        return CT
    if found in STRUCTURE_CLASSES:
        return STRUCTURES
    if found in (uid.RTPlanStorage, uid.RTIonPlanStorage):
        return PLAN
    return OTHER if found and "SOPInstanceUID" in identity else UNKNOWN


def patient_digest(identity: Dataset) -> str:
    """Some anonymisers give everyone the same ID and name. Then each study is taken for a patient."""
    values = (text(identity, keyword).casefold() for keyword in ("PatientID", "PatientName", "StudyInstanceUID"))
    return next((digest(value) for value in values if not _NOBODY.fullmatch(value)), "")


def _with_links(header: Header, dataset: Dataset) -> Header:
    header = header._replace(approval={"APPROVED": 1, "REJECTED": -1}.get(text(dataset, "ApprovalStatus"), 0))
    if header.kind == PLAN:
        sets = _items([dataset], "ReferencedStructureSetSequence")
        return header._replace(points_at=_digests(sets, "ReferencedSOPInstanceUID"))
    frames = _items([dataset], "ReferencedFrameOfReferenceSequence")
    series = _items(_items(frames, "RTReferencedStudySequence"), "RTReferencedSeriesSequence")
    times = (text(dataset, f"{of}Date") + text(dataset, f"{of}Time") for of in ("StructureSet", "InstanceCreation"))
    rois = _items([dataset], "StructureSetROISequence")
    return header._replace(
        points_at=_digests(series + _items([dataset], "ReferencedSeriesSequence"), "SeriesInstanceUID"),
        images=_digests(_items(series, "ContourImageSequence")[:3], "ReferencedSOPInstanceUID"),
        frames=_digests([*frames, dataset], "FrameOfReferenceUID") or _digests(rois, "ReferencedFrameOfReferenceUID"),
        when=next(filter(None, times), ""),
        automatic=bool(_AUTOMATIC.search(text(dataset, "Manufacturer") + text(dataset, "ManufacturerModelName"))),
        proposal=(text(dataset, "Manufacturer"), text(dataset, "ApprovalStatus")) == (MAKER, "UNAPPROVED")
        and any(text(roi, "ROIGenerationAlgorithm") == "AUTOMATIC" for roi in rois),
    )


def _items(parents: list[Dataset], keyword: str) -> list[Dataset]:
    return [item for parent in parents for item in parent.get(keyword) or []]


def _digests(items: list[Dataset], keyword: str) -> list[str]:
    return sorted({digest(value) for item in items if (value := text(item, keyword))})
