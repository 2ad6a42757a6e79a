"""Laying a patient onto an atlas."""

from collections.abc import Mapping, Sequence

import numpy as np

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.registration import Channels, Pass, registered
from neckline.geometry.resample import axial_grid
from neckline.geometry.warp import Warp, points_mm
from neckline.segment.features import TISSUE_CHANNELS, features
from neckline.segment.posture import Posture

# Posture first, then shape, then edges. Stiffer passes keep soft tissue in better order, and softer ones follow bone.
PASSES = (
    Pass(level=2, nodes_mm=64, stiffness=0.05, steps=8),
    Pass(level=2, nodes_mm=32, stiffness=0.15, steps=6),
    Pass(level=2, nodes_mm=16, stiffness=0.3, steps=5),
    Pass(level=1, nodes_mm=12, stiffness=0.25, steps=5),
    Pass(level=1, nodes_mm=8, stiffness=0.2, steps=4),
    Pass(level=0, nodes_mm=6, stiffness=0.12, steps=4),
)
_POSTURE_MM = np.array([[0, -16, -8], [0, 32, 16]])  # how far a patient may reach beyond the atlas
_CROWN_MM = 100  # the height at which the head is widest
_AIR_MM = np.array([[-16, -16, 0], [16, 16, 0]])


def patient_features(
    patient: Scan,
    scanned: Grid,
    known: Mapping[str, Structure],
    shift_mm: np.ndarray,
    atlas: Grid,
    guides: Sequence[Sequence[str]],
    posture: Posture | None = None,
) -> Channels:
    """Of the part of the patient where the atlas will lie."""
    bounds = atlas.bounds_mm() + _POSTURE_MM + shift_mm
    if posture:
        crown_mm = posture.turn.apply([0, 0, _CROWN_MM]) * (1, 1, 0)
        bounds += [crown_mm.clip(max=0), crown_mm.clip(min=0)]
    bounds = np.clip(bounds, *(patient.grid.bounds_mm() + _AIR_MM))
    halvings = 2 ** max(one.level for one in PASSES)
    return features(patient, scanned, axial_grid(bounds, tuple(atlas.spacing_mm), (halvings,) * 3), known, guides)


def aligned(own: Channels, atlas: Channels, shift_mm: np.ndarray, posture: Posture | None) -> Warp:
    """A warp resists turning, so it starts from the head's posture."""
    start = Warp.shift(own.grid.bounds_mm(), -shift_mm)
    if posture:
        targets = posture.unbent(points_mm(start.nodes).T[..., ::-1])
        start = Warp(start.nodes, np.ascontiguousarray(targets[..., ::-1].T, np.float32))
    return registered(own, atlas, start, PASSES)


def misfit_map(own: Channels, atlas: Channels, warp: Warp) -> np.ndarray:
    """At half resolution, the squared difference in the tissues that remains; NaN where either is unknown."""
    own, atlas = own.at(1), atlas.at(1)
    known, *tissues = (warp.pull(atlas.values[..., at], atlas.grid, own.grid) for at in range(1 + TISSUE_CHANNELS))
    errors = sum((tissue - own.values[..., at]) ** 2 for at, tissue in enumerate(tissues, start=1))
    return np.where(known * own.values[..., 0] > 0.5, errors, np.nan)
