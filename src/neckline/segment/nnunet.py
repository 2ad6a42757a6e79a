"""nnU-Net's prediction: its networks, folds and mirror images averaged over sliding windows."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod

import numpy as np
from scipy.special import expit, logit, softmax

from neckline.geometry.boxes import bounding_box
from neckline.models.imported import Configuration, ImportedDescription, ImportedModel
from neckline.models.runtime import Network, Precision
from neckline.outcome.progress import Progress
from neckline.segment.network_grid import NetworkGrid
from neckline.segment.open_air import OpenAir
from neckline.segment.windows import Axis, Window, blended_planes

# Of weights; nnU-Net's usual networks have 120 MB or more. A smaller one is quick anyway, and often undecided enough
# for rounding to move its contours, so it runs in float32 and on air too.
SMALL_BYTES = 100_000_000
_CERTAIN_LOGIT = 20


def nnunet_labels(
    hu: np.ndarray,
    spacing_mm: np.ndarray,
    wanted: Sequence[np.ndarray],
    model: ImportedModel,
    precision: Precision,
    progress: Progress,
) -> np.ndarray:
    """For an array in the model's orientation, at the rising indices `wanted` along each axis."""
    description = model.description
    order = list(description.configurations[0].transpose)
    result = np.zeros([len(indices) for indices in wanted], np.min_scalar_type(max(description.labels)))
    hu, spacing_mm, wanted = hu.transpose(order), spacing_mm[order], [wanted[axis] for axis in order]
    box = bounding_box(hu != 0)  # nnU-Net cuts off a border of zeros
    kept = [slice(*np.searchsorted(at, (part.start, part.stop))) for at, part in zip(wanted, box, strict=True)]
    labels = result.transpose(order)[tuple(kept)]
    if not labels.size:
        return result
    hu, wanted = hu[box], [at[inside] - part.start for at, inside, part in zip(wanted, kept, box, strict=True)]
    along_body = [description.handling.orientation[axis] in "SI" for axis in order].index(True)
    air, work = OpenAir(hu, spacing_mm, along_body), _Work(progress)
    members = [
        _Member(hu, NetworkGrid(hu.shape, spacing_mm, part), air, model, part, precision, work).planes(wanted)
        for part in description.configurations
    ]
    for plane, *scores in zip(labels, *members, strict=True):
        plane[:] = _decided(_averaged(scores, description), description.regions)
    return result


def _averaged(planes: list[np.ndarray], description: ImportedDescription) -> np.ndarray:
    """Of one plane from each configuration: logits for regions, else scores whose highest wins."""
    if len(planes) == 1:
        return planes[0]
    if description.regions:
        return logit(expit(planes).mean(axis=0))
    pairs = zip(planes, description.configurations, strict=True)
    return np.mean([plane if part.version == 1 else softmax(plane, axis=0) for plane, part in pairs], axis=0)


def _decided(scores: np.ndarray, regions: tuple[int, ...]) -> np.ndarray:
    """A later region covers an earlier one."""
    return np.select(list(scores[::-1] > 0), regions[::-1]) if regions else scores.argmax(axis=0)


class _Work:
    """Progress, in voxels of windows."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._done, self.total = progress, 0, 0

    def did(self, voxels: int) -> None:
        self._done += voxels
        self._progress("Running the networks", self._done / self.total)


class _Member:
    """One configuration on one scan."""

    def __init__(
        self,
        hu: np.ndarray,
        grid: NetworkGrid,
        air: OpenAir,
        model: ImportedModel,
        configuration: Configuration,
        precision: Precision,
        work: _Work,
    ) -> None:
        self._image, self._grid, self._air, self._work = grid.image(hu), grid, air, work
        self._description, self._shape = model.description, (1, *configuration.window)[-3:]
        self._networks, self._leaves_air_empty = [], dict[Network, bool]()
        for onnx in map(model.network, configuration.folds):
            is_small = len(onnx) < SMALL_BYTES
            self._networks.append(Network(onnx, configuration.window, precision="float32" if is_small else precision))
            self._leaves_air_empty |= {self._networks[-1]: False} if is_small else {}
        # The working memory of one 3D network is most of what the process needs.
        self._take_turns = len(configuration.window) == 3 and len(configuration.folds) > 1
        spanned = range(3 - len(configuration.window), 3)
        mirrored = [axis for axis in spanned if configuration.transpose[axis] in model.description.handling.mirror_axes]
        self._flips = [axes for count in range(4) for axes in combinations(mirrored, count)]
        self._background = np.zeros((model.description.outputs, 1, 1, 1), np.float32)
        if model.description.regions:
            self._background[:] = -_CERTAIN_LOGIT
        else:
            self._background[0] = 1 if configuration.version == 1 else _CERTAIN_LOGIT

    def planes(self, wanted: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        axes = [
            Axis(back[indices], size, self._description.handling.step)
            for back, indices, size in zip(self._grid.weights_back(), wanted, self._shape, strict=True)
        ]
        self._work.total += prod([len(self._networks), *self._shape, *(len(axis.spans) for axis in axes)])
        passes = len(self._networks) * len(self._flips)
        return (plane / passes for plane in blended_planes(axes, self._description.outputs, self._scores))

    def _scores(self, windows: list[Window]) -> Iterator[tuple[Window, np.ndarray]]:
        in_air = [self._air.holds(tuple(span.voxels for span in window), self._image.shape) for window in windows]
        for network in self._networks:
            for window, is_air in zip(windows, in_air, strict=True):
                yield from ((window, scores) for scores in self._passes(network, self._cut(window), is_air))
                self._work.did(prod(self._shape))
            if self._take_turns:
                network.rest()

    def _passes(self, network: Network, values: np.ndarray, is_air: bool) -> Iterator[np.ndarray]:
        """Air is skipped once the first window of it has shown that the network draws nothing there."""
        shape = (self._description.outputs, *self._shape)
        if is_air and self._leaves_air_empty.get(network):
            yield np.broadcast_to(self._background * len(self._flips), shape)
            return
        for axes in self._flips:
            scores = network.borrowed(np.flip(values, axes)).reshape(shape)
            if is_air and network not in self._leaves_air_empty:
                self._leaves_air_empty[network] = not any(
                    _decided(plane, self._description.regions).any() for plane in scores.swapaxes(0, 1)
                )
            yield np.flip(scores, tuple(axis + 1 for axis in axes))

    def _cut(self, window: Window) -> np.ndarray:
        """Padded with zeros, which after normalising are the mean."""
        values = self._image[tuple(slice(max(span.voxels.start, 0), span.voxels.stop) for span in window)]
        lacking = np.subtract(self._shape, values.shape)
        return np.pad(values, [(n // 2, n - n // 2) for n in lacking]) if lacking.any() else values
