"""How well a test structure agrees with a reference. docs/metrics.md defines each field."""

from dataclasses import dataclass, fields
from enum import StrEnum
from math import nan
from typing import Any

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.slabs import Slabs
from neckline.geometry.surfaces import border_voxels, smooth_surface
from neckline.metrics.distances import SLACK_MM, distance_metrics, size_beyond, surface_dice
from neckline.metrics.pairs import Pair, paired
from neckline.metrics.settings import MetricSettings


class Status(StrEnum):
    COMPARED = "compared"
    NO_SHARED_SLICE = "no shared slice"  # a setting needs one, so the whole structures are measured in 3D instead
    EMPTY_TEST = "empty in test"
    EMPTY_REFERENCE = "empty in reference"
    EMPTY_BOTH = "empty in both"
    # The rest is for callers: `agreement` is always given two structures.
    MISSING_TEST = "missing in test"
    MISSING_REFERENCE = "missing in reference"
    OUTSIDE_SCAN = "outside the scan"
    LEFT_OUT = "left out"
    AMBIGUOUS = "ambiguous name"


@dataclass(frozen=True)
class Agreement:
    """One field per column of `metrics.csv`. What has no value is NaN."""

    status: Status
    dice: float = nan
    jaccard: float = nan
    hd_mm: float = nan
    hd95_mm: float = nan
    hd95_pooled_mm: float = nan
    mean_distance_mm: float = nan
    median_distance_mm: float = nan
    signed_distance_mm: float = nan
    surface_dice: float = nan
    added_path_mm: float = nan
    containment: float = nan
    coverage: float = nan
    fnd: float = nan
    fpd: float = nan
    volume_reference_cc: float = nan
    volume_test_cc: float = nan
    volume_difference_cc: float = nan
    relative_volume_difference: float = nan
    superior_offset_mm: float = nan
    inferior_offset_mm: float = nan
    hd95_to_test_mm: float = nan
    hd95_to_reference_mm: float = nan
    mean_to_test_mm: float = nan
    mean_to_reference_mm: float = nan
    signed_reverse_mm: float = nan
    reference_path_mm: float = nan
    slices_reference_only: float = nan
    slices_test_only: float = nan
    tolerance_mm: float = nan
    basis: str = ""  # "outlines", "voxels" or "lattice"


COLUMNS = tuple(field.name for field in fields(Agreement))


def agreement(
    reference: Structure, test: Structure, settings: MetricSettings | None = None, name: str | None = None
) -> Agreement:
    """Both lie on one grid. `name` is the TG-263 name, which chooses the tolerance; by default the reference's own."""
    settings = settings or MetricSettings()
    whole = pair = paired(reference, test)
    shared = (whole.areas_mm2[0] > 0) & (whole.areas_mm2[1] > 0)
    if settings.shared_slices and shared.any():
        pair = pair.only(shared)
    if settings.lattice:
        pair = pair.on_lattice()
    volumes_cc = pair.areas_mm2 @ pair.grid.thicknesses_mm / 1000
    values = {"volume_reference_cc": volumes_cc[0], "volume_test_cc": volumes_cc[1]}
    if volumes_cc[0]:
        tolerance_mm = settings.tolerances.of(name or reference.name)
        per_slice = settings.per_slice and bool(shared.any())
        values |= _overlap(*volumes_cc) | _ends(whole) | _surfaces(pair, tolerance_mm, per_slice, settings.lattice)
    lacks_slice = (settings.shared_slices or settings.per_slice) and not shared.any()
    # Rounded, so that equal things are equal: a copy has a Dice of exactly 1, and ties in a study are ties.
    numbers: dict[str, Any] = {column: round(float(value), 9) + 0.0 for column, value in values.items()}
    return Agreement(_status(volumes_cc, lacks_slice), basis="lattice" if settings.lattice else pair.basis, **numbers)


def volume_cc(structure: Structure) -> float:
    """As `agreement` measures a whole structure: by its outlines if it has them."""
    slabs = Slabs.of(structure)
    return float(slabs.areas_mm2 @ slabs.grid.thicknesses_mm / 1000) if slabs else structure.volume_cc


def _status(volumes_cc: np.ndarray, lacks_slice: bool) -> Status:
    if not volumes_cc[0]:
        return Status.EMPTY_REFERENCE if volumes_cc[1] else Status.EMPTY_BOTH
    if not volumes_cc[1]:
        return Status.EMPTY_TEST
    return Status.NO_SHARED_SLICE if lacks_slice else Status.COMPARED


def _overlap(reference: float, test: float, both: float) -> dict[str, float]:
    both = min(both, reference, test)  # rounding must not lift a share above 1
    return {
        "dice": 2 * both / (reference + test),
        "jaccard": both / (reference + test - both),
        "containment": both / test if test else nan,
        "coverage": both / reference,
        "fnd": 2 * (reference - both) / (reference + test),
        "fpd": 2 * (test - both) / (reference + test),
        "volume_difference_cc": test - reference,
        "relative_volume_difference": (test - reference) / reference,
    }


def _ends(pair: Pair) -> dict[str, float]:
    in_reference, in_test = pair.areas_mm2[:2] > 0
    values = {
        "slices_reference_only": (in_reference & ~in_test).sum(),
        "slices_test_only": (in_test & ~in_reference).sum(),
    }
    if in_test.any():
        values["inferior_offset_mm"], values["superior_offset_mm"] = _extent_mm(pair, 1) - _extent_mm(pair, 0)
    return values


def _extent_mm(pair: Pair, side: int) -> np.ndarray:
    """The lowest and highest z, where a slice reaches halfway to each neighbour."""
    heights, slices = pair.heights_mm(side)
    grid = pair.grid
    faces = grid.to_patient(np.outer(np.arange(grid.shape[0] + 1) - 0.5, [1, 0, 0])) @ grid.normal
    reaches = (np.stack([faces[:-1], faces[1:]]) - grid.positions_mm) * grid.normal[2]
    ends = heights + reaches[:, slices]
    return np.array([ends.min(), ends.max()])


def _surfaces(pair: Pair, tolerance_mm: float, per_slice: bool, on_lattice: bool) -> dict[str, float]:
    edges: tuple[Any, Any] = pair.edges(fine=per_slice)
    path = edges[0].distances_to(edges[1], np.inf if per_slice else tolerance_mm + 2 * SLACK_MM)
    if per_slice:
        thicknesses = pair.grid.thicknesses_mm
        there, back = path.weighted(thicknesses), edges[1].distances_to(edges[0]).weighted(thicknesses)
    else:
        voxels, surface = pair.voxels(), border_voxels if on_lattice else smooth_surface
        reference, test = surface(voxels.reference, voxels.grid), surface(voxels.test, voxels.grid)
        there, back = reference.distances_to(test), test.distances_to(reference)
    return distance_metrics(there, back) | {
        "surface_dice": surface_dice(there, back, tolerance_mm),
        "added_path_mm": size_beyond(path, tolerance_mm),
        "reference_path_mm": path.sizes.sum(),
        "tolerance_mm": tolerance_mm,
    }
