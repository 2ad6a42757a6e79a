"""What a rater is shown: voxels on an upright grid, and nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.regrid import evenly_spaced, is_nearly_regular, moved, upright_scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.geometry.upright import Upright

_SQUARE_COSINE = np.cos(np.radians(1))


@dataclass(frozen=True, eq=False)
class BlindContour:
    """A mask, since outlines would show each source's own density and precision of points. No patient coordinates.

    Axes run towards superior, posterior and left.
    """

    structure: str
    scan_shape: tuple[int, int, int]
    spacing_mm: list[float]
    start: list[int]  # of the mask within the scan
    mask: np.ndarray


def shown_scan(scan: Scan) -> Scan:
    """The CT's own voxels where three square planes can show them; resampled if it is tilted or unevenly spaced."""
    grid = scan.grid
    if not is_nearly_regular(grid):
        grid = evenly_spaced(grid)
    if not _is_square(grid):
        grid = axial_grid(grid.bounds_mm(), tuple(Upright.of(grid).spacing_mm(grid)))
    if grid is not scan.grid:
        scan = Scan(np.rint(resampled(scan.hu, scan.grid, grid, AIR_HU)).astype(np.int16), grid)
    turned = upright_scan(scan)
    return replace(turned, hu=np.ascontiguousarray(turned.hu, dtype="<i2"))


def _is_square(grid: Grid) -> bool:
    steps = grid.affine[:3, :3]
    return bool((np.abs(steps).max(axis=0) >= _SQUARE_COSINE * np.linalg.norm(steps, axis=0)).all())


def blind_contour(structure: Structure, grid: Grid) -> BlindContour:
    placed = moved(structure, grid)
    spacing = grid.spacing_mm.round(3).tolist()
    return BlindContour(structure.name, grid.shape, spacing, [part.start for part in placed.box], placed.mask)
