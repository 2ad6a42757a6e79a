"""Writing an RTSTRUCT in the plain form that planning systems import."""

import colorsys
import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.charset import convert_encodings
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from neckline.geometry import Grid, Origin, Structure, StructureSet
from neckline.geometry.filling import nearest_slices
from neckline.geometry.outlines import outlines_of
from neckline.geometry.planes import Planes
from neckline.geometry.structure import Colour
from neckline.io.dicom_files import text
from neckline.io.dicom_series import DicomSeries
from neckline.io.dicom_writing import decimal_strings, new_series
from neckline.io.names import cut_to_bytes, dicom_names
from neckline.outcome.findings import Finding

# An archive may convert the file to Explicit VR, where no longer value fits.
_MOST_CONTOUR_BYTES = 65_534
_MOST_POINTS = _MOST_CONTOUR_BYTES // (3 * 14)  # a redrawn coordinate has at most 13 characters and a separator
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, which planning systems name here
_ITEM = 0xFFFEE000


def write_rtstruct(structures: StructureSet, ct: DicomSeries, path: Path, label: str, keyhole: bool) -> list[Finding]:
    names, findings = dicom_names(structures)
    label = cut_to_bytes(label, 16) or "neckline"
    dataset = new_series(ct.headers[0], uid.RTStructureSetStorage, "RTSTRUCT", [label, *names])
    dataset.StructureSetLabel = dataset.SeriesDescription = label
    dataset.StructureSetDate, dataset.StructureSetTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.OperatorsName, dataset.ApprovalStatus = None, "UNAPPROVED"
    numbered = list(enumerate(structures, start=1))
    dataset.StructureSetROISequence = [_described(n, structure, names[n - 1], ct) for n, structure in numbered]
    dataset.RTROIObservationsSequence = [_observed(n, structure) for n, structure in numbered]
    images = [_image_reference(header, frame) for header, frame in zip(ct.headers, ct.frame_numbers, strict=True)]
    _add_encoded(dataset, "ReferencedFrameOfReferenceSequence", _frame_reference(ct, images))
    _add_encoded(dataset, "ROIContourSequence", b"".join(_drawn(n, s, images, keyhole) for n, s in numbered))
    dataset.save_as(path, enforce_file_format=True)
    return findings


def display_colour(structure: Structure, number: int) -> Colour:
    """Its own, or else a hue well apart from those of its neighbours in the list."""
    red, green, blue = (round(255 * share) for share in colorsys.hsv_to_rgb(number * 0.382 % 1, 0.8, 1))
    return structure.colour or (red, green, blue)


def _described(number: int, structure: Structure, name: str, ct: DicomSeries) -> Dataset:
    item = Dataset()
    item.ROINumber, item.ROIName, item.ReferencedFrameOfReferenceUID = number, name, ct.frame_of_reference_uid
    # Empty rather than MANUAL: a mask from elsewhere does not say who or what made it.
    item.ROIGenerationAlgorithm = None if structure.origin is Origin.DRAWN else "AUTOMATIC"
    return item


def _observed(number: int, structure: Structure) -> Dataset:
    item = Dataset()
    item.ObservationNumber = item.ReferencedROINumber = number
    item.RTROIInterpretedType, item.ROIInterpreter = _interpreted_type(structure), None
    return item


def _interpreted_type(structure: Structure) -> str:
    """Its own, or else told from the name, because some planning systems skip an ROI without a type."""
    name = structure.name.upper()
    if structure.kind and re.fullmatch("[A-Z0-9_ ]{1,16}", structure.kind):
        return structure.kind
    return "EXTERNAL" if name in ("BODY", "EXTERNAL") else name[:3] if name[:3] in ("GTV", "CTV", "PTV") else "ORGAN"


# The two large sequences are encoded here, in Implicit VR Little Endian: an object per contour and per number would
# take pydicom many times longer than tracing the outlines does.


def _add_encoded(dataset: Dataset, keyword: str, items: bytes) -> None:
    dataset[keyword] = RawDataElement(Tag(keyword), "SQ", len(items), items, 0, True, True)
    # pydicom passes encoded values through only if they are said to be in the encoding that it is writing.
    declared = dataset.get("SpecificCharacterSet")
    dataset.set_original_encoding(True, True, convert_encodings(declared) if declared else "iso8859")


def _element(tag: int, value: bytes) -> bytes:
    return struct.pack("<HHI", tag >> 16, tag & 0xFFFF, len(value)) + value


def _item(**values: str | bytes) -> bytes:
    """A sequence item from ASCII strings and encoded sequences."""
    elements = []
    for keyword in sorted(values, key=keyword_dict.__getitem__):
        value = values[keyword]
        encoded = value.encode("ascii") if isinstance(value, str) else value
        padding = (b"\x00" if keyword.endswith("UID") else b" ") * (len(encoded) % 2)
        elements.append(_element(keyword_dict[keyword], encoded + padding))
    return _element(_ITEM, b"".join(elements))


def _image_reference(header: Dataset, frame: int | None) -> bytes:
    return _item(
        ReferencedSOPClassUID=text(header, "SOPClassUID"),
        ReferencedSOPInstanceUID=text(header, "SOPInstanceUID"),
        **({"ReferencedFrameNumber": str(frame)} if frame else {}),
    )


def _frame_reference(ct: DicomSeries, images: Sequence[bytes]) -> bytes:
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=text(ct.headers[0], "StudyInstanceUID"),
        RTReferencedSeriesSequence=_item(SeriesInstanceUID=ct.series_uid, ContourImageSequence=b"".join(images)),
    )
    return _item(FrameOfReferenceUID=ct.frame_of_reference_uid, RTReferencedStudySequence=study)


def _drawn(number: int, structure: Structure, images: Sequence[bytes], keyhole: bool) -> bytes:
    outlines, data = _writable_outlines(structure, keyhole)
    contours = [
        _item(
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=str(len(outline)),
            ContourData=numbers,
            **({"ContourImageSequence": images[on_slice]} if 0 <= on_slice < len(images) else {}),
        )
        for outline, numbers, on_slice in zip(outlines, data, nearest_slices(outlines, structure.grid), strict=True)
    ]
    return _item(
        ROIDisplayColor="\\".join(map(str, display_colour(structure, number))),
        ReferencedROINumber=str(number),
        **({"ContourSequence": b"".join(contours)} if contours else {}),
    )


def _writable_outlines(structure: Structure, keyhole: bool) -> tuple[Sequence[np.ndarray], list[str]]:
    outlines: Sequence[np.ndarray] = outlines_of(structure)
    data = [decimal_strings(outline) for outline in outlines]
    if keyhole or any(len(numbers) > _MOST_CONTOUR_BYTES for numbers in data):
        planes = Planes.of(outlines, structure.grid.normal).outlines
        outlines = [outline for plane in planes for outline in _writable_plane(plane, structure.grid, keyhole)]
        data = [decimal_strings(outline) for outline in outlines]
    return outlines, data


def _writable_plane(plane: Sequence[np.ndarray], grid: Grid, keyhole: bool) -> Sequence[np.ndarray]:
    from neckline.geometry.polygons import has_holes, redrawn

    too_long = any(len(decimal_strings(outline)) > _MOST_CONTOUR_BYTES for outline in plane)
    if too_long or (keyhole and has_holes(plane, grid)):
        return redrawn(plane, grid, keyhole=keyhole, most_points=_MOST_POINTS)
    return plane
