"""Where a training patch lies: which case, around which point, turned and stretched how."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from neckline.train.pack import Pack
from neckline.train.recipe import StageRecipe

_TURN_DEGREES = (7, 5, 9)  # standard deviations about z, y and x; heads are most often tilted back or forward
_POINTS = 256


@dataclass(frozen=True, eq=False)
class Placement:
    case: int
    centre_mm: np.ndarray  # (z, y, x) from the case's first voxel
    matrix: np.ndarray  # takes offsets in the patch to offsets in the case
    mirrored: bool
    decoy: bool


def _some(mask: np.ndarray) -> np.ndarray:
    voxels = np.flatnonzero(mask)
    return np.column_stack(np.unravel_index(voxels[:: len(voxels) // _POINTS + 1], mask.shape))


class Placer:
    def __init__(self, pack: Pack, recipe: StageRecipe, *, mirror: bool) -> None:
        self._recipe, self._mirror = recipe, mirror
        self._sizes_mm = [(np.array(case.codes.shape) - 1) * case.spacing_mm for case in pack.cases]
        self._organs: list[list[tuple[int, np.ndarray]]] = [[] for _ in pack.outputs]
        self._bodies = [(number, _some(case.codes > 0) * case.spacing_mm) for number, case in enumerate(pack.cases)]
        for number, case in enumerate(pack.cases):
            for organ, examples in enumerate(self._organs):
                if len(voxels := _some(case.mask(organ))):
                    examples.append((number, voxels * case.spacing_mm))

    def place(self, random: np.random.Generator) -> Placement:
        recipe, choice = self._recipe, random.random()
        # The organ is picked before the case, so one that is rarely drawn is seen as often as the others.
        examples = self._organs[random.integers(len(self._organs))] if choice < recipe.organ_share else self._bodies
        case, points = examples[random.integers(len(examples))]
        patch_mm, size_mm = np.multiply(recipe.patch, recipe.spacing_mm), self._sizes_mm[case]
        inset_mm = np.minimum(patch_mm * 0.4, size_mm / 2)  # air beyond the scan teaches little
        centre = np.clip(random.choice(points), inset_mm, size_mm - inset_mm) + random.uniform(-0.2, 0.2, 3) * patch_mm
        turn = Rotation.from_rotvec(random.normal(0, _TURN_DEGREES) * random.choice([0.4, 1, 1, 1.7]), degrees=True)
        scales = np.exp(random.uniform(-0.15, 0.15) + random.uniform(-0.07, 0.07, 3))
        mirrored = self._mirror and random.random() < 0.5
        decoy = choice > 1 - recipe.decoy_share
        if decoy:
            turn = turn * Rotation.from_euler(random.choice(["y", "z"]), random.uniform(90, 270), degrees=True)
            scales *= random.uniform(0.5, 1)
        return Placement(case, centre, turn.as_matrix() * scales * [1, 1, -1 if mirrored else 1], mirrored, decoy)
