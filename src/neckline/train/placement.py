"""Where a training patch lies: which case, around which point, turned and stretched how."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial.transform import Rotation

from neckline.anatomy.catalogue import side
from neckline.geometry.boxes import bounding_box
from neckline.models.bundle import VIEW_AXES, View
from neckline.train.pack import Pack, PackedCase
from neckline.train.recipe import StageRecipe

_TURN_DEGREES = (7, 5, 9)  # standard deviations about z, y and x; heads are most often tilted back or forward
_POINTS = 256
_OTHER_SIDE_SHARE = 0.2  # a one-sided network must also learn to leave the other side's organ alone


@dataclass(frozen=True, eq=False)
class Placement:
    case: int
    centre_mm: np.ndarray  # (z, y, x) from the case's first voxel
    matrix: np.ndarray  # takes offsets in the patch to offsets in the case
    mirrored: bool
    decoy: bool


@dataclass(frozen=True, eq=False)
class Survey:
    """Where things lie in a case, in voxels."""

    body: np.ndarray  # some points
    organs: list[np.ndarray]  # some points of each
    boxes: np.ndarray  # (structures, 2, 3): the first voxel, and one past the last; zeros if not drawn


_surveys: WeakKeyDictionary[PackedCase, Survey] = WeakKeyDictionary()


def survey(case: PackedCase) -> Survey:
    """Made once, since every stage, view and fold needs it."""
    if case not in _surveys:
        organs, boxes = [], np.zeros((len(case.known), 2, 3), dtype=int)
        for organ, corners in enumerate(boxes):
            organs.append(_some(mask := case.mask(organ)))
            if len(organs[-1]):
                corners[:] = np.transpose([(part.start, part.stop) for part in bounding_box(mask)])
        _surveys[case] = Survey(_some(case.codes > 0), organs, boxes)
    return _surveys[case]


def _some(mask: np.ndarray) -> np.ndarray:
    voxels = np.flatnonzero(mask)
    return np.column_stack(np.unravel_index(voxels[:: len(voxels) // _POINTS + 1], mask.shape))


class Placer:
    def __init__(self, pack: Pack, recipe: StageRecipe, *, mirror: bool, view: View = "3d") -> None:
        self._pack, self._recipe, self._across = pack, recipe, VIEW_AXES[view]
        self._mirror = mirror and (recipe.augment == "full" or pack.recipe.one_sided)
        self._patch_mm = np.multiply(recipe.patch_of(view), recipe.spacing_mm)
        self._surveys = [survey(case) for case in pack.cases]
        self._cases_with = [
            [number for number, found in enumerate(self._surveys) if len(found.organs[organ])]
            for organ in range(len(pack.outputs))
        ]
        self._organs = [organ for organ, cases in enumerate(self._cases_with) if cases]  # a fold may lack one

    def place(self, random: np.random.Generator) -> Placement:
        recipe, choice = self._recipe, random.random()
        number, organ, point_mm = self._point(choice < recipe.organ_share, random)
        case = self._pack.cases[number]
        size_mm = (np.array(case.codes.shape) - 1) * case.spacing_mm
        inset_mm = np.minimum(self._patch_mm * 0.4, size_mm / 2)  # air beyond the scan teaches little
        centre = np.clip(point_mm, inset_mm, size_mm - inset_mm) + random.uniform(-0.2, 0.2, 3) * self._patch_mm
        decoy = choice > 1 - recipe.decoy_share
        if recipe.augment == "none" and not decoy:  # on the voxels themselves, which interpolation would blur
            half_mm = (self._patch_mm - recipe.spacing_mm) / 2
            centre, matrix = np.round((centre - half_mm) / recipe.spacing_mm) * recipe.spacing_mm + half_mm, np.eye(3)
        else:
            matrix = self._matrix(decoy, random)
        mirrored = self._mirror and random.random() < self._mirrored_share(organ)
        return Placement(number, centre, matrix * [1, 1, -1 if mirrored else 1], mirrored, decoy)

    def _point(self, on_organ: bool, random: np.random.Generator) -> tuple[int, int | None, np.ndarray]:
        """A case, the organ that is aimed at, and a point in mm."""
        cases = self._pack.cases
        if not on_organ and self._recipe.sampling == "whole":
            number = int(random.integers(len(cases)))
            return number, None, random.choice(self._surveys[number].body) * cases[number].spacing_mm
        # The organ is picked before the case, so one that is rarely drawn is seen as often as the others.
        organ = self._organs[random.integers(len(self._organs))]
        number = self._cases_with[organ][random.integers(len(self._cases_with[organ]))]
        found, spacing_mm = self._surveys[number], cases[number].spacing_mm
        if on_organ:
            return number, organ, random.choice(found.organs[organ]) * spacing_mm
        low_mm, high_mm = (found.boxes[organ] - 0.5) * spacing_mm
        return number, organ, random.uniform(low_mm - self._recipe.region_mm, high_mm + self._recipe.region_mm)

    def _mirrored_share(self, organ: int | None) -> float:
        if organ is None or not self._pack.recipe.one_sided:
            return 0.5
        other = _OTHER_SIDE_SHARE if self._recipe.sampling == "whole" else 0
        return 0.5 - side(self._pack.outputs[organ].name) * (0.5 - other)

    def _matrix(self, decoy: bool, random: np.random.Generator) -> np.ndarray:
        degrees = random.normal(0, _TURN_DEGREES) * random.choice([0.4, 1, 1, 1.7])
        if self._across is not None:  # a slice turns in its own plane, so that only a thin block need be read
            degrees *= np.arange(3) == self._across
        turn = Rotation.from_rotvec(degrees, degrees=True)
        scales = np.exp(random.uniform(-0.15, 0.15) + random.uniform(-0.07, 0.07, 3))
        if decoy:
            turn = turn * Rotation.from_euler(random.choice(["y", "z"]), random.uniform(90, 270), degrees=True)
            scales *= random.uniform(0.5, 1)
        return turn.as_matrix() * scales
