"""The surface between a patient's left and right, which is seldom the middle of the image."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neckline.geometry import Structure
from neckline.geometry.boxes import box_start
from neckline.geometry.upright import Upright

# How far each centre usually lies from the midline, in mm. Tumour displaces soft tissue, so that counts for less.
_COLUMNS = {"Brainstem": 1.5, "SpinalCord": 1.5, "SpinalCanal": 1.5}
_SINGLES = {
    **dict.fromkeys(["Bone_Mandible", "Clivus", "Pituitary", "OpticChiasm"], 1.5),
    **dict.fromkeys(["Bone_Hyoid", "Cricoid", "Cavity_Nasal", "Sinus_Sphenoid", "Cavity_Oral"], 2.5),
    **dict.fromkeys(["Larynx", "Glottis", "Larynx_SG", "Nasopharynx", "Lips"], 3.0),
    **dict.fromkeys(["Glnd_Thyroid", "Trachea", "LN_Neck_IA"], 5.0),
}
_PAIRS = {
    **dict.fromkeys(["Eye", "Cochlea"], 1.0),
    **dict.fromkeys(["Lens", "OpticNrv", "Fossa_Pteryg", "Joint_TM"], 2.0),
    **dict.fromkeys(["Parotid", "Glnd_Submand"], 3.0),
}
_LEVELS, _LEVEL_MM = "LN_Neck_", 6.0
_COLUMN_LENGTH_MM = 25.0  # this much of a column counts as one landmark
_NARROWEST_PAIR_MM = 10.0  # closer than this, or the wrong way round, and it is no pair
_DIRECTION_DOUBT = 3.0  # partners differ in height and depth by this many times the doubt of their middle
_MOST_DOUBT_MM = 2.5  # of all landmarks together

_KNOTS = 16
_BEYOND_MM = 40.0  # the surface goes on this far past the last landmark, and from there straight up or down
# What a neck usually does, as slopes (0.2 is 11 degrees), and as changes of slope over 100 mm.
_ROLL, _TURN, _BEND, _TWIST = 0.2, 0.2, 0.08, 0.15
_OUTLIER = 2.0  # a landmark this many doubts away counts half
_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Midline:
    """In each axial plane a straight line, whose place and direction change smoothly with height."""

    z_mm: np.ndarray  # rising
    x_mm: np.ndarray  # at each height, where the line crosses `y_mm`
    turns: np.ndarray  # at each height, dx / dy
    y_mm: float

    def offset_mm(self, points_mm: ArrayLike) -> np.ndarray:
        """How far points (..., 3) lie to the patient's left, at right angles to the line of their axial plane."""
        x, y, z = np.moveaxis(np.asarray(points_mm, dtype=float), -1, 0)
        turn = np.interp(z, self.z_mm, self.turns)
        return (x - np.interp(z, self.z_mm, self.x_mm) - turn * (y - self.y_mm)) / np.sqrt(1 + turn**2)


class _Landmark(NamedTuple):
    point_mm: np.ndarray
    doubt_mm: float
    share: float = 1.0  # of a whole landmark
    across_mm: np.ndarray | None = None  # of a pair: from the right one to the left one


def fit_midline(structures: Mapping[str, Structure]) -> Midline | None:
    """From whatever paired and central anatomy there is, under standard names.

    None without at least two structures of use, or with only a few that tumour often displaces. The cord and brainstem
    alone cannot show that a head is turned, so it is then taken as facing forwards.
    """
    found = list(_landmarks({name: one for name, one in sorted(structures.items()) if not one.is_empty}))
    landmarks = [landmark for group in found for landmark in group]
    if len(found) < 2 and not any(landmark.across_mm is not None for landmark in landmarks):
        return None
    weights = np.array([landmark.share / landmark.doubt_mm**2 for landmark in landmarks])
    if weights.sum() < _MOST_DOUBT_MM**-2:
        return None
    points = np.array([landmark.point_mm for landmark in landmarks])
    x_mm, y_mm, _ = np.average(points, axis=0, weights=weights)
    knots = np.linspace(points[:, 2].min() - _BEYOND_MM, points[:, 2].max() + _BEYOND_MM, _KNOTS)
    places, turns = np.split(_robust_fit(_equations(landmarks, knots, x_mm, y_mm), _stiffness(knots)), 2)
    return Midline(knots, places + x_mm, turns, float(y_mm))


def _landmarks(structures: Mapping[str, Structure]) -> Iterator[list[_Landmark]]:
    """Those of each structure, or pair of structures, that has any."""
    for name, structure in structures.items():
        stem = name.removesuffix("_L")
        if name in _COLUMNS:
            centres, volumes, thicknesses = _by_slice(structure)
            # The tapering ends of a leaning column lie to one side.
            shares = thicknesses / _COLUMN_LENGTH_MM * np.minimum(volumes / np.median(volumes), 1)
            yield [_Landmark(centre, _COLUMNS[name], share) for centre, share in zip(centres, shares, strict=True)]
        elif name in _SINGLES:
            yield [_Landmark(_centre(structure)[0], _SINGLES[name])]
        elif stem != name and f"{stem}_R" in structures and (stem in _PAIRS or stem.startswith(_LEVELS)):
            (left, left_size), (right, right_size) = _centre(structure), _centre(structures[f"{stem}_R"])
            # Partners of unlike size are diseased, operated on or cut off by the scan.
            doubt_mm = _PAIRS.get(stem, _LEVEL_MM) * max(left_size / right_size, right_size / left_size)
            if left[0] - right[0] > _NARROWEST_PAIR_MM:
                yield [_Landmark((left + right) / 2, doubt_mm, across_mm=left - right)]


def _centre(structure: Structure) -> tuple[np.ndarray, float]:
    centres, volumes, _ = _by_slice(structure)
    return volumes @ centres / volumes.sum(), volumes.sum()


def _by_slice(structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, volume and thickness of each axial slice that it is on. Sums are far quicker than voxel lists."""
    grid = structure.grid
    up = int(np.abs(grid.normal[2]) < 0.75 and Upright.of(grid).axes[0])
    mask = np.moveaxis(structure.mask, up, 0).view(np.uint8)
    profiles = [np.add.reduce(mask, axis=axis, dtype=np.uint16) for axis in (2, 1)]
    counts = profiles[0].sum(axis=1)
    filled = np.flatnonzero(counts)
    indices = [profile[filled] @ np.arange(profile.shape[1], dtype=float) / counts[filled] for profile in profiles]
    indices.insert(up, filled)
    centres = grid.to_patient(np.column_stack(indices) + box_start(structure.box))
    thicknesses = np.full(len(filled), grid.spacing_mm[up]) if up else grid.thicknesses_mm[structure.box[0]][filled]
    return centres, counts[filled] * thicknesses * grid.spacing_mm.prod() / grid.spacing_mm[up], thicknesses


def _equations(landmarks: list[_Landmark], knots: np.ndarray, x_mm: float, y_mm: float) -> np.ndarray:
    """A row each: the factors of every knot's place and turn, the value that they should give, its doubt and share."""
    x, y, z = np.array([landmark.point_mm for landmark in landmarks]).T

    def factors(heights: np.ndarray) -> np.ndarray:
        return np.maximum(1 - np.abs(heights[:, None] - knots) / (knots[1] - knots[0]), 0)

    def surface(heights: np.ndarray) -> np.ndarray:
        return np.hstack([factors(heights), factors(heights) * (y - y_mm)[:, None]])

    doubts, shares = np.array([(landmark.doubt_mm, landmark.share) for landmark in landmarks]).T
    rows = [np.column_stack([surface(z), x - x_mm, doubts, shares])]
    # The line between partners is at right angles to the surface, which tells both its slopes.
    turns = np.hstack([np.zeros((len(z), _KNOTS)), factors(z)])
    rolls = (surface(z + _BEYOND_MM / 2) - surface(z - _BEYOND_MM / 2)) / _BEYOND_MM
    for number, landmark in enumerate(landmarks):
        if (across := landmark.across_mm) is not None:
            doubt = _DIRECTION_DOUBT * landmark.doubt_mm / across[0]
            rows += [np.r_[row[number], -across[axis] / across[0], doubt, 1] for axis, row in ((1, turns), (2, rolls))]
    return np.vstack(rows)


def _stiffness(knots: np.ndarray) -> np.ndarray:
    """The cost of leaning, bending, turning and twisting, as a quadratic form of the knots' places and turns."""
    step_mm, each, none = knots[1] - knots[0], np.eye(_KNOTS), np.zeros((_KNOTS, _KNOTS))
    places, turns, length = np.hstack([each, none]), np.hstack([none, each]), np.sqrt(step_mm / 100)
    rows = np.vstack(
        [
            np.diff(places, axis=0) / step_mm / _ROLL / np.sqrt(_KNOTS),
            np.diff(places, 2, axis=0) / step_mm / (_BEND * length),
            turns / _TURN / np.sqrt(_KNOTS),
            np.diff(turns, axis=0) / (_TWIST * length),
        ]
    )
    return rows.T @ rows


def _robust_fit(equations: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
    """Least squares, again and again with less weight on what disagrees."""
    factors, (values, doubts, shares) = equations[:, :-3], equations[:, -3:].T
    misfits = np.zeros(len(values))
    for _ in range(_ROUNDS):
        weighted = factors.T * (shares / doubts**2 / (1 + (misfits / _OUTLIER) ** 2))
        solution = np.linalg.solve(weighted @ factors + stiffness, weighted @ values)
        misfits = (factors @ solution - values) / doubts
    return solution
