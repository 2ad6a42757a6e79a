"""The ROIs of an RTSTRUCT as structures on a CT's grid."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import are_parallel, nearest_slices, reaches_beyond, structure_from_outlines
from neckline.geometry.planes import THICKEST_SLICE_MM, Planes, usual_spacing_mm
from neckline.geometry.regrid import is_nearly_regular, moved, turned
from neckline.io.ct import Ct
from neckline.io.dicom_files import text
from neckline.io.placing import Placed, listed, loss_findings
from neckline.io.rtstruct import Roi, RtStruct
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity


def rois_on(ct: Ct, rtstruct: RtStruct) -> Placed:
    volumes = [roi for roi in rtstruct.rois if roi.outlines or roi.is_empty]
    grids = {roi: grid for roi in volumes if (grid := _parallel_grid(roi, ct.scan.grid))}
    oblique = [roi for roi in volumes if roi not in grids]
    if oblique and not any(roi.outlines for roi in grids):
        raise RefusedError("The contours are not parallel to the CT's slices. Give the CT on which they were drawn.")
    planes = {roi: Planes.of(roi.outlines, grid.normal) for roi, grid in grids.items()}
    spacing = usual_spacing_mm(planes.values())
    same_slices = _has_same_slices(rtstruct, ct)
    structures, findings, shifted = [], _left_out(rtstruct.rois, oblique), []
    for roi, grid in grids.items():
        outlines: Sequence[np.ndarray] = roi.outlines
        coarser = not same_slices and _is_coarser(spacing, grid)
        if outlines and (coarser or not planes[roi].lie_on(grid)):
            outlines = planes[roi].on_slices(grid, _thickness_mm(planes[roi], spacing, grid))
            shifted.append(roi.name)
        filled = structure_from_outlines(roi.name, grid, outlines, origin=roi.origin, colour=roi.colour, kind=roi.kind)
        structures.append(moved(filled, ct.scan.grid))
        findings += loss_findings(filled, cut_off=reaches_beyond(outlines, grid)) if roi.outlines else []
    if shifted:
        message = f"Drawn on other planes than the CT's, so each slice takes the nearest contour: {listed(shifted)}."
        findings.append(Finding(Severity.CHECK, "other-planes", message))
    if striped := [structure.name for structure in structures if _skips_slices(structure)]:
        message = f"Drawn on only some of the slices that they span, and not interpolated: {listed(striped)}."
        findings.append(Finding(Severity.CHECK, "skipped-slices", message))
    return structures, findings + _reference_findings(rtstruct, ct)


def _skips_slices(structure: Structure) -> bool:
    """Three gaps or more, and more gaps than unbroken steps: drawn slice by slice, but never completed."""
    gaps = np.diff(np.flatnonzero(structure.mask.any(axis=(1, 2)))) > 1
    return bool(gaps.sum() >= max(3, len(gaps) / 2))


def _parallel_grid(roi: Roi, grid: Grid) -> Grid | None:
    """The grid with its slices along the ROI's planes: a NIfTI file may store an axial scan in sagittal order."""
    if are_parallel(roi.outlines, grid):
        return grid
    others = [turned(grid, axes) for axes in ((1, 0, 2), (2, 0, 1))] if is_nearly_regular(grid) else []
    return next((other for other in others if are_parallel(roi.outlines, other)), None)


def _has_same_slices(rtstruct: RtStruct, ct: Ct) -> bool:
    """If so, a slice without a contour was left empty on purpose."""
    grid = ct.scan.grid
    if len(rtstruct.image_uids) in (grid.shape[:1] if ct.dicom else grid.shape):
        return True  # anonymising changes the UIDs, but not their number
    if ct.dicom is None:
        return False
    if not rtstruct.anchors:
        return not rtstruct.image_uids and ct.dicom.series_uid in rtstruct.series_uids
    # UIDs alone prove nothing: tools that resample a scan have been seen to reuse them.
    uids = dict(enumerate(text(header, "SOPInstanceUID") for header in ct.dicom.headers))
    return all(uids.get(nearest_slices([points], grid)[0], image) == image for image, points in rtstruct.anchors)


def _is_coarser(spacing_mm: float | None, grid: Grid) -> bool:
    return spacing_mm is not None and 1.4 * grid.thicknesses_mm.max() < spacing_mm <= THICKEST_SLICE_MM


def _thickness_mm(planes: Planes, of_whole_set: float | None, grid: Grid) -> float:
    known = [step for step in (usual_spacing_mm([planes]), of_whole_set) if step and step <= THICKEST_SLICE_MM]
    return min(known, default=float(grid.spacing_mm[0]))


def _left_out(rois: Sequence[Roi], oblique: Sequence[Roi]) -> list[Finding]:
    findings = [
        Finding(Severity.PROBLEM, "oblique", f"{roi.name} is not parallel to the slices and is left out.", roi.name)
        for roi in oblique
    ]
    if names := [roi.name for roi in rois if roi.marks]:
        message = f"Points and lines enclose no volume and are left out. They occur in: {listed(names)}."
        findings.append(Finding(Severity.NOTE, "no-volume", message))
    return findings


def _reference_findings(rtstruct: RtStruct, ct: Ct) -> list[Finding]:
    if ct.dicom is None:
        return []
    if rtstruct.series_uids - {""} and ct.dicom.series_uid not in rtstruct.series_uids:
        message = "The structure set names another image series than this CT. Its contours are placed by position."
        return [Finding(Severity.CHECK, "other-series", message)]
    if not rtstruct.image_uids & {text(header, "SOPInstanceUID") for header in ct.dicom.headers}:
        message = "The structure set's references to slices are absent or stale. Its contours are placed by position."
        return [Finding(Severity.NOTE, "stale-references", message)]
    return []
