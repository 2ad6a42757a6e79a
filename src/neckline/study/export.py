"""The contours that were measured, written anew so that nothing of the original files' identifiers can remain."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset, uid

from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.geometry import Grid, Structure, StructureSet
from neckline.geometry.regrid import is_nearly_regular
from neckline.io.ct import Ct
from neckline.io.dicom_series import DicomSeries
from neckline.io.dicom_writing import new_series, new_uid
from neckline.io.formats import StructureFormat
from neckline.io.names import file_stems
from neckline.io.sources import blank_scan
from neckline.io.structures import write_structures
from neckline.study.inventory import Inventory, Patient, State


def export_patient(inventory: Inventory, patient: Patient, folder: Path) -> None:
    """As `folder/PSEUDONYM/SOURCE/`, which is a study again: RTSTRUCTs where there were outlines, or else masks."""
    kept = [each for each in patient.contours if each.structure not in OUTER_SURFACES]
    drawn = {each: inventory.structure(each) for each in kept if each.state is State.DRAWN}
    if not drawn:
        return
    grid = next(iter(drawn.values())).grid
    as_dicom = any(each.outlines for each in drawn.values()) or not is_nearly_regular(grid)
    ct = Ct(blank_scan(grid), _nameless_series(grid, patient.pseudonym) if as_dicom else None)
    folders = file_stems(Structure.empty(source, grid) for source in inventory.sources)
    for source, name in zip(inventory.sources, folders, strict=True):
        structures: Sequence[Structure] = [
            replace(drawn[each], grid=grid) if each in drawn else Structure.empty(each.structure, grid)
            for each in kept
            if each.source == source and each.state in (State.DRAWN, State.EMPTY)
        ]
        if structures:
            format = StructureFormat.RTSTRUCT if as_dicom else StructureFormat.NIFTI
            write_structures(
                StructureSet(grid, tuple(structures)), ct, folder / patient.pseudonym / name, format, label=source
            )


def _nameless_series(grid: Grid, pseudonym: str) -> DicomSeries:
    """For a structure set to point at. The CT itself shows the face, and is not exported."""
    header = new_series(Dataset(), uid.CTImageStorage, "CT", ())
    header.PatientName, header.PatientID = f"{pseudonym}^", pseudonym
    header.StudyInstanceUID, header.FrameOfReferenceUID = new_uid(), new_uid()
    headers = tuple(deepcopy(header) for _ in range(grid.shape[0]))
    for each in headers:
        each.SOPInstanceUID = new_uid()
    return DicomSeries(headers, (None,) * len(headers))
