"""Writing a binary DICOM SEG."""

import warnings
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code

from neckline import __version__
from neckline.geometry import Origin, Structure, StructureSet
from neckline.io.dicom_series import DicomSeries
from neckline.io.dicom_writing import MAKER, decimal_strings, new_uid, patient_and_study
from neckline.io.names import cut_to_bytes, dicom_names
from neckline.io.rtstruct_writing import display_colour
from neckline.io.seg_frames import divide_frames
from neckline.outcome.findings import Finding

_TISSUE = Code("85756007", "SCT", "Tissue")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


def write_seg(structures: StructureSet, ct: DicomSeries, path: Path, label: str) -> list[Finding]:
    names, findings = dicom_names(structures)
    label = cut_to_bytes(label, 64) or MAKER
    identity = patient_and_study(ct.headers[0], [label, *names])
    joined = _joined(structures, ct)
    with warnings.catch_warnings(action="ignore"):  # highdicom's warnings quote the patient's name
        segments = [_described(number + 1, structure, names[number]) for number, structure in enumerate(structures)]
        segmentation = highdicom.seg.Segmentation(
            _sources(ct, identity, float(structures.grid.spacing_mm[0])),
            joined,
            "BINARY",
            segments[:1],
            series_instance_uid=new_uid(),
            series_number=1,
            sop_instance_uid=new_uid(),
            instance_number=1,
            manufacturer=MAKER,
            manufacturer_model_name=MAKER,
            software_versions=__version__,
            device_serial_number="0",
            series_description=label,
            content_label="NECKLINE",
        )
        if len(segments) > 1:
            segmentation.SegmentSequence = segments
            divide_frames(segmentation, structures, ct, int(np.count_nonzero(joined)))
        segmentation.pop("SpecificCharacterSet", None)
        segmentation.update(identity)
        segmentation.save_as(path, enforce_file_format=True)
    return findings


def _sources(ct: DicomSeries, identity: Dataset, thickness_mm: float) -> list[Dataset]:
    """The CT's headers with what highdicom insists on and scanners leave out."""
    sources = []
    for header in ct.headers[:1] if ct.frame_numbers[0] else ct.headers:
        # It shares its elements with the header and the identity, so they are replaced and never changed.
        sources.append(source := Dataset(dict(header.items())))
        source.file_meta = header.file_meta
        source.update(identity)
        # It refuses some values of these two that occur in practice. The true ones are put back afterwards.
        source.add_new("PatientSex", "CS", None)
        source.pop("SpecificCharacterSet", None)
        if not ct.frame_numbers[0] and not source.get("SliceThickness"):
            source.add_new("SliceThickness", "DS", decimal_strings(np.array(thickness_mm)))
    return sources


def _joined(structures: StructureSet, ct: DicomSeries) -> np.ndarray:
    """In the source's order of frames."""
    grid = structures.grid
    frames = np.array([number - 1 if number else index for index, number in enumerate(ct.frame_numbers)])
    count = int(ct.headers[0].NumberOfFrames) if ct.frame_numbers[0] else len(frames)
    mask = np.zeros((count, grid.rows, grid.columns), dtype=np.uint8)
    for structure in structures:
        mask[frames[structure.box[0]], structure.box[1], structure.box[2]] |= structure.mask
    return mask


def _described(number: int, structure: Structure, name: str) -> highdicom.seg.SegmentDescription:
    drawn = structure.origin is Origin.DRAWN
    algorithm = highdicom.AlgorithmIdentificationSequence(MAKER, _ARTIFICIAL_INTELLIGENCE, __version__)
    return highdicom.seg.SegmentDescription(
        number,
        name,
        segmented_property_category=_TISSUE,
        segmented_property_type=_TISSUE,
        algorithm_type="MANUAL" if drawn else "AUTOMATIC",
        algorithm_identification=None if drawn else algorithm,
        display_color=highdicom.color.CIELabColor.from_rgb(*display_colour(structure, number)),
    )
