"""How often a contour counts as unedited, after a simulated export and after a bite out of one slice.

    python benchmarks/unedited.py CT STRUCTURES

A bite is a disc around a random point of the edge, on the structure's largest slice.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import ndimage

from neckline.geometry import Structure
from neckline.io.ct import read_ct
from neckline.io.proposals import Proposed, unedited
from neckline.io.structures import read_structures

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from io_phantoms import re_exported

STEPS_MM, RADII_MM = (0.3, 1, 2), (0, 2, 3, 5)


def bitten(structure, radius_mm, share):
    mask = structure.mask.copy()
    plane = mask[mask.sum(axis=(1, 2)).argmax()]
    edge = np.argwhere(plane & ~ndimage.binary_erosion(plane))
    away_mm = (np.moveaxis(np.indices(plane.shape), 0, -1) - edge[int(share * len(edge))]) * structure.grid.spacing_mm[
        1:
    ]
    plane &= np.linalg.norm(away_mm, axis=-1) >= radius_mm
    return Structure.from_mask("", structure.grid, mask, structure.box)


def main(ct, structures):
    drawn = [each for each in read_structures(Path(structures), read_ct(Path(ct)))[0] if not each.is_empty]
    counts, random = Counter(), np.random.default_rng(0)
    for structure in drawn:
        exports = {"Points kept": structure} | {f"Points {mm} mm apart": re_exported(structure, mm) for mm in STEPS_MM}
        proposals, share = [Proposed.of(structure)], random.random()
        for name, export in exports.items():
            counts.update((name, mm) for mm in RADII_MM if unedited(bitten(export, mm, share), proposals))
    print(f"| Unedited, of {len(drawn)} | {' | '.join(f'Radius {mm} mm' for mm in RADII_MM)} |")
    for name in exports:
        print(f"| {name} | {' | '.join(str(counts[name, mm]) for mm in RADII_MM)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
