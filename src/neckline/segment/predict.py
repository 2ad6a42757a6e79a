"""One stage's probabilities in a block of the patient."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Grid, Scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.models.bundle import VIEW_AXES, Bundle, Description, View, learned_names
from neckline.models.runtime import Network

SLAB_VOXELS = 5_000_000  # bounds the memory that a network needs
_HALO_SLICES = 16
_SLICES_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Prediction:
    grid: Grid
    probabilities: np.ndarray  # (outputs, z, y, x); zero beyond the scan
    agreement: np.ndarray  # per output, Dice between the scan as it is and mirrored; 1 if not mirrored


def predict(patient: Scan, bounds_mm: np.ndarray, bundle: Bundle, stage: int) -> Prediction:
    description, members = bundle.description, bundle.description.stages[stage].members
    grid = axial_grid(bounds_mm, description.stages[stage].spacing_mm, description.stages[stage].multiple)
    hu = resampled(patient.hu, patient.grid, grid, np.nan, description.blur_mm, description.interpolation)
    beyond = np.isnan(hu)
    hu[beyond] = AIR_HU
    # One voxel past the edge is kept, so that interpolating back to the scan's last slice does not fade.
    seen = ~beyond
    seen[1:] |= ~beyond[:-1]
    seen[:-1] |= ~beyond[1:]
    votes, agreements = [], []
    for view in dict.fromkeys(member.view for member in members):
        networks = [bundle.networks[member.network] for member in members if member.view == view]
        average = _Average(networks, view, grid.shape, description.stages[stage].multiple[0])
        probabilities, agreement = _both_ways(average, hu, seen, description)
        votes.append(probabilities)
        agreements.append(agreement)
    return Prediction(grid, majority(votes), np.median(agreements, axis=0))


def majority(votes: list[np.ndarray]) -> np.ndarray:
    """The median, in place of the first. It is above one half where two of three are, and keeps the soft edge."""
    if len(votes) == 3:
        for first, second, third in zip(*votes, strict=True):
            np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third), out=first)
    return votes[0]


def _both_ways(
    average: "_Average", hu: np.ndarray, seen: np.ndarray, description: Description
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and agreement, from the scan as it is and, if the model asks for it, from its mirror image."""
    names, learned = description.names, learned_names(description.names, description.one_sided)
    probabilities, agreement = average.probabilities(hu), np.ones(len(names))
    probabilities *= seen
    if description.one_sided:  # the rows of right structures are filled below
        probabilities = probabilities[[learned.index(name) if name in learned else 0 for name in names]]
    if description.mirror or description.one_sided:
        mirrored = average.probabilities(hu[..., ::-1])[..., ::-1]
        for output, name in enumerate(names):
            if mirror_name(name) in learned:
                other = mirrored[learned.index(mirror_name(name))] * seen
                if name in learned:
                    agreement[output] = _dice(probabilities[output] > 0.5, other > 0.5)
                probabilities[output] = (probabilities[output] + other) / 2 if name in learned else other
    return probabilities, agreement


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return (2 * np.count_nonzero(first & second) + 1) / (np.count_nonzero(first) + np.count_nonzero(second) + 1)


class _Average:
    """Of the networks of one view, which differ in the fold that they left out."""

    def __init__(self, networks: list[bytes], view: View, shape: tuple[int, int, int], multiple: int) -> None:
        across = VIEW_AXES[view]
        self._runners = [
            _Slabs(onnx, shape, multiple) if across is None else _Slices(onnx, shape, across) for onnx in networks
        ]

    def probabilities(self, hu: np.ndarray) -> np.ndarray:
        total = self._runners[0].probabilities(hu)
        for runner in self._runners[1:]:
            total += runner.probabilities(hu)
        total /= len(self._runners)
        return total


class _Slices:
    """Runs a 2D network over a block's slices."""

    def __init__(self, onnx: bytes, shape: tuple[int, int, int], across: int) -> None:
        self._across, self._batch = across, min(_SLICES_AT_ONCE, shape[across])
        self._network = Network(onnx, shape[:across] + shape[across + 1 :], self._batch)

    def probabilities(self, hu: np.ndarray) -> np.ndarray:
        slices, logits = np.moveaxis(hu, self._across, 0), []
        for done in range(0, len(slices), self._batch):
            start = min(done, len(slices) - self._batch)
            logits.append(self._network(slices[start : start + self._batch])[done - start :])
        whole = np.ascontiguousarray(np.moveaxis(np.concatenate(logits), 0, 1 + self._across))
        return expit(whole, out=whole)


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
            logits.append(self._network(hu[start:stop])[0, :, done - start : trusted - start])
            done = trusted
        whole = logits[0] if len(logits) == 1 else np.concatenate(logits, axis=1)
        return expit(whole, out=whole)
