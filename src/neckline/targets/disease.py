"""The tumour as the rules see it: a primary, and nodes that each have a size, a side and levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import side
from neckline.anatomy.midline import Midline
from neckline.geometry import Structure
from neckline.geometry.boxes import box_start, enclosing, shifted
from neckline.geometry.morphology import pieces
from neckline.geometry.sizes import longest_diameter_mm, sphere_diameter_mm
from neckline.outcome.errors import RefusedError
from neckline.targets.gtvs import Gtvs
from neckline.targets.protocol import LEVEL_PREFIX

MIDLINE_BAND_MM = 5  # disease this near the midline counts on both sides
_IN_LEVEL_CC = 0.05
_NODE_SHARE = 0.3  # of a piece, inside the levels, for it to be a node
_MATTED_CC = 1.0
_CENTRAL = ("VI", "VIIA", "VIIB", "IA")  # a primary reaches into these without being a node
_RETROPHARYNGEAL = {"VIIA", "VIIB"}


@dataclass(frozen=True, eq=False)
class Node:
    number: int  # from the top down
    structure: Structure
    drawn_as: tuple[str, ...]
    longest_mm: float
    sphere_mm: float  # the diameter of a sphere of its volume
    sides: frozenset[int]  # 1 left, -1 right
    levels: tuple[str, ...]  # standard names
    is_low: bool  # it reaches below level III
    in_primary: bool = False  # no gap parts it from the primary, so it stays part of that too
    is_small: bool = False  # picked by the physician for the lower dose

    @property
    def is_retropharyngeal(self) -> bool:
        levels = {level_of(name) for name in self.levels}
        return "VIIA" in levels and levels <= _RETROPHARYNGEAL


@dataclass(frozen=True, eq=False)
class Disease:
    primary: tuple[Structure, ...]
    primary_sides: frozenset[int]
    nodes: tuple[Node, ...]
    is_split: bool  # the nodes were told from the primary by where they lie


def level_of(name: str) -> str:
    return (name[:-2] if side(name) else name).removeprefix(LEVEL_PREFIX)


def describe(gtvs: Gtvs, anatomy: Mapping[str, Structure], midline: Midline) -> Disease:
    levels = {name: structure for name, structure in anatomy.items() if name.startswith(LEVEL_PREFIX)}
    primary, lumps = list(gtvs.primary), _lumps(gtvs.nodal)
    matted: list[Structure] = []
    if not gtvs.nodal:
        primary, lumps, matted = _split(gtvs.primary, levels, midline)
    ordered = sorted([*lumps, *matted], key=lambda lump: (-round(lump.centre_mm[2], 2), -lump.volume_cc))
    nodes = [
        replace(_node(number, lump, gtvs, levels, midline), in_primary=lump in matted)
        for number, lump in enumerate(ordered, start=1)
    ]
    sides = frozenset().union(*(_sides(structure, midline) for structure in primary))
    return Disease(tuple(primary), sides, tuple(nodes), is_split=bool(nodes) and not gtvs.nodal)


def shared_cc(first: Structure, second: Structure) -> float:
    return Structure.from_mask("", first.grid, first.mask & second.mask_in(first.box), first.box).volume_cc


def _split(
    drawn: Sequence[Structure], levels: Mapping[str, Structure], midline: Midline
) -> tuple[list[Structure], list[Structure], list[Structure]]:
    """The primary's pieces, the free nodes, and the nodes that are joined to the primary."""
    lumps = _lumps(drawn)
    shares = {lump: sum(shared_cc(lump, level) for level in levels.values()) / lump.volume_cc for lump in lumps}
    cores = {
        lump: (1 - shares[lump]) * lump.volume_cc / (10 + np.abs(_offsets_mm(lump, midline)).min()) for lump in lumps
    }
    main = max(lumps, key=cores.__getitem__)
    if shares[main] > 0.8:
        raise RefusedError(
            "All of the GTV lies in nodal levels. Give the primary as a structure of its own with --gtvp."
        )
    nodes = [lump for lump in lumps if lump is not main and shares[lump] > _NODE_SHARE]
    primary = [lump for lump in lumps if lump not in nodes]
    lateral = [level for name, level in levels.items() if level_of(name) not in _CENTRAL]
    within = [Structure.from_mask("", lump.grid, lump.mask & _union(lateral, lump), lump.box) for lump in primary]
    matted = [lump for lump in _lumps([s for s in within if not s.is_empty]) if lump.volume_cc >= _MATTED_CC]
    return primary if nodes else list(drawn), nodes, matted


def _union(structures: Iterable[Structure], around: Structure) -> np.ndarray:
    return np.any([np.zeros_like(around.mask), *(each.mask_in(around.box) for each in structures)], axis=0)


def _lumps(structures: Sequence[Structure]) -> list[Structure]:
    """Connected pieces of all together, so that matted nodes are one. Each keeps its outlines if it has one owner."""
    if not structures:
        return []
    grid, box = structures[0].grid, enclosing(structure.box for structure in structures)
    labels, _ = pieces(np.any([structure.mask_in(box) for structure in structures], axis=0), diagonal=True)
    lumps = []
    for number, part in enumerate(ndimage.find_objects(labels), start=1):
        lump = Structure.from_mask("", grid, labels[part] == number, shifted(part, box_start(box)))
        owners = [structure for structure in structures if shared_cc(lump, structure)]
        lumps.append(replace(lump, outlines=_outlines_around(lump, owners[0])) if len(owners) == 1 else lump)
    return lumps


def _outlines_around(lump: Structure, owner: Structure) -> tuple[np.ndarray, ...] | None:
    if owner.outlines is None or lump.mask.sum() == owner.mask.sum():
        return owner.outlines
    near = ndimage.maximum_filter(np.pad(lump.mask, 2), (1, 3, 3))
    kept = []
    for ring in owner.outlines:
        indices = np.rint(lump.grid.to_index(ring) - box_start(lump.box) + 2).astype(int)
        if near[tuple(indices.clip(0, np.array(near.shape) - 1).T)].mean() > 0.7:
            kept.append(ring)
    return tuple(kept) or None


def _node(number: int, lump: Structure, gtvs: Gtvs, levels: Mapping[str, Structure], midline: Midline) -> Node:
    least_cc, sides = min(_IN_LEVEL_CC, lump.volume_cc / 3), _sides(lump, midline)
    shared = {name: shared_cc(lump, level) for name, level in levels.items()}
    held = tuple(sorted((name for name in levels if shared[name] >= least_cc), key=lambda name: -shared[name]))
    floors = [
        level.bounds_mm()[0, 2] for name, level in levels.items() if level_of(name) == "III" and side(name) in sides
    ]
    is_low = any(level_of(name) in ("IVA", "IVB", "VB") for name in held)
    return Node(
        number,
        replace(lump, name=f"Node {number}"),
        drawn_as=tuple(structure.name for structure in gtvs.nodal or gtvs.primary if shared_cc(lump, structure)),
        longest_mm=longest_diameter_mm(lump),
        sphere_mm=sphere_diameter_mm(lump),
        sides=sides | {side(name) for name in held if side(name)},
        levels=held,
        is_low=is_low or bool(floors and lump.bounds_mm()[0, 2] < min(floors) - 0.01),
    )


def _offsets_mm(structure: Structure, midline: Midline) -> np.ndarray:
    return midline.offset_mm(structure.grid.to_patient(np.argwhere(structure.mask) + box_start(structure.box)))


def _sides(structure: Structure, midline: Midline) -> frozenset[int]:
    offsets = _offsets_mm(structure, midline)
    return frozenset(sign for sign in (1, -1) if (sign * offsets).max() > -MIDLINE_BAND_MM)
