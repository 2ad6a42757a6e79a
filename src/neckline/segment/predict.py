"""One stage's probabilities in a block of the patient."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Grid, Scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.models.bundle import Bundle
from neckline.models.runtime import Network

SLAB_VOXELS = 5_000_000  # bounds the memory that a network needs
_HALO_SLICES = 16


@dataclass(frozen=True, eq=False)
class Prediction:
    grid: Grid
    probabilities: np.ndarray  # (outputs, z, y, x); zero beyond the scan
    agreement: np.ndarray  # per output, Dice between the scan as it is and mirrored; 1 if not mirrored


def predict(patient: Scan, bounds_mm: np.ndarray, bundle: Bundle, stage: int) -> Prediction:
    description = bundle.description
    grid = axial_grid(bounds_mm, description.stages[stage].spacing_mm, description.stages[stage].multiple)
    hu = resampled(patient.hu, patient.grid, grid, np.nan, description.blur_mm)
    beyond = np.isnan(hu)
    hu[beyond] = AIR_HU
    slabs = _Slabs(bundle.networks[stage], grid.shape, description.stages[stage].multiple[0])
    probabilities, agreement = slabs.probabilities(hu), np.ones(len(description.outputs))
    # One voxel past the edge is kept, so that interpolating back to the scan's last slice does not fade.
    seen = ~beyond
    seen[1:] |= ~beyond[:-1]
    seen[:-1] |= ~beyond[1:]
    probabilities *= seen
    if description.mirror:
        mirrored = slabs.probabilities(hu[..., ::-1])[..., ::-1]
        for output, name in enumerate(description.names):
            other = mirrored[description.names.index(mirror_name(name))] * seen
            agreement[output] = _dice(probabilities[output] > 0.5, other > 0.5)
            probabilities[output] = (probabilities[output] + other) / 2
    return Prediction(grid, probabilities, agreement)


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return (2 * np.count_nonzero(first & second) + 1) / (np.count_nonzero(first) + np.count_nonzero(second) + 1)


class _Slabs:
    """Runs a network over a block in one pass, or in overlapping slabs where the block is very large."""

    def __init__(self, onnx: bytes, shape: tuple[int, int, int], multiple: int) -> None:
        affordable = max(SLAB_VOXELS // (shape[1] * shape[2]), 4 * _HALO_SLICES)
        self._depth = min(-(-affordable // multiple) * multiple, shape[0])
        self._network = Network(onnx, (self._depth, *shape[1:]))

    def probabilities(self, hu: np.ndarray) -> np.ndarray:
        logits, done = [], 0
        while done < len(hu):
            start = min(max(done - _HALO_SLICES, 0), len(hu) - self._depth)
            stop = start + self._depth
            trusted = stop if stop == len(hu) else stop - _HALO_SLICES
            logits.append(self._network(hu[start:stop])[:, done - start : trusted - start])
            done = trusted
        whole = logits[0] if len(logits) == 1 else np.concatenate(logits, axis=1)
        return expit(whole, out=whole)
