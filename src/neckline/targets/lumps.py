"""Taking drawn structures apart into their connected pieces, and grouping those that touch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from neckline.geometry import Structure
from neckline.geometry.boxes import EMPTY_BOX, box_start, grown, overlap, shifted
from neckline.geometry.morphology import pieces


def rim_mm(structure: Structure) -> np.ndarray:
    """The centres of its outermost voxels."""
    rim = structure.mask & ~ndimage.binary_erosion(structure.mask)
    return structure.grid.to_patient(np.argwhere(rim) + box_start(structure.box))


def shared(first: Structure, second: Structure) -> Structure:
    if (box := overlap(first.box, second.box)) == EMPTY_BOX:
        return Structure.empty(first.name, first.grid)
    return Structure.from_mask(first.name, first.grid, first.mask_in(box) & second.mask_in(box), box)


def shared_cc(first: Structure, second: Structure) -> float:
    both = shared(first, second)
    return 0.0 if both.is_empty else both.volume_cc


def gap_mm(first: Structure, second: Structure) -> float:
    """Between their nearest voxel centres."""
    return 0.0 if shared_cc(first, second) else float(KDTree(rim_mm(second)).query(rim_mm(first))[0].min())


def union(structures: Sequence[Structure]) -> Structure:
    """One alone keeps its outlines."""
    return structures[0] if len(structures) == 1 else Structure.union(structures[0].name, structures)


def pieces_of(structure: Structure) -> list[Structure]:
    """Each keeps the name, and the outlines that are nearest to it."""
    if structure.is_empty:
        return []
    labels, sizes = pieces(structure.mask, diagonal=True)
    if len(sizes) == 2:
        return [structure]
    grid, start = structure.grid, box_start(structure.box)
    found = [
        Structure.from_mask(structure.name, grid, labels[part] == number, shifted(part, start))
        for number, part in enumerate(ndimage.find_objects(labels), start=1)
    ]
    if not structure.outlines:
        return found
    tree, owners = KDTree(structure.points_mm()), np.append(labels[structure.mask], 0)
    rings: list[list[np.ndarray]] = [[] for _ in sizes]
    for ring in structure.outlines:
        _, nearest = tree.query(ring, distance_upper_bound=2 * float(np.linalg.norm(grid.spacing_mm)))
        for owner in np.unique(owners[nearest]):
            rings[owner].append(ring)
    return [replace(piece, outlines=tuple(own) or None) for piece, own in zip(found, rings[1:], strict=True)]


def touching(structures: Sequence[Structure]) -> list[list[Structure]]:
    groups: list[list[Structure]] = []
    for structure in structures:
        met = [group for group in groups if any(_touch(structure, other) for other in group)]
        groups = [group for group in groups if group not in met]
        groups.append([*(other for group in met for other in group), structure])
    return groups


def _touch(first: Structure, second: Structure) -> bool:
    box = grown(first.box, (1, 1, 1), first.grid.shape)
    if overlap(box, second.box) == EMPTY_BOX:
        return False
    return bool((ndimage.maximum_filter(first.mask_in(box), 3) & second.mask_in(box)).any())
