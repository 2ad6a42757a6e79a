"""Cases on the phantom neck with a planted target, and a recipe that learns it in a second."""

from dataclasses import replace

import numpy as np
from target_phantoms import NODES, PRIMARIES, ball, centres_mm, neck, protocol

from neckline.geometry import Structure
from neckline.targets.case import Case
from neckline.targets.gtvs import Gtvs
from neckline.targets.learned.building import guarding_protocol
from neckline.targets.learned.scope import profile_of
from neckline.targets.staging import Staging
from neckline.train.target.examples import Example

CROPS = tuple(crop for crop in protocol("five-plus-five").crops if not crop.when)
QUICK = """
folds = 3
[features]
maps = ["primary", "nodes", "blurred primary", "blurred nodes", "air", "Bone_Hyoid", "LN_Neck_II_L", "LN_Neck_II_R"]
reach_mm = 20
context = true
[learning]
activation = "relu"
optimiser = "adam"
voxels = 8000
near_edge = true
learning_rate = 0.02
[grid]
widths = [[16, 16]]
epochs = [2, 25]
lasso = [0.002]
mirror = [true]
"""


def tumour(number, patient=None, site="oropharynx"):
    """Odd numbers lie on the right, and two in three have a node."""
    grid, random, side = (patient or neck())[0].grid, np.random.default_rng(number), [(-1) ** number, 1, 1]
    primary = ball("GTVp", grid, random.normal(PRIMARIES[site], 1.5) * side, random.uniform(6, 9))
    node = ball("GTVn", grid, random.normal(NODES["II"], 2) * side, random.uniform(5, 8))
    return Gtvs((primary,), (node,) if number % 3 else ())


def case_of(gtvs, patient=None, site="", crops=CROPS):
    scan, anatomy = patient or neck()
    return Case(scan, guarding_protocol("", crops), gtvs, Staging(site, None), anatomy)


def lopsided(case):
    """6 mm, drawn out by 8 mm more towards the feet, and kept out of air and bone."""
    grid, mask = case.scan.grid, np.zeros(case.scan.grid.shape, bool)
    points = centres_mm(grid, grid.whole)
    for gtv in case.gtvs.all:
        away = points - gtv.centre_mm
        away[..., 2] -= away[..., 2].clip(-8, 0)
        mask |= np.linalg.norm(away, axis=-1) < (gtv.volume_cc * 750 / np.pi) ** (1 / 3) + 6
    mask &= (case.scan.hu > -500) & ~case.anatomy["VBs"].mask_in(grid.whole)
    return Structure.from_mask("CTV_High", grid, mask)


def example(number, rule=lopsided, site="", **details):
    case = case_of(tumour(number), site=site)
    target, profile = Structure.union("", [rule(case), *case.gtvs.all]), profile_of(case, is_whole=False)
    return replace(Example(str(number), str(number), False, profile, target, "high", lambda: case), **details)
