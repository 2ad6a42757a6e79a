"""Tiny partly labelled patients: a trunk with a bright cord in a canal, and a dark gland on each side."""

import numpy as np

from neckline.geometry import Grid, Scan, Structure, StructureSet
from neckline.io.ct import Ct, write_scan
from neckline.io.formats import StructureFormat
from neckline.io.structures import write_structures

GRID = Grid.axial((28, 32, 40), (4, 4, 4), (-78, -62, 0))
RECIPE = """
[[stages]]
spacing_mm = [4, 4, 4]
patch = [16, 24, 32]
widths = [8, 16, 32]
batch = 3
steps = {steps}
learning_rate = 0.02
"""


def phantom(seed):
    random = np.random.default_rng(seed)
    z, y, x = np.indices(GRID.shape) - np.array([14, 16, 20])[:, None, None, None] - random.uniform(-1, 1, (3, 1, 1, 1))
    masks = {
        "SpinalCanal": np.hypot(y - 6, x) < 3.6,
        "SpinalCord": np.hypot(y - 6, x) < 2.3,
        "Parotid_L": np.linalg.norm([z, y + 2, x - 10], axis=0) < 4,
        "Parotid_R": np.linalg.norm([z, y + 2, x + 10], axis=0) < 4,
    }
    hu = np.where(np.hypot(y / 13, x / 17) < 1, 40, -1000)
    hu[np.hypot(y - 6, x) < 4.8] = 800
    for mask, value in zip(masks.values(), (0, 160, -110, -110), strict=True):
        hu[mask] = value
    return Scan(hu.astype(np.int16), GRID), masks


def structures(masks):
    return [Structure.from_mask(name, GRID, mask) for name, mask in masks.items()]


def write_case(folder, scan, masks):
    write_structures(StructureSet(GRID, tuple(structures(masks))), Ct(scan), folder, StructureFormat.NIFTI)
    write_scan(scan, folder / "ct.nii.gz")


def write_cases(folder):
    """The left gland is drawn in one case of five, and most cords stop halfway."""
    for seed in range(5):
        scan, masks = phantom(seed)
        if seed:
            del masks["Parotid_L"]
            masks["SpinalCord"][:14] = False
        write_case(
            folder / f"case-{seed}", scan, {name.replace("Parotid_R", "RT PAROTID"): m for name, m in masks.items()}
        )
    return folder


def write_recipe(folder, steps):
    (folder / "recipe.toml").write_text(RECIPE.format(steps=steps))
    return str(folder / "recipe.toml")
