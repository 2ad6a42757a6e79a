"""A case with its drawn target, and that case opened for training and scoring."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.regrid import moved
from neckline.models.perceptron import Perceptron
from neckline.targets.canvas import TIE_MM
from neckline.targets.case import Case
from neckline.targets.learned.guard import Guard
from neckline.targets.learned.scene import Scene
from neckline.targets.learned.scope import Profile
from neckline.targets.protocol import Dose
from neckline.train.target.recipe import Recipe

THRESHOLDS = np.linspace(0, 1, 201)
MARGINS_MM = np.arange(101) / 2
_EDGE_MM, _FAR_WEIGHT = 8, 0.04


@dataclass(frozen=True, eq=False)
class Example:
    name: str  # a pseudonym or a number
    patient: str
    held_out: bool
    profile: Profile
    target: Structure  # with the GTVs
    dose: Dose
    load: Callable[[], Case]  # from disk, so that memory does not grow with the scans


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: dict[bool, np.ndarray]  # by whether they are mirrored
    inside: np.ndarray


class Opened:
    def __init__(self, example: Example, recipe: Recipe) -> None:
        self.example, self._recipe, self.case = example, recipe, example.load()
        self.scene = Scene(self.case, recipe.features, is_whole=example.profile.has_nodes is None)
        self.guard = Guard(self.case, self.scene.box, example.dose, MARGINS_MM[-1] + 1)

    def sample(self, count: int, random: np.random.Generator) -> Sample:
        """`count` points, or with 0 all."""
        distance_mm = self.scene.vectors(self.example.target).distance_mm
        rows = np.arange(len(distance_mm))
        if 0 < count < len(rows):
            weights = np.exp(-np.abs(distance_mm) / _EDGE_MM) + _FAR_WEIGHT if self._recipe.learning.near_edge else 1
            rows = np.sort(np.argpartition(random.exponential(size=len(rows)) / weights, count)[:count])
        inputs = {mirror: self.scene.inputs(mirror=mirror)[rows] for mirror in self._recipe.grid.mirror}
        return Sample(inputs, (distance_mm[rows] < 0).astype(np.float32))

    def probability(self, network: Perceptron, mirror: bool) -> np.ndarray:
        return self.scene.probability(network, self._recipe.shaping, mirror=mirror)

    def dice_by_threshold(self, probability: np.ndarray) -> np.ndarray:
        """Of the guarded target, on the lattice."""
        return self._on_lattice.curve(np.ceil(probability * (len(THRESHOLDS) - 1)), len(THRESHOLDS))

    def dice_by_margin(self) -> np.ndarray:
        """A row for margins that are cropped as the model's target is, and one for plain margins."""
        guard, target = self.guard, self.example.target
        steps = len(MARGINS_MM) - np.searchsorted(MARGINS_MM, guard.tumour_mm - TIE_MM)
        drawn, size = guard.canvas.mask(target), int(np.count_nonzero(target.mask))
        tallies = (_Tally(drawn, guard.tumour, barred, size) for barred in (guard.barred, guard.canvas.empty()))
        return np.stack([tally.curve(steps, len(MARGINS_MM))[::-1] for tally in tallies])

    def guarded_on_lattice(self, probability: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """The drawn mask and the predicted one."""
        tally = self._on_lattice
        return tally.drawn, tally.tumour | (tally.free & (probability > threshold))

    @cached_property
    def _on_lattice(self) -> "_Tally":
        lattice, target, canvas = self.scene.lattice, self.example.target, self.guard.canvas
        drawn, tumour, barred = (
            moved(each, lattice).mask_in(lattice.whole)
            for each in (target, self.scene.tumour, canvas.structure("", self.guard.barred))
        )
        share_in_box = np.count_nonzero(canvas.mask(target)) / np.count_nonzero(target.mask)
        return _Tally(drawn, tumour, barred, max(int(np.count_nonzero(drawn)), 1) / share_in_box)


class _Tally:
    """Dice of nested masks, all from one count. What is drawn beyond the arrays counts as missed."""

    def __init__(self, drawn: np.ndarray, tumour: np.ndarray, barred: np.ndarray, drawn_size: float) -> None:
        self.drawn, self.tumour, self.free = drawn, tumour, ~tumour & ~barred
        self._is_hit, self._drawn_size = drawn[self.free], drawn_size
        self._tumour_size, self._tumour_hits = np.count_nonzero(tumour), np.count_nonzero(tumour & drawn)

    def curve(self, steps: np.ndarray, count: int) -> np.ndarray:
        """Each voxel lies in as many of the `count` shrinking masks as `steps` says."""
        own = steps[self.free].astype(np.intp)
        sizes, hits = (
            np.bincount(each, minlength=count + 1)[::-1].cumsum()[-2::-1] for each in (own, own[self._is_hit])
        )
        return 2 * (hits + self._tumour_hits) / (sizes + self._tumour_size + self._drawn_size)
