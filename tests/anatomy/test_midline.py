from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from neckline.anatomy.midline import fit_midline
from neckline.geometry import Grid, Structure
from neckline.geometry.regrid import turned

GRID = Grid.axial((70, 80, 81), (4, 3, 3), (-120, -140, -170))
CENTRES = GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1))
PAIRS = {"Eye": (32, -80, 50), "Cochlea": (35, -10, 25), "Parotid": (55, -10, -10), "Glnd_Submand": (28, -40, -50)}
SINGLES = {"Brainstem": (0, 0, 25), "Bone_Mandible": (0, -60, -35), "Larynx": (0, -35, -85), "Cricoid": (0, -30, -110)}
BALLS = SINGLES | {
    f"{name}_{side}": (x * way, y, z) for name, (x, y, z) in PAIRS.items() for side, way in (("L", 1), ("R", -1))
}
THROAT = np.array([[x, y, z] for x in (-20, 0, 20) for y in (-45, -10) for z in (-100, -50, 0, 30)], dtype=float)


def posed(points, turn=0.0, roll=0.0, shift=0.0):
    """The head turns fully and the shoulders not at all; the whole patient leans and lies off centre."""
    points = np.atleast_2d(np.array(points, dtype=float))
    turns = turn * np.interp(points[:, 2:], [-150, -20], [0, 1])
    twisted = Rotation.from_euler("z", turns, degrees=True).apply(points)
    return Rotation.from_euler("y", roll, degrees=True).apply(twisted) + np.array([shift, 0, 0])


def anatomy(balls=BALLS, **pose):
    masks = {name: ((CENTRES - posed(at, **pose)) ** 2).sum(axis=-1) < 11**2 for name, at in balls.items()}
    cord = posed([[0, 5, -160], [0, 5, 0]], **pose)
    x, y = (np.interp(CENTRES[..., 2], cord[:, 2], cord[:, axis], np.inf, np.inf) for axis in (0, 1))
    masks["SpinalCord"] = np.hypot(CENTRES[..., 0] - x, CENTRES[..., 1] - y) < 6
    return {name: Structure.from_mask(name, GRID, mask) for name, mask in masks.items()}


@pytest.mark.parametrize("pose", [{}, {"shift": 31}, {"roll": 9}, {"turn": 15}, {"turn": -12, "roll": 6, "shift": -15}])
def test_it_follows_the_patient(pose):
    offsets = fit_midline(anatomy(**pose)).offset_mm(posed(THROAT, **pose))
    assert np.abs(offsets - THROAT[:, 0]).max() < 2


def test_displaced_anatomy_hardly_moves_it():
    pushed = BALLS | {"Larynx": (-18, -35, -85), "Glnd_Submand_L": (48, -55, -55)}
    assert np.abs(fit_midline(anatomy(pushed)).offset_mm(THROAT) - THROAT[:, 0]).max() < 2


def test_it_mirrors_and_shifts_with_the_patient():
    structures, shift = anatomy(turn=10, roll=-5, shift=12), np.array([40.3, -77.7, 901.1])
    moved = replace(GRID, slice_origins_mm=GRID.slice_origins_mm + shift)
    other = {"_L": "_R", "_R": "_L"}
    mirrored = {
        name[:-2] + other.get(name[-2:], name[-2:]): Structure.from_mask("", moved, one.mask_in(GRID.whole)[..., ::-1])
        for name, one in structures.items()
    }
    offsets = fit_midline(mirrored).offset_mm(THROAT * [-1, 1, 1] + shift)
    assert np.allclose(offsets, -fit_midline(structures).offset_mm(THROAT), atol=1e-6)


@pytest.mark.parametrize("axes", [(2, 0, 1), (1, 2, 0)])
def test_the_order_of_storage_plays_no_part(axes):
    structures, grid = anatomy(turn=10, roll=5), turned(GRID, axes, (2,))
    stored = {
        name: Structure.from_mask(name, grid, one.mask_in(GRID.whole)[..., ::-1].transpose(axes))
        for name, one in structures.items()
    }
    assert np.allclose(fit_midline(stored).offset_mm(THROAT), fit_midline(structures).offset_mm(THROAT), atol=1e-6)


def test_it_stops_leaning_far_from_the_anatomy():
    near, far = fit_midline(anatomy(roll=9)).offset_mm([[0, 0, 200], [0, 0, 2000]])
    assert near == far


def test_too_little_gives_none():
    structures = anatomy()
    assert fit_midline({}) is None
    assert fit_midline({name: structures[name] for name in ("SpinalCord", "Parotid_L")}) is None
    assert fit_midline({name: Structure.empty(name, GRID) for name in structures}) is None
    assert fit_midline({f"LN_Neck_II_{side}": structures[f"Parotid_{side}"] for side in "LR"}) is None
    assert fit_midline({"Eye_L": structures["Eye_R"], "Eye_R": structures["Eye_L"]}) is None
    assert fit_midline({name: structures[name] for name in ("SpinalCord", "Bone_Mandible")}) is not None
