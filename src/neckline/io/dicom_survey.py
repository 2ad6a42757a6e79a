"""Finding the one CT stack among the files of an export."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from pydicom import Dataset, uid

from neckline.io.dicom_files import is_ct_slice, read_header, read_identity, sop_class, text
from neckline.io.dicom_frames import Frame, by_position, frames_of
from neckline.io.files import File
from neckline.outcome.errors import RefusedError

_MOST_LISTED = 12
_MOST_STRAY_IMAGES = 2  # a pair of scout views filed with the scan


@dataclass
class _Survey:
    files: Sequence[File]
    series: dict[str, list[Frame]] = field(default_factory=lambda: defaultdict(list))
    damaged: list[tuple[File, str]] = field(default_factory=list)  # CT slices, with the series UID if it survived
    unknown: list[File] = field(default_factory=list)  # clutter, or slices damaged beyond recognition
    modalities: set[str] = field(default_factory=set)  # of other images

    def add(self, file: File) -> None:
        try:
            header = read_header(file)
            if is_ct_slice(header):
                frames = frames_of(file, header)
                self.series[text(header, "SeriesInstanceUID")] += frames
            elif not _is_known(sop_class(header), header):
                self.unknown.append(file)
            elif "Rows" in header:
                self.modalities.add(text(header, "Modality"))
        except (RefusedError, MemoryError, PermissionError):
            raise
        except Exception:
            self._add_unreadable(file)

    def _add_unreadable(self, file: File) -> None:
        identity = read_identity(file)
        if is_ct_slice(identity):
            self.damaged.append((file, text(identity, "SeriesInstanceUID")))
        elif not _is_known(sop_class(identity), identity):
            self.unknown.append(file)


def find_stack(files: Sequence[File], series: str | None) -> tuple[list[Frame], int]:
    """The frames of the chosen series, and how many of its images were left out as scout views."""
    survey = _Survey(files)
    for file in files:
        survey.add(file)
    frames = _chosen(survey, series)
    _refuse_lost_slices(survey, frames)
    stack = _main_stack(frames)
    return stack, len(frames) - len(stack)


def damaged_slice(file: File, files: Sequence[File]) -> str:
    # A file's name may hold the patient's, so it is pointed out by number.
    siblings = [other for other in files if other.path.parent == file.path.parent]
    return (
        f"A slice of the CT is cut short, damaged or without its position (file {siblings.index(file) + 1} of "
        f"{len(siblings)} in its folder, by name). Export or copy the series again."
    )


def _is_known(class_uid: str, header: Dataset) -> bool:
    """A file that ends within its class UID can seem to be of another class."""
    cut_short = "SOPInstanceUID" not in header and uid.CTImageStorage.startswith(class_uid)
    return bool(class_uid) and not cut_short


def _chosen(survey: _Survey, series: str | None) -> list[Frame]:
    candidates = [frames for frames in survey.series.values() if _has_depth(frames)]
    if not candidates:
        raise RefusedError(_why_no_series(survey))
    matching = [frames for frames in candidates if series is None or series.strip() in _labels(frames[0].header)]
    if len(matching) == 1:
        return matching[0]
    cause = f"The input holds {len(matching)} CT series" if matching else "No CT series has that number or UID"
    listed = sorted(map(_described, matching or candidates))
    lines = listed[:_MOST_LISTED] + ["and more"] * (len(listed) > _MOST_LISTED)
    raise RefusedError(f"{cause}. Choose one with --series, by number or UID:\n  " + "\n  ".join(lines))


def _has_depth(frames: list[Frame]) -> bool:
    """Whether two parallel frames lie apart, unlike those of a scout pair or of bolus tracking."""
    return any(len(by_position(stack)) > 1 for stack in _stacks(frames))


def _stacks(frames: list[Frame]) -> list[list[Frame]]:
    """Frames of one orientation, size and pixel spacing; the largest group first."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        stack = next((stack for stack in stacks if stack[0].stacks_with(frame)), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(frame)
    return sorted(stacks, key=len, reverse=True)


def _why_no_series(survey: _Survey) -> str:
    if survey.damaged:
        return damaged_slice(survey.damaged[0][0], survey.files)
    if survey.series:
        return "The input holds single CT slices but no series. Give the folder that holds all the slices."
    if others := sorted(name for name in survey.modalities - {"CT"} if re.fullmatch("[A-Z]{2,16}", name)):
        return f"The input holds {' and '.join(others)} images, but no CT series. Give the planning CT."
    return "The input holds no CT series. Give a folder or zip of DICOM CT slices, or a NIfTI or NRRD file."


def _labels(header: Dataset) -> tuple[str, str]:
    return text(header, "SeriesNumber"), text(header, "SeriesInstanceUID")


def _described(frames: list[Frame]) -> str:
    header = frames[0].header
    number, series_uid = _labels(header)
    description = text(header, "SeriesDescription")
    personal = re.findall(r"\w{2,}", f"{text(header, 'PatientName')} {text(header, 'PatientID')}".casefold())
    shown = f' "{description}",' if description and not any(part in description.casefold() for part in personal) else ""
    return f"series {number or 'without a number'}:{shown} {len(frames)} slices, UID {series_uid}"


def _refuse_lost_slices(survey: _Survey, frames: list[Frame]) -> None:
    """Any file that may have been a slice of this series. At either end, its loss would leave no gap to notice."""
    series_uid = text(frames[0].header, "SeriesInstanceUID")
    lost = [file for file, its_uid in survey.damaged if series_uid.startswith(its_uid)]
    # Beyond recognition, a file counts if it is named like the slices; by its ending alone if they follow no pattern.
    for likeness in (_name_pattern, _name_ending):
        names = {likeness(frame.file) for frame in frames}
        lost += [file for file in survey.unknown if likeness(file) in names]
        if len({name for _, name in names}) <= 2:
            break
    if lost:
        raise RefusedError(damaged_slice(lost[0], survey.files))


def _name_pattern(file: File) -> tuple[PurePath, str]:
    return file.path.parent, re.sub(r"[0-9a-f-]*\d[0-9a-f-]*", "#", file.path.name.lower())


def _name_ending(file: File) -> tuple[PurePath, str]:
    return file.path.parent, file.path.suffix.lower()


def _main_stack(frames: list[Frame]) -> list[Frame]:
    main, *others = _stacks(frames)
    if any(len(other) > _MOST_STRAY_IMAGES or abs(other[0].normal @ main[0].normal) > 0.5 for other in others):
        raise RefusedError(
            "The slices of the CT series differ in orientation, size or pixel spacing, so they are not one scan. "
            "Export a single reconstruction."
        )
    if len({(text(frame.header, "FrameOfReferenceUID"), text(frame.header, "PatientID")) for frame in main}) > 1:
        raise RefusedError("The CT series mixes patients or frames of reference. Export a single scan.")
    if not _has_depth(main):
        raise RefusedError("The CT series holds only single views. Give the planning CT.")
    return main
