"""Whose a job is. This is read from its files for each page, and kept nowhere."""

from dataclasses import dataclass

from neckline.io.dicom_files import read_identity, read_whole, text
from neckline.io.files import on_disk
from neckline.io.guards import refusing
from neckline.io.rtstruct import DAMAGED
from neckline.node.jobs import Job
from neckline.node.privacy import first_slice


@dataclass(frozen=True, repr=False)
class Patient:
    name: str
    id: str
    born: str
    scanned: str


@dataclass(frozen=True, repr=False)
class Drawing:
    label: str
    saved: str
    names: list[str]  # of the structures with contours


def patient_of(job: Job) -> Patient | None:
    try:
        header = read_identity(
            on_disk(job.structures if job.structures.exists() or not job.ct else first_slice(job.ct))
        )
        family, _, others = text(header, "PatientName").partition("^")
        name = ", ".join(filter(None, [family, others.replace("^", " ").strip()]))
        days = (_day(text(header, keyword)) for keyword in ("PatientBirthDate", "StudyDate"))
        return Patient(name, text(header, "PatientID"), *days) if header else None
    except Exception:  # a job whose files are damaged must still be shown
        return None


def drawing_of(job: Job) -> Drawing:
    with refusing(DAMAGED):
        found = read_whole(on_disk(job.structures))
        drawn = {int(item.ReferencedROINumber) for item in found.ROIContourSequence if item.get("ContourSequence")}
        names = [text(item, "ROIName") for item in found.StructureSetROISequence if int(item.ROINumber) in drawn]
        time = text(found, "StructureSetTime")
        saved = f"{_day(text(found, 'StructureSetDate'))} {time[:2]}:{time[2:4]}".strip(" :")
        return Drawing(text(found, "StructureSetLabel"), saved, list(filter(None, names)))


def _day(value: str) -> str:
    return f"{value[:4]}-{value[4:6]}-{value[6:]}" if len(value) == 8 else value
