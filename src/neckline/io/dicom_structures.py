"""Finding the RTSTRUCT or SEG in an export, and making sure that it belongs to the CT."""

from collections.abc import Sequence
from dataclasses import replace

from pydicom import Dataset

from neckline.geometry import Grid
from neckline.io.ct import Ct
from neckline.io.dicom_files import SEG_CLASSES, STRUCTURE_CLASSES, read_identity, read_whole, sop_class, text
from neckline.io.files import File
from neckline.io.guards import refusing
from neckline.io.rtstruct import DAMAGED, parse_rtstruct
from neckline.io.seg import read_segments
from neckline.io.stored import Identity, Stored
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity


def structure_files(files: Sequence[File]) -> list[File]:
    """The RTSTRUCT and SEG files, without copies."""
    with refusing(DAMAGED):
        headers = ((file, read_identity(file)) for file in files)
        found = {
            (text(header, "SOPInstanceUID"), file.size): file
            for file, header in headers
            if sop_class(header) in STRUCTURE_CLASSES
        }
    return list(found.values())


def read_dicom_structures(file: File, ct_grid: Grid | None) -> Stored:
    with refusing(DAMAGED):
        dataset = read_whole(file)
        if sop_class(dataset) in SEG_CLASSES:
            return Stored(tuple(read_segments(file, dataset, ct_grid)), identity=identity_of(dataset))
        rtstruct = parse_rtstruct(dataset)
        frames = frozenset(roi.frame_of_reference_uid for roi in rtstruct.rois if roi.outlines)
        return Stored(rtstruct=rtstruct, identity=replace(identity_of(dataset), frame_uids=frames))


def identity_of(image: Dataset) -> Identity:
    return Identity(
        frozenset([text(image, "FrameOfReferenceUID")]), text(image, "PatientID"), text(image, "PatientName")
    )


def pairing_with_ct(identity: Identity, ct: Ct, ignore_frame: bool) -> list[Finding]:
    frame_uids = identity.frame_uids
    if ct.dicom is None or not ct.dicom.frame_of_reference_uid or "" in frame_uids:
        message = "The CT or the structures name no frame of reference, so nothing confirms that they belong together."
        return [Finding(Severity.NOTE, "frame-unknown", message)]
    if frame_uids - {ct.dicom.frame_of_reference_uid}:
        cause = "The structures were drawn in another frame of reference than this CT's"
        if not ignore_frame:
            raise RefusedError(
                f"{cause}. Give the CT on which they were drawn or, if only the UID was changed, "
                "give them its UID with `neckline convert --ignore-frame`."
            )
        return [Finding(Severity.CHECK, "other-frame", f"{cause}, and are placed by their coordinates as asked.")]
    if identity.patient_id != text(ct.dicom.headers[0], "PatientID"):
        message = "The structures carry another patient ID than the CT, although they share its frame of reference."
        return [Finding(Severity.CHECK, "other-patient", message)]
    return []
