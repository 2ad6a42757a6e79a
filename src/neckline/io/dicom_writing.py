"""What every DICOM file that neckline writes has in common, and writing a CT series."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.charset import convert_encodings, decode_bytes, encode_string

from neckline import __version__
from neckline.geometry import Grid, Scan
from neckline.io.dicom_files import text
from neckline.io.dicom_series import DicomSeries
from neckline.io.names import cut_to_bytes

MAKER = "neckline"
_UTF8 = "ISO_IR 192"
_ALWAYS_PRESENT = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator"),
)
_COPIED_IF_PRESENT = ("SpecificCharacterSet", "IssuerOfPatientID", "StudyDescription")


def new_uid() -> uid.UID:
    return uid.generate_uid(prefix=None)


def decimal_strings(values: np.ndarray) -> str:
    """Ten significant digits, which always fit the 16 characters of a decimal string."""
    numbers = (np.round(values, 9) + 0.0).ravel().tolist()  # adding 0 turns -0 into 0
    return ("%.10g\\" * len(numbers) % tuple(numbers))[:-1]


def patient_and_study(source: Dataset, texts: Iterable[str]) -> Dataset:
    """Copied exactly, in the source's character set; in UTF-8 only if that cannot hold the new `texts`."""
    dataset = Dataset()
    for keyword in (*_ALWAYS_PRESENT, *_COPIED_IF_PRESENT):
        if keyword in source:
            dataset.add(deepcopy(source[keyword]))
        elif keyword in _ALWAYS_PRESENT:
            setattr(dataset, keyword, None)
    if not all(_can_encode(each, source) for each in texts):
        dataset.SpecificCharacterSet = _UTF8
        dataset.PatientName = text(source, "PatientName")
        dataset.ReferringPhysicianName = text(source, "ReferringPhysicianName")
    return dataset


def new_series(source: Dataset, sop_class: str, modality: str, texts: Iterable[str]) -> Dataset:
    """The first instance of a new series, in the study and frame of reference of `source`."""
    dataset, now = patient_and_study(source, texts), datetime.now()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.SeriesInstanceUID = sop_class, new_uid(), new_uid()
    dataset.Modality, dataset.SeriesNumber, dataset.InstanceNumber = modality, 1, 1
    dataset.InstanceCreationDate = dataset.SeriesDate = now.strftime("%Y%m%d")
    dataset.InstanceCreationTime = dataset.SeriesTime = now.strftime("%H%M%S")
    dataset.Manufacturer = dataset.ManufacturerModelName = MAKER
    dataset.SoftwareVersions = __version__
    return dataset


def write_ct_series(scan: Scan, folder: Path, *, patient_name: str, patient_id: str, description: str) -> DicomSeries:
    """A file per slice of the scan's own grid, in a new study. The patient is stated to lie head first, supine."""
    template = _ct_header(scan.grid, *(cut_to_bytes(value, 64) for value in (patient_name, patient_id, description)))
    folder.mkdir(parents=True, exist_ok=True)
    headers = []
    for number, (plane, origin) in enumerate(zip(scan.hu, scan.grid.slice_origins_mm, strict=True), start=1):
        image = deepcopy(template)
        image.SOPInstanceUID, image.InstanceNumber = new_uid(), number
        image.ImagePositionPatient = decimal_strings(origin)
        image.SliceThickness = decimal_strings(scan.grid.thicknesses_mm[number - 1].round(4))
        image.add_new("PixelData", "OW", plane.astype("<i2").tobytes())
        image.save_as(folder / f"{number:04}.dcm", enforce_file_format=True)
        del image.PixelData
        headers.append(image)
    return DicomSeries(tuple(headers), (None,) * len(headers))


def _ct_header(grid: Grid, patient_name: str, patient_id: str, description: str) -> Dataset:
    header = new_series(Dataset(), uid.CTImageStorage, "CT", (patient_name, patient_id, description))
    header.PatientName, header.PatientID, header.SeriesDescription = patient_name, patient_id, description
    header.StudyInstanceUID, header.FrameOfReferenceUID, header.StudyID = new_uid(), new_uid(), "1"
    header.StudyDate, header.StudyTime = header.SeriesDate, header.SeriesTime
    header.ImageType, header.PatientPosition = ["DERIVED", "SECONDARY", "AXIAL"], "HFS"
    header.KVP = header.AcquisitionNumber = header.Laterality = None
    spacing = grid.spacing_mm[1:]
    header.PixelSpacing = decimal_strings(spacing)
    header.ImageOrientationPatient = decimal_strings(
        np.array([grid.column_step_mm / spacing[1], grid.row_step_mm / spacing[0]])
    )
    header.Rows, header.Columns = grid.rows, grid.columns
    header.SamplesPerPixel, header.PhotometricInterpretation = 1, "MONOCHROME2"
    header.BitsAllocated, header.BitsStored, header.HighBit, header.PixelRepresentation = 16, 16, 15, 1
    header.RescaleSlope, header.RescaleIntercept, header.RescaleType = 1, 0, "HU"
    header.WindowCenter, header.WindowWidth = 40, 400
    return header


def _can_encode(characters: str, source: Dataset) -> bool:
    if characters.isascii():
        return True
    encodings = convert_encodings(source.get("SpecificCharacterSet") or None)
    # pydicom stands Latin-1 in for the default repertoire, which is ASCII alone.
    if "iso8859" in encodings and any("\x7f" < character <= "\xff" for character in characters):
        return False
    with warnings.catch_warnings(action="ignore"):  # it warns, and writes question marks
        return decode_bytes(encode_string(characters, encodings), encodings, set()) == characters
