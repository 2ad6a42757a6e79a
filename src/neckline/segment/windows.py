"""Blending the scores of overlapping windows, a slab at a time.

nnU-Net's Gaussian blend and its resampling are linear, and act on each axis apart. So a window is weighted and brought
to the scan's voxels at once, and only the slab that windows still reach is held. Along an axis on which the scan is the
finer, scores stay at the network's spacing until their plane is finished.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from neckline.geometry.splines import weighted

_SIGMAS_ACROSS = 8


@dataclass(frozen=True, eq=False)
class Span:
    """A window along one axis."""

    voxels: slice  # of the image; it reaches beyond one that is smaller than the window
    rows: slice  # of the sums
    weights: np.ndarray  # a (rows, window) matrix, or one weight for each voxel within the image

    @property
    def within(self) -> slice:
        """The part of the window that `weights` apply to."""
        first = max(-self.voxels.start, 0) if self.weights.ndim == 1 else 0
        return slice(first, first + self.weights.shape[-1])


Window = tuple[Span, ...]
Scorer = Callable[[list[Window]], Iterable[tuple[Window, np.ndarray]]]
"""Gives scores, shaped (outputs, *window), for the windows of a slab. All that it gives are summed."""


def window_starts(size: int, window: int, step: float) -> list[int]:
    """Spread evenly. A smaller image lies in the middle of a single window."""
    if size <= window:
        return [-((window - size) // 2)]
    gaps = int(np.ceil((size - window) / (window * step)))
    return [round((size - window) / gaps * number) for number in range(gaps + 1)]


class Axis:
    def __init__(self, back: np.ndarray, window: int, step: float) -> None:
        """`back` is the matrix from the network's voxels to those that are wanted."""
        wanted, size = back.shape
        starts = window_starts(size, window, step if window > 1 else 1)
        bell = np.exp(-0.5 * ((np.arange(window) - window // 2) * _SIGMAS_ACROSS / window) ** 2)
        offsets = np.arange(size) - np.array(starts)[:, None]
        shares = np.where((offsets >= 0) & (offsets < window), bell[offsets.clip(0, window - 1)], 0)
        shares = (shares / shares.sum(axis=0)).astype(np.float32)
        self.size = min(wanted, size)
        self.afterwards = back if wanted >= size and not np.array_equal(back, np.eye(size)) else None
        self.spans = []
        for start, share in zip(starts, shares, strict=True):
            voxels, inside = slice(start, start + window), slice(max(start, 0), min(start + window, size))
            if wanted >= size:
                self.spans.append(Span(voxels, inside, share[inside]))
            elif (reached := np.flatnonzero(back[:, inside].any(axis=1))).size:
                rows = slice(int(reached[0]), int(reached[-1]) + 1)
                margins = inside.start - start, voxels.stop - inside.stop
                self.spans.append(Span(voxels, rows, np.pad(back[rows, inside] * share[inside], [(0, 0), margins])))


def blended_planes(axes: Sequence[Axis], outputs: int, scorer: Scorer) -> Iterator[np.ndarray]:
    """Scores shaped (outputs, rows, columns), for each wanted voxel along the first axis in turn."""
    planes = _summed_planes(axes, outputs, scorer)
    if axes[0].afterwards is not None:
        planes = _between(planes, axes[0].afterwards)
    matrices = {number: axis.afterwards for number, axis in enumerate(axes) if number and axis.afterwards is not None}
    return (weighted(plane, matrices) for plane in planes)


def _summed_planes(axes: Sequence[Axis], outputs: int, scorer: Scorer) -> Iterator[np.ndarray]:
    slabs = axes[0].spans
    depth = max(slab.rows.stop - slab.rows.start for slab in slabs)
    sums = np.zeros((outputs, depth, axes[1].size, axes[2].size), np.float32)
    for slab, following in zip(slabs, [*(slab.rows.start for slab in slabs[1:]), axes[0].size], strict=True):
        for window, scores in scorer(list(product([slab], axes[1].spans, axes[2].spans))):
            _add(sums[:, : slab.rows.stop - slab.rows.start, window[1].rows, window[2].rows], window, scores)
            del scores  # or it would be held while the next network runs
        finished = following - slab.rows.start
        for row in range(finished):
            yield sums[:, row].copy()
        for output in sums:
            output[: depth - finished] = output[finished:]
            output[depth - finished :] = 0


def _add(sums: np.ndarray, window: Window, scores: np.ndarray) -> None:
    matrices = {axis: span.weights for axis, span in enumerate(window) if span.weights.ndim == 2}
    slices, rows, columns = np.ix_(*(np.ones(1, np.float32) if s.weights.ndim == 2 else s.weights for s in window))
    shares = slices * rows * columns
    for total, output in zip(sums, scores, strict=True):  # one at a time fits the processor's cache
        total += weighted(output[tuple(span.within for span in window)], matrices) * shares


def _between(planes: Iterator[np.ndarray], weights: np.ndarray) -> Iterator[np.ndarray]:
    numbered, held = enumerate(planes), dict[int, np.ndarray]()
    for row in weights:
        needed = np.flatnonzero(row).tolist()
        while needed[-1] not in held:
            held.update([next(numbered)])
        held = {number: plane for number, plane in held.items() if number >= needed[0]}
        yield np.sum([held[number] * row[number] for number in needed], axis=0)
