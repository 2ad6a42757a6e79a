"""Structures in and out, in every format."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from neckline.geometry import Grid, Origin, Scan, Structure, StructureSet
from neckline.geometry.regrid import evenly_spaced, is_nearly_regular, moved, upright, upright_scan
from neckline.geometry.resample import resampled
from neckline.geometry.scan import AIR_HU
from neckline.io.ct import Ct
from neckline.io.files import files_in
from neckline.io.formats import StructureFormat, stem
from neckline.io.guards import check_shape, refusing
from neckline.io.masks import mask_files, origin_note, read_masks
from neckline.io.names import file_stems, name_of_file, unmarked
from neckline.io.placing import OUTSIDE_SCAN, masks_on
from neckline.io.stored import MASK_FOLDER, Stored, mask_folder, read_stored
from neckline.io.volumes import is_sheared, write_scan, write_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.threads import in_threads


def read_structures(path: Path, ct: Ct, *, ignore_frame: bool = False) -> tuple[StructureSet, list[Finding]]:
    """On the CT's grid, from an RTSTRUCT, a SEG, a label map, a folder of masks, or a case folder or zip.

    `ignore_frame` accepts DICOM structures from another frame of reference, and trusts their coordinates.
    """
    return place_on_ct(read_stored(path, ct.scan.grid), ct, ignore_frame)


def place_on_ct(stored: Stored, ct: Ct, ignore_frame: bool) -> tuple[StructureSet, list[Finding]]:
    """After making sure that they belong to it."""
    pairing = []
    if stored.identity:
        from neckline.io.dicom_structures import pairing_with_ct

        pairing = pairing_with_ct(stored.identity, ct, ignore_frame)
    structures, findings = on_grid(stored, ct)
    if all(structure.is_empty for structure in structures) and any(found.code == OUTSIDE_SCAN for found in findings):
        raise RefusedError("All the structures lie outside the scan. Give the CT on which they were drawn.")
    return structures, pairing + findings


def on_grid(stored: Stored, ct: Ct) -> tuple[StructureSet, list[Finding]]:
    if stored.rtstruct:
        from neckline.io.roi_masks import rois_on
        from neckline.io.rtstruct import DAMAGED

        with refusing(DAMAGED):
            structures, findings = rois_on(ct, stored.rtstruct)
    else:
        structures, findings = masks_on(ct.scan.grid, stored.masks)
    return StructureSet(ct.scan.grid, tuple(structures)), [*findings, *stored.findings]


def holds_structures(path: Path) -> bool:
    """Whether a case folder or zip has anything for `read_structures`."""
    if path.is_dir() and (mask_files(path) or mask_folder(path)):
        return True
    from neckline.io.dicom_structures import structure_files

    with files_in(path) as files:
        return bool(structure_files(files))


def structures_sha256(structures: StructureSet) -> str:
    """Of the names, masks and outlines."""
    digest = hashlib.sha256()
    for structure in structures:
        digest.update(ascii((structure.name, str(structure.origin), structure.box)).encode())
        for values in (np.packbits(structure.mask), *(structure.outlines or ())):
            digest.update(values.tobytes())
    return digest.hexdigest()


def default_format(ct: Ct) -> StructureFormat:
    return StructureFormat.RTSTRUCT if ct.dicom else StructureFormat.NIFTI


def check_writable(ct: Ct, format: StructureFormat) -> None:
    """Refuse, before any work is done, a format that cannot describe structures on this CT."""
    grid = ct.scan.grid
    if not format.is_dicom:
        check_shape(_mask_grid(grid).shape, "The evenly spaced grid for this CT's masks")
    elif ct.dicom is None:
        axial = upright(grid)
        if abs(axial.row_step_mm @ axial.column_step_mm) > 1e-3 * axial.pixel_area_mm2:
            raise RefusedError("The CT's rows and columns are not at right angles, as DICOM needs. Use --format nifti.")
    elif missing := ct.dicom.missing_uids:
        raise RefusedError(f"The CT has no usable {missing[0]} for structures to point at. Use --format nifti.")
    elif format is StructureFormat.SEG and ct.dicom.frame_numbers[0] and len(set(map(id, ct.dicom.headers))) > 1:
        raise RefusedError("A SEG cannot be written for a CT in several multi-frame files. Use --format rtstruct.")


def write_structures(
    structures: StructureSet,
    ct: Ct,
    folder: Path,
    format: StructureFormat,
    *,
    label: str = "neckline",
    keyhole: bool = False,
) -> list[Finding]:
    """Write `rtstruct.dcm`, `seg.dcm` or `structures/` into `folder`, with the CT if they need it in a new form."""
    check_writable(ct, format)
    if not len(structures):
        raise RefusedError("There is no structure with a volume to write. Check that the input holds some.")
    if not all(structure.grid.matches(ct.scan.grid) for structure in structures):
        raise ValueError("Expected structures on the CT's grid.")
    folder.mkdir(parents=True, exist_ok=True)
    if not format.is_dicom:
        return _write_masks(structures, ct, folder, ".nrrd" if format is StructureFormat.NRRD else ".nii.gz")
    findings: list[Finding] = []
    if ct.dicom is None:
        ct, findings = _written_as_dicom(ct, folder / "ct")
        structures = _on(ct.scan.grid, structures)
    assert ct.dicom is not None
    if format is StructureFormat.SEG:
        from neckline.io.seg_writing import write_seg

        return findings + write_seg(structures, ct.dicom, folder / "seg.dcm", label)
    from neckline.io.rtstruct_writing import write_rtstruct

    return findings + write_rtstruct(structures, ct.dicom, folder / "rtstruct.dcm", label, keyhole)


def read_back(folder: Path, ct: Ct, format: StructureFormat, names: Collection[str]) -> StructureSet:
    """Some of what `write_structures` put into `folder`, from the files, on the CT's grid."""
    if format.is_dicom:
        stored = read_stored(folder / f"{format}.dcm", ct.scan.grid)
    else:
        files = [file for file in mask_files(folder / MASK_FOLDER) if _name_in(file) in names]
        stored = Stored(tuple(mask for file in files for mask in read_masks(file)))
    if stored.rtstruct:
        rois = tuple(roi for roi in stored.rtstruct.rois if roi.name in names)
        stored = replace(stored, rtstruct=replace(stored.rtstruct, rois=rois))
    return on_grid(replace(stored, masks=tuple(mask for mask in stored.masks if mask.name in names)), ct)[0]


def _name_in(file: Path) -> str:
    return unmarked(name_of_file(stem(file)), Origin.DRAWN)[0]


def _on(grid: Grid, structures: StructureSet) -> StructureSet:
    return StructureSet(grid, tuple(moved(structure, grid) for structure in structures))


def _written_as_dicom(ct: Ct, folder: Path) -> tuple[Ct, list[Finding]]:
    from neckline.io.dicom_writing import write_ct_series

    scan = upright_scan(ct.scan)  # planning systems take axial slices only
    pseudonym = f"neckline-{ct.sha256[:7]}"
    series = write_ct_series(scan, folder, patient_name=f"{pseudonym}^", patient_id=pseudonym, description="Converted")
    message = (
        f"The CT was not DICOM, so it is written to {folder.name}/ as the new patient {pseudonym}, stated to lie "
        "head first and supine. Import the two together."
    )
    return replace(ct, scan=scan, dicom=series), [Finding(Severity.NOTE, "ct-written", message)]


def _mask_grid(grid: Grid) -> Grid:
    return grid if is_nearly_regular(grid) else evenly_spaced(grid)


def _write_masks(structures: StructureSet, ct: Ct, folder: Path, suffix: str) -> list[Finding]:
    grid = _mask_grid(ct.scan.grid)

    def write(structure: Structure, stem: str) -> None:
        mask = moved(structure, grid).mask_in(grid.whole).view(np.uint8)
        path = folder / MASK_FOLDER / (stem + suffix)
        write_volume(mask, grid, path, like=ct.nifti_header, content=origin_note(structure))

    (folder / MASK_FOLDER).mkdir()
    in_threads(write, structures, file_stems(structures))
    findings = [] if grid is ct.scan.grid else [_write_even_scan(ct.scan, grid, folder / f"ct{suffix}")]
    if is_sheared(grid.affine):
        message = "The masks lie on the CT's tilted grid, which some viewers refuse or straighten. DICOM is safer."
        findings.append(Finding(Severity.CHECK, "masks-tilted", message))
    return findings


def _write_even_scan(scan: Scan, grid: Grid, path: Path) -> Finding:
    write_scan(Scan(np.rint(resampled(scan.hu, scan.grid, grid, AIR_HU)).astype(np.int16), grid), path)
    message = (
        f"The CT's slices are unevenly spaced, which this format cannot hold. The masks lie on {grid.shape[0]} even "
        f"slices {grid.spacing_mm[0]:.2f} mm apart; {path.name} is the CT on the same grid."
    )
    return Finding(Severity.CHECK, "masks-evenly-spaced", message)
