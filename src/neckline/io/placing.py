"""Putting structures from a file onto a CT's grid, and saying what that took."""

from collections.abc import Iterable, Sequence

from neckline.geometry import Grid, Structure
from neckline.geometry.regrid import have_same_voxels, is_cut_off, moved
from neckline.outcome.findings import Finding, Severity

Placed = tuple[list[Structure], list[Finding]]

OUTSIDE_SCAN = "outside-scan"


def masks_on(grid: Grid, structures: Iterable[Structure]) -> Placed:
    placed, findings, resampled = [], [], []
    for structure in structures:
        placed.append(moved(structure, grid))
        if structure.is_empty or have_same_voxels(structure.grid, grid):
            continue
        findings += loss_findings(placed[-1], cut_off=is_cut_off(structure, grid))
        if not _is_part_of(structure.grid, grid):
            resampled.append(structure.name)
    if resampled:
        message = f"Stored on another grid than the CT's, and resampled onto it: {listed(resampled)}."
        findings.append(Finding(Severity.CHECK, "resampled", message))
    return placed, findings


def loss_findings(structure: Structure, *, cut_off: bool) -> list[Finding]:
    """For a structure that was not empty in its file."""
    name = structure.name
    if cut_off and structure.is_empty:
        return [Finding(Severity.PROBLEM, OUTSIDE_SCAN, f"{name} lies outside the scan, so its mask is empty.", name)]
    if cut_off:
        return [
            Finding(Severity.CHECK, "partly-outside-scan", f"{name} reaches beyond the scan; its mask does not.", name)
        ]
    if structure.is_empty:
        return [Finding(Severity.CHECK, "too-small", f"{name} covers no voxel centre, so its mask is empty.", name)]
    return []


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _is_part_of(source: Grid, grid: Grid) -> bool:
    """Whether the source's voxels are voxels of the grid or its continuation, as those of a cropped mask are."""
    along = [[number, 0, 0] for number in range(source.shape[0])]
    corners = [[0, 1, 0], [0, 0, 1], [0, source.rows - 1, source.columns - 1]]
    indices = grid.to_index(source.to_patient(along + corners))
    steps = abs(indices[[min(1, len(along) - 1), -3, -2]] - indices[0]).sum(axis=1)
    return bool(abs(indices - indices.round()).max() < 0.05 and steps.max() < 1.1)
