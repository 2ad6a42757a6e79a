"""Imported models without networks: their labels are painted from the built-in model's result, and then disturbed."""

import hashlib
import shutil

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import mirror_name
from neckline.geometry import Structure
from neckline.geometry.boxes import grown
from neckline.models.imported import Configuration, Fold, Handling, ImportedDescription, Normalisation
from neckline.models.listed import read_listed
from neckline.models.listing import LISTING_NAME, listing_path, read_listing


def hollow_model(folder, listing):
    """`listing` is an open model's name, or a file."""
    path = listing_path(listing)
    listing = read_listing(path)
    folder = folder / listing.name
    folder.mkdir(parents=True)
    (folder / "none.onnx").touch()
    fold = Fold("none.onnx", hashlib.sha256().hexdigest())
    plan = Configuration("3d", 2, (fold,), (0, 1, 2), (1, 1, 1), (8, 8, 8), Normalisation())
    ImportedDescription(listing.name, listing.labels, (plan,), Handling()).write(folder)
    shutil.copy(path, folder / LISTING_NAME)
    return read_listed(folder)


def painted(listing, structures, grid):
    """Each label is the structures that it is listed for. Small ones are painted last."""
    labels = np.zeros(grid.shape, np.uint8)
    for name in sorted(listing.structures.keys() & structures.keys(), key=lambda name: -structures[name].volume_cc):
        labels[structures[name].box][structures[name].mask] = listing.ids[listing.structures[name].labels[0]]
    return labels


def by_another_hand(structures, seed, by_mm=3):
    """Each is moved by up to `by_mm` along each axis, and grown or shrunk by a voxel in plane."""
    random, changed = np.random.default_rng(seed), {}
    for name, structure in sorted(structures.items()):
        grid = structure.grid
        box = grown(structure.box, np.ceil(by_mm / grid.spacing_mm) + 1, grid.shape)
        mask = moved(structure.mask_in(box), random.uniform(-by_mm, by_mm, 3), grid)
        is_shrunk = random.random() < 0.5 and structure.volume_cc > 5
        mask = (ndimage.minimum_filter if is_shrunk else ndimage.maximum_filter)(mask, (1, 3, 3))
        changed[name] = Structure.from_mask(name, grid, mask, box)
    return changed


def moved(array, zyx_mm, grid):
    steps = np.round(np.array(zyx_mm) / grid.spacing_mm).astype(int)
    padded = np.pad(array, [(max(step, 0), max(-step, 0)) for step in steps])
    return padded[
        tuple(slice(max(-step, 0), max(-step, 0) + size) for step, size in zip(steps, array.shape, strict=True))
    ]


def exchanged(structures, *pairs):
    names = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
    return {names.get(name, name): structure for name, structure in structures.items()}


def with_wrong_sides(structures):
    return {mirror_name(name): structure for name, structure in structures.items()}
