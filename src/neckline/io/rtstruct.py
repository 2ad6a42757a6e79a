"""Reading the ROIs of an RTSTRUCT as they were drawn. No CT is needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from neckline.geometry import Origin
from neckline.geometry.structure import Colour
from neckline.io.dicom_files import read_whole, sop_class, text
from neckline.io.files import on_disk
from neckline.io.guards import MAX_COORDINATE_MM, check_count, refusing
from neckline.io.names import unmarked
from neckline.outcome.errors import RefusedError

DAMAGED = "The structure file is cut short or damaged. Export or copy it again."
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_GEOMETRIC_TYPE, _POINT_COUNT, _CONTOUR_DATA = 0x30060042, 0x30060046, 0x30060050
_REFERENCED_IMAGE = 0x00081155


@dataclass(frozen=True, eq=False)
class Roi:
    number: int
    name: str
    outlines: tuple[np.ndarray, ...]  # closed, (n, 3) in mm
    marks: tuple[np.ndarray, ...]  # points, open lines, and closed contours of under three points: no volume
    origin: Origin
    colour: Colour | None
    kind: str | None
    frame_of_reference_uid: str

    @property
    def is_empty(self) -> bool:
        return not (self.outlines or self.marks)


@dataclass(frozen=True, eq=False)
class RtStruct:
    rois: tuple[Roi, ...]
    series_uids: frozenset[str]  # of the images on which it was drawn
    image_uids: frozenset[str]
    anchors: tuple[tuple[str, np.ndarray], ...]  # a sample of contours: the image that each names, and its points


def read_rtstruct(path: Path) -> RtStruct:
    with refusing(DAMAGED):
        dataset = read_whole(on_disk(path))
        if sop_class(dataset) != uid.RTStructureSetStorage:
            raise RefusedError("The file is not an RTSTRUCT. Give a structure set exported as DICOM.")
        return parse_rtstruct(dataset)


def parse_rtstruct(dataset: Dataset) -> RtStruct:
    described = dataset.StructureSetROISequence
    check_count(len(described), "The structure set")
    # The three sequences are joined by number: they differ in order, and an empty ROI may be left out of two.
    drawn, observed = _by_roi(dataset.ROIContourSequence), _by_roi(dataset.get("RTROIObservationsSequence"))
    numbers = [int(item.ROINumber) for item in described]
    if len(set(numbers)) < len(numbers) or any(
        item.get("ContourSequence") for n in drawn.keys() - numbers for item in drawn[n]
    ):
        raise RefusedError(
            "The structure set's ROI numbers do not tell which contours have which name. Export it again."
        )
    frames = dataset.get("ReferencedFrameOfReferenceSequence") or []
    frame_uid = text(frames[0] if frames else dataset, "FrameOfReferenceUID")
    rois = (_roi(item, drawn[n], observed[n], frame_uid) for n, item in zip(numbers, described, strict=True))
    series = list(_nested(frames, "RTReferencedStudySequence", "RTReferencedSeriesSequence"))
    images = (_raw(image, _REFERENCED_IMAGE).decode() for image in _nested(series, "ContourImageSequence"))
    series_uids = frozenset(text(item, "SeriesInstanceUID") for item in series)
    return RtStruct(tuple(rois), series_uids, frozenset(images), tuple(_anchors(dataset.ROIContourSequence)))


def _anchors(drawn: Sequence[Dataset]) -> Iterator[tuple[str, np.ndarray]]:
    for item in drawn:
        contours = list(item.get("ContourSequence") or [])
        for contour in contours[:1] + contours[-1:]:
            for image in contour.get("ContourImageSequence") or []:
                if _raw(contour, _GEOMETRIC_TYPE).decode() in _CLOSED and (points := _points(contour)).size:
                    yield _raw(image, _REFERENCED_IMAGE).decode(), points


def _by_roi(items: Sequence[Dataset] | None) -> dict[int, list[Dataset]]:
    grouped = defaultdict(list)
    for item in items or []:
        grouped[int(text(item, "ReferencedROINumber") or -1)].append(item)
    return grouped


def _nested(items: Sequence[Dataset], *keywords: str) -> Iterator[Dataset]:
    for item in items:
        yield from _nested(item.get(keywords[0]) or [], *keywords[1:]) if keywords else [item]


def _roi(described: Dataset, drawn: list[Dataset], observed: list[Dataset], frame_uid: str) -> Roi:
    outlines, marks = {}, []
    for contour in _nested(drawn, "ContourSequence"):
        points = _points(contour)
        if _raw(contour, _GEOMETRIC_TYPE).decode() in _CLOSED and _has_three_points(points):
            outlines[points.tobytes()] = points  # a contour stored twice would cancel itself
        elif points.size:
            marks.append(points)
    number = int(described.ROINumber)
    origin = Origin.PREDICTED if text(described, "ROIGenerationAlgorithm") == "AUTOMATIC" else Origin.DRAWN
    name, origin = unmarked(text(described, "ROIName") or f"ROI_{number}", origin)
    kind = text(observed[0], "RTROIInterpretedType") if observed else ""
    frame_uid = text(described, "ReferencedFrameOfReferenceUID") or frame_uid
    colour = _colour(drawn[0]) if drawn else None
    return Roi(number, name, tuple(outlines.values()), tuple(marks), origin, colour, kind or None, frame_uid)


def _raw(contour: Dataset, tag: int) -> bytes:
    """The stored text. pydicom would make an object of each number, and leaves an over-long value (UN) as bytes."""
    element = contour.get_item(tag)
    return bytes(element.value or b"").strip(b" \x00") if element is not None else b""


def _points(contour: Dataset) -> np.ndarray:
    stored, stated = _raw(contour, _CONTOUR_DATA), _raw(contour, _POINT_COUNT)
    points = np.array(stored.split(b"\\") if stored else [], dtype=float).reshape(-1, 3)
    # Some writers do not count a repeated first point, or count one that they leave out.
    if (stated and int(stated) > len(points) + 1) or not (np.abs(points) < MAX_COORDINATE_MM).all():
        raise ValueError("A contour lacks points, or has impossible ones.")
    points.flags.writeable = False
    return points


def _has_three_points(points: np.ndarray) -> bool:
    return any(len(set(map(tuple, part.tolist()))) >= 3 for part in (points[:3], points))


def _colour(drawn: Dataset) -> Colour | None:
    try:
        red, green, blue = (min(max(round(float(part)), 0), 255) for part in text(drawn, "ROIDisplayColor").split("\\"))
    except (ValueError, OverflowError):
        return None
    return red, green, blue
