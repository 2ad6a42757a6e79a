"""Several sets of structures of one patient on a common grid, with or without their CT."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neckline.geometry import Grid, Scan, StructureSet
from neckline.geometry.covering import extended, extension, grid_of_planes
from neckline.geometry.scan import AIR_HU
from neckline.io.ct import Ct
from neckline.io.guards import check_shape
from neckline.io.stored import Identity, Stored, read_stored
from neckline.io.structures import on_grid, place_on_ct
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity


@dataclass(frozen=True, eq=False)
class Source:
    structures: StructureSet
    findings: tuple[Finding, ...]  # `Finding.structure` tells which lie outside the scan or were left out
    identity: Identity | None


def read_sources(paths: Mapping[str, Path], ct: Ct | None = None, *, ignore_frame: bool = False) -> dict[str, Source]:
    """By label, the reference first. All lie on the CT's grid, or else on one that holds them all.

    That is the grid of the first set of masks or, among RTSTRUCTs alone, the planes of their outlines.
    A refusal begins with the label of the set that caused it.
    """
    return on_common_grid(read_each(paths, ct), ct, ignore_frame=ignore_frame)


def read_each(paths: Mapping[str, Path], ct: Ct | None) -> dict[str, Stored]:
    stored = {}
    for label, path in paths.items():
        with _naming(label):
            stored[label] = read_stored(path, ct.scan.grid if ct else None)
    return stored


def on_common_grid(stored: Mapping[str, Stored], ct: Ct | None, *, ignore_frame: bool = False) -> dict[str, Source]:
    scan = ct or Ct(blank_scan(_common_grid(list(stored.values()))))
    first = next((each.identity for each in stored.values() if each.identity), None)
    sources = {}
    for label, each in stored.items():
        with _naming(label):
            findings = [] if ct and ct.dicom else pairing(each.identity, first, ignore_frame)
            structures, placing = place_on_ct(each, ct, ignore_frame) if ct else _without_ct(each, scan)
        sources[label] = Source(structures, (*findings, *placing), each.identity)
    return sources


def blank_scan(grid: Grid) -> Scan:
    """Stands in for a CT that was not given, and takes no memory."""
    return Scan(np.broadcast_to(np.int16(AIR_HU), grid.shape), grid)


def pairing(identity: Identity | None, first: Identity | None, ignore_frame: bool) -> list[Finding]:
    """Refuse a DICOM file whose coordinates are not those of the first."""
    if identity is None or first is None:
        return []
    if len((identity.frame_uids | first.frame_uids) - {""}) > 1:
        cause = "The DICOM files are not all in one frame of reference"
        if not ignore_frame:
            raise RefusedError(
                f"{cause}. Give files that were made on one CT or, if only the UID was changed, add --ignore-frame."
            )
        return [Finding(Severity.CHECK, "other-frame", f"{cause}, and are placed by their coordinates as asked.")]
    if identity.patient_id != first.patient_id:
        return [Finding(Severity.CHECK, "other-patient", "The DICOM files carry different patient IDs.")]
    return []


def dose_pairing(dose: Identity | None, ct: Ct | None, sources: Iterable[Source], ignore_frame: bool) -> list[Finding]:
    """With the CT if that is DICOM, or else with the first set of structures that is."""
    from neckline.io.dicom_structures import identity_of  # pydicom is slow to load

    identities = [identity_of(ct.dicom.headers[0]) if ct and ct.dicom else None, *(each.identity for each in sources)]
    return pairing(dose, next(filter(None, identities), None), ignore_frame)


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise RefusedError(f"{label}: {error}") from error


def _without_ct(stored: Stored, stand_in: Ct) -> tuple[StructureSet, list[Finding]]:
    if stored.rtstruct:  # or a grid that has as many slices by chance would pass for the one it was drawn on
        stored = replace(stored, rtstruct=replace(stored.rtstruct, image_uids=frozenset()))
    structures, findings = on_grid(stored, stand_in)
    reworded = [replace(each, message=each.message.replace("the CT's", "the common grid's")) for each in findings]
    thicknesses = structures.grid.thicknesses_mm
    if stored.rtstruct and thicknesses.max() > 1.1 * thicknesses.min():
        message = (
            f"The contours suggest uneven slices, {thicknesses.min():.1f} to {thicknesses.max():.1f} mm thick. "
            "If slices were skipped instead, the volumes are too large. Give the CT to be sure."
        )
        reworded.append(Finding(Severity.CHECK, "slices-inferred", message))
    return structures, reworded


def _common_grid(stored: Sequence[Stored]) -> Grid:
    masks = [mask for each in stored for mask in each.masks]
    drawn = [[roi.outlines for roi in each.rtstruct.rois if roi.outlines] for each in stored if each.rtstruct]
    drawn = [structures for structures in drawn if structures]
    if masks:
        # Masks may each be cropped to their organ, or differ in resolution.
        grids = [mask.grid for mask in next(each.masks for each in stored if each.masks)]
        grid = min(grids, key=lambda grid: (round(np.prod(grid.spacing_mm), 4), -np.prod(grid.shape)))
    elif not drawn:
        raise RefusedError("None of the structures has a contour. Export them again with their contours.")
    elif (planes := grid_of_planes(drawn)) is None:
        raise RefusedError("No structure lies on neighbouring slices, so their thickness is unknown. Give the CT.")
    else:
        grid = planes
    points = [outline for structures in drawn for outlines in structures for outline in outlines]
    points += [_corners_mm(mask.grid.cropped(mask.box)) for mask in masks if not mask.is_empty]
    low, shape = extension(grid, np.concatenate([np.empty((0, 3)), *points]))
    check_shape(shape.tolist(), "The grid that would hold all the structures")
    return extended(grid, low, shape)


def _corners_mm(grid: Grid) -> np.ndarray:
    """Just inside the outer faces, so that a coarser grid's voxels are held whole."""
    edges = [(-0.49, size - 0.51) for size in grid.shape]
    return grid.to_patient(np.stack(np.meshgrid(*edges), axis=-1).reshape(-1, 3))
