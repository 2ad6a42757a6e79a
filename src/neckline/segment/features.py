"""What a scan and an atlas are compared by."""

from collections.abc import Mapping, Sequence

import numpy as np

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import box_shape, grown
from neckline.geometry.morphology import dilated_in_plane
from neckline.geometry.registration import CHANNELS, Channels
from neckline.geometry.resample import resampled
from neckline.geometry.scan import AIR_HU

# From, to and weight. Fat counts as air in the second, so muscles are matched however much fat covers them.
_RAMPS_HU = ((-850, -200, 0.6), (-110, 50, 1.0), (100, 600, 1.0))
_AROUND_MM = 16
TISSUE_CHANNELS = len(_RAMPS_HU)
GUIDE_CHANNELS = CHANNELS - 1 - TISSUE_CHANNELS


def tissues(hu: np.ndarray) -> list[np.ndarray]:
    return [np.clip((hu - low) * np.float32(weight / (high - low)), 0, weight) for low, high, weight in _RAMPS_HU]


def features(
    patient: Scan, scanned: Grid, grid: Grid, known: Mapping[str, Structure], guides: Sequence[Sequence[str]]
) -> Channels:
    """Flesh, lean tissue and bone, and a channel for each group of `guides`. Beyond `scanned` nothing counts."""
    hu = resampled(patient.hu, patient.grid, grid, AIR_HU, tuple(grid.spacing_mm * 0.75))
    near = dilated_in_plane(hu > -700, round(_AROUND_MM / grid.spacing_mm[1]))
    planes = [near * _covered(scanned, grid), *tissues(hu), *np.zeros((GUIDE_CHANNELS, *grid.shape), np.float32)]
    for channel, group in zip(planes[-GUIDE_CHANNELS:], guides, strict=False):
        for structure in (known[name] for name in group if name in known):
            own = grown(structure.box, (2, 4, 4), structure.grid.shape)
            source = structure.grid.cropped(own)
            if all(box_shape(box := grid.box_around(source.bounds_mm()))):
                channel[box] += resampled(structure.mask_in(own), source, grid.cropped(box), 0, tuple(grid.spacing_mm))
    return Channels(np.stack(planes, axis=-1), grid)


def _covered(scanned: Grid, grid: Grid) -> np.ndarray:
    down, across = scanned.row_step_mm * scanned.rows / 2, scanned.column_step_mm * scanned.columns / 2
    origins = scanned.slice_origins_mm + (down + across - scanned.row_step_mm - scanned.column_step_mm) / 2
    quarters = Grid(origins, down, across, 2, 2)
    return resampled(np.ones(quarters.shape), quarters, grid, 0)
