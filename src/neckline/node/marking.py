"""What the node writes into a structure set, since that is all that most clinicians see. This runs in the worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread, uid

from neckline.io.dicom_writing import new_series
from neckline.node.case import Case
from neckline.node.jobs import RTSTRUCT
from neckline.node.passes import Task
from neckline.outcome.findings import Finding, Severity, for_reading
from neckline.targets.learned.model import read_target_model

CHECK_SCAN, WITHDRAWN = "CHECK SCAN", "WITHDRAWN"
_LONGEST_LABEL, _LONGEST_SERIES_DESCRIPTION, _LONGEST_DESCRIPTION = 16, 64, 1024


@dataclass(frozen=True)
class Marks:
    job: int
    version: int  # among the results of its kind on this CT
    doubt: str = ""  # about the scan


def marked_pass(work: Callable[[Task], Sequence[Finding]], task: Task, marks: Marks) -> None:
    problems = [finding.message for finding in for_reading(work(task)) if finding.severity is Severity.PROBLEM]
    dataset = dcmread(task.out / RTSTRUCT)
    label = _label(dataset.StructureSetLabel, marks, has_targets=bool(task.case))
    sentences = [marks.doubt, f"Made from {_slices(dataset)} CT slices, as job {marks.job}."]
    sentences += [_stated(task.case)] if task.case else []
    _describe(dataset, label, [*sentences, "Review every contour.", *(f"Problem: {each}" for each in problems)])
    dataset.save_as(task.out / RTSTRUCT, enforce_file_format=True)


def _label(own: str, marks: Marks, *, has_targets: bool) -> str:
    """Organs and targets lie side by side in the planning system's list. A warning is never cut short."""
    from neckline.workflows.targets_export import INCOMPLETE_LABEL

    label = CHECK_SCAN if marks.doubt else own
    suffix = " CTV" * (has_targets and label not in (CHECK_SCAN, INCOMPLETE_LABEL))
    suffix += f" v{marks.version}" if marks.version > 1 else ""
    return label[: _LONGEST_LABEL - len(suffix)].rstrip() + suffix


def _stated(case: Case) -> str:
    if case.models:
        names = ", ".join(read_target_model(Path(folder)).description.name for folder in case.models)
        return f"Targets learned by the model {names}, site {case.site or 'not stated'}. They follow no guideline."
    stated = [Path(case.protocol or "").stem, case.site, f"T category {case.t_category}"]
    return f"Targets for {', '.join(map(str, stated))}, N category {case.n_category or 'unknown'}."


def write_notice(withdrawn: Path, out: Path) -> None:
    """DICOM cannot take an object back. This structure set, without contours, appears beside it instead."""
    old = dcmread(withdrawn)
    notice = new_series(old, uid.RTStructureSetStorage, "RTSTRUCT", [])
    notice.StructureSetDate, notice.StructureSetTime = notice.SeriesDate, notice.SeriesTime
    notice.OperatorsName, notice.ApprovalStatus = None, "UNAPPROVED"
    notice.ReferencedFrameOfReferenceSequence = old.ReferencedFrameOfReferenceSequence
    notice.PredecessorStructureSetSequence = [
        _item(ReferencedSOPClassUID=old.SOPClassUID, ReferencedSOPInstanceUID=old.SOPInstanceUID)
    ]
    roi = _item(ROINumber=1, ROIName="CT was changed", ROIGenerationAlgorithm="AUTOMATIC")
    roi.ReferencedFrameOfReferenceUID = old.FrameOfReferenceUID
    notice.StructureSetROISequence = [roi]
    notice.ROIContourSequence = [_item(ReferencedROINumber=1, ROIDisplayColor=[255, 0, 0])]
    notice.RTROIObservationsSequence = [
        _item(ObservationNumber=1, ReferencedROINumber=1, RTROIInterpretedType="CONTROL", ROIInterpreter=None)
    ]
    which = f"'{old.StructureSetLabel}' of {old.StructureSetTime[:2]}:{old.StructureSetTime[2:4]}"
    why = f"It was made from {_slices(old)} CT slices, and more or other slices came later."
    _describe(notice, WITHDRAWN, [f"Do not use the structure set {which}.", why])
    notice.SeriesDescription = f"{WITHDRAWN}: do not use {which}"[:_LONGEST_SERIES_DESCRIPTION]
    notice.save_as(out / RTSTRUCT, enforce_file_format=True)


def _describe(dataset: Dataset, label: str, sentences: Sequence[str]) -> None:
    dataset.StructureSetLabel = dataset.SeriesDescription = label
    description = " ".join(filter(None, sentences)).encode("ascii", "replace").decode()
    dataset.StructureSetDescription = description[:_LONGEST_DESCRIPTION]


def _slices(dataset: Dataset) -> int:
    study = dataset.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    return len(study.RTReferencedSeriesSequence[0].ContourImageSequence)


def _item(**values: object) -> Dataset:
    item = Dataset()
    item.update(values)  # type: ignore[arg-type]
    return item
