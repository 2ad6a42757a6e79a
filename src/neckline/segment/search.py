"""Finding a small bright structure near where the atlas puts it. A lens moves with the gaze."""

import numpy as np

from neckline.geometry import Scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.models.atlas import Rule, Shape
from neckline.segment.placing import PlacedAtlas

_WINDOW_HU = (0, 110)
_SHELL_MM = 2.5
_HU_AT_LIMIT = 12  # how much brighter a place at the end of the search must be to win
_SHARPNESS_HU = 1.5


def brightest_shift_mm(name: str, shape: Shape, rule: Rule, placed: PlacedAtlas, scan: Scan) -> np.ndarray:
    """How to move the shape, in the atlas, so that it is brightest against a shell around it."""
    warp, steps = placed.warp_for(name), round(rule.search_mm)
    centre = shape.grid.bounds_mm().mean(axis=0)
    half = np.ptp(shape.grid.bounds_mm(), axis=0) / 2
    grid = axial_grid(warp.source_mm(centre) + np.array([-half, half]), (1, 1, 1))
    wider = axial_grid(grid.bounds_mm() + np.array([[-steps], [steps]]), (1, 1, 1))
    hu = resampled(scan.hu, scan.grid, wider, _WINDOW_HU[0]).clip(*_WINDOW_HU)
    depth = placed.depth_mm(name, shape, grid)
    inside = np.clip(depth + 0.5, 0, 1)
    shell = np.clip(depth + _SHELL_MM, 0, 1) - inside
    kernel = inside / (inside.sum() + 1e-6) - shell / (shell.sum() + 1e-6)
    scores = np.einsum("zyxkji,kji->zyx", np.lib.stride_tricks.sliding_window_view(hu, kernel.shape), kernel)
    moves = np.moveaxis(np.indices(scores.shape) - steps, 0, -1)[..., ::-1]
    scores -= _HU_AT_LIMIT * ((moves / steps) ** 2).sum(axis=-1)
    move = np.average(moves, axis=(0, 1, 2), weights=np.exp((scores - scores.max()) / _SHARPNESS_HU))
    return warp.target_mm(grid.bounds_mm().mean(axis=0) + move) - centre
