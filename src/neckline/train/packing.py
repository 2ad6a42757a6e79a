"""From scans and their structures to a training pack."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from neckline.anatomy.body import patient_only, rough_body
from neckline.anatomy.catalogue import can_mirror, mirror_name
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.geometry.upright import Upright
from neckline.models.bundle import Output, Triple
from neckline.outcome.errors import RefusedError
from neckline.segment.landmarks import landmark_mm
from neckline.train.labels import known_slices
from neckline.train.pack import Pack, PackedCase, hu_codes
from neckline.train.recipe import Recipe


@dataclass(frozen=True, eq=False)
class ReducedCase:
    """A case at training resolution, small enough to hold while the others are read."""

    codes: np.ndarray
    spacing_mm: np.ndarray
    structures: dict[str, Structure]
    partial: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()
    fold: int = -1


def reduced(scan: Scan, structures: list[Structure], recipe: Recipe, partial: Collection[str] = ()) -> ReducedCase:
    """Cut to the patient, upright, and no finer than the last stage needs. An empty structure is an absent organ."""
    body = rough_body(scan)
    if body.is_empty:
        raise RefusedError("The scan shows no patient.")
    patient = patient_only(scan, body)
    own, needed = Upright.of(scan.grid).spacing_mm(scan.grid), np.array(recipe.stages[-1].spacing_mm)
    spacing = np.where(own > 0.75 * needed, own, needed)  # resampling blurs, so it must save enough to be worth it
    if recipe.interpolation != "linear":
        spacing = needed  # patches are cut linearly, so any other kernel has to do all of its work here
    grid = axial_grid(patient.grid.bounds_mm(), tuple(spacing))
    moved = {}
    for structure in structures:
        if not structure.is_empty:
            box = grid.box_around(structure.bounds_mm())
            if all(part.stop > part.start for part in box):
                mask = resampled(structure.mask_in(scan.grid.whole), scan.grid, grid.cropped(box), 0, tuple(spacing))
                moved[structure.name] = Structure.from_mask(
                    structure.name, grid, mask >= 0.5, box, origin=structure.origin
                )
    codes = hu_codes(resampled(patient.hu, patient.grid, grid, AIR_HU, tuple(spacing), recipe.interpolation))
    drawn = {name: found for name, found in moved.items() if not found.is_empty}
    absent = frozenset(structure.name for structure in structures if structure.is_empty)
    return ReducedCase(codes, spacing, drawn, frozenset(partial), absent)


def packed(cases: list[ReducedCase], names: list[str], recipe: Recipe) -> Pack:
    """Every name must be drawn in at least one case. Cases with none of them are left out."""
    cases = [case for case in cases if case.structures.keys() & set(names)]
    landmarks = np.full((len(cases), len(names), 3), np.nan)
    corners = np.empty((len(cases), 2, 3))
    for row, case in enumerate(cases):
        drawn = {column: case.structures[name] for column, name in enumerate(names) if name in case.structures}
        landmarks[row, list(drawn)] = [landmark_mm(structure) for structure in drawn.values()]
        bounds = np.concatenate([structure.bounds_mm() for structure in drawn.values()])
        corners[row] = bounds.min(axis=0), bounds.max(axis=0)
    shifts = _aligning_shifts(landmarks)
    landmarks, corners = landmarks - shifts, corners - shifts
    if can_mirror(names):
        landmarks, corners = _with_mirror_images(landmarks, corners, names)
    outputs = tuple(_output(name, cases, landmarks[:, column]) for column, name in enumerate(names))
    reach = _triple(corners.min(axis=(0, 1))), _triple(corners.max(axis=(0, 1)))
    return Pack(recipe, outputs, reach, tuple(_packed_case(case, names) for case in cases))


def _aligning_shifts(landmarks: np.ndarray) -> np.ndarray:
    """Least-squares translation of each case onto the common layout, by turns, with landmarks missing."""
    shifts = np.nanmean(landmarks, axis=1, keepdims=True)
    for _ in range(30):
        shifts = np.nanmean(landmarks - np.nanmean(landmarks - shifts, axis=0), axis=1, keepdims=True)
    return shifts


def _with_mirror_images(landmarks: np.ndarray, corners: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric layout, so that a mirrored patient is searched in exactly the mirrored region."""
    midline, flip = np.array([np.nanmean(landmarks[..., 0], axis=0).mean(), 0, 0]), np.array([-1, 1, 1])
    landmarks, corners = landmarks - midline, corners - midline
    swapped = landmarks[:, [names.index(mirror_name(name)) for name in names]]
    return np.concatenate([landmarks, swapped * flip]), np.concatenate([corners, corners * flip])


def _triple(values: np.ndarray) -> Triple:
    x, y, z = (values.round(1) + 0).tolist()
    return x, y, z


def _output(name: str, cases: list[ReducedCase], landmarks: np.ndarray) -> Output:
    drawn = [case.structures[name] for case in cases if name in case.structures]
    return Output(
        name,
        volume_cc=round(float(np.median([structure.volume_cc for structure in drawn])), 2),
        landmark_mm=_triple(np.nanmean(landmarks, axis=0)),
        spread_mm=_triple(np.nanstd(landmarks, axis=0)),
        cases=len(drawn),
        origin="estimated" if any(structure.origin is Origin.ESTIMATED for structure in drawn) else "predicted",
    )


def _packed_case(case: ReducedCase, names: list[str]) -> PackedCase:
    masks = np.zeros((len(names), *case.codes.shape), dtype=bool)
    for mask, name in zip(masks, names, strict=True):
        if name in case.structures:
            mask[case.structures[name].box] = case.structures[name].mask
    known = known_slices(names, masks.max(axis=(2, 3)), case.partial, case.absent)
    return PackedCase(case.codes, np.packbits(masks, axis=0, bitorder="little"), known, case.spacing_mm, case.fold)
