"""The tumour as the rules see it: a primary, and nodes that each have a size, a side and levels.

Each fact about a node can only be gained as it grows, so that more disease never gives less coverage.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from neckline.anatomy.catalogue import side
from neckline.anatomy.midline import Midline
from neckline.geometry import Structure
from neckline.geometry.sizes import longest_diameter_mm, sphere_diameter_mm
from neckline.outcome.errors import RefusedError
from neckline.targets.gtvs import Gtvs
from neckline.targets.lumps import pieces_of, rim_mm, shared_cc, touching, union
from neckline.targets.protocol import LEVEL_PREFIX
from neckline.targets.splitting import split

MIDLINE_BAND_MM = 5  # disease this near the midline counts on both sides
_IN_LEVEL_CC = 0.02
_ALL_NODAL_SHARE = 0.8
_CENTRAL = ("VI", "VIIA", "VIIB", "IA")  # a primary reaches into these without being a node
_LOW = ("IVA", "IVB", "VB")
_RETROPHARYNGEAL, _RETROPHARYNGEAL_MM = ("VIIA", "VIIB"), 15  # how far such a node may bulge out of VIIa


@dataclass(frozen=True, eq=False)
class Node:
    number: int  # from the top down
    structure: Structure
    pieces: tuple[Structure, ...]  # of each structure that it was drawn in, with their outlines
    drawn_as: tuple[str, ...]
    longest_mm: float
    sphere_mm: float  # the diameter of a sphere of its volume
    sides: frozenset[int]  # 1 left, -1 right
    levels: tuple[str, ...]  # standard names
    is_low: bool  # it reaches below level III
    is_retropharyngeal: bool  # and nothing else
    in_primary: bool = False  # it cannot surely be told from the primary, so it stays part of that too
    is_small: bool = False  # picked by the physician for the lower dose


@dataclass(frozen=True, eq=False)
class Disease:
    primary: tuple[Structure, ...]
    primary_sides: frozenset[int]
    nodes: tuple[Node, ...]
    is_split: bool  # nodes were told from the primary by where they lie


def level_of(name: str) -> str:
    return (name[:-2] if side(name) else name).removeprefix(LEVEL_PREFIX)


def describe(gtvs: Gtvs, anatomy: Mapping[str, Structure], midline: Midline, n: str | None) -> Disease:
    """A primary that enters a level is taken to hold a node, unless its name or the N category says otherwise."""
    levels = {name: structure for name, structure in anatomy.items() if name.startswith(LEVEL_PREFIX)}
    lateral = [level for name, level in levels.items() if level_of(name) not in _CENTRAL]
    matted = n != "0" and (gtvs.may_be_mixed or (n is not None and not gtvs.nodal))
    parts = split(gtvs.primary, lateral, midline, matted=matted)
    if matted and not gtvs.nodal and parts.main_share > _ALL_NODAL_SHARE:
        raise RefusedError(
            "All of the GTV lies in nodal levels, and there are no rules for an unknown primary. If there is a "
            "primary, name it with --gtvp and the nodes with --gtvn, or state --n-category 0."
        )
    drawn = [piece for structure in gtvs.nodal for piece in pieces_of(structure)]
    groups = {union(group): group for group in touching([*drawn, *parts.free, *parts.doubtful])}
    ordered = sorted(groups, key=lambda lump: (-round(lump.centre_mm[2], 2), -lump.volume_cc))
    nodes = [
        _node(number, lump, groups[lump], levels, midline, in_primary=not set(groups[lump]).isdisjoint(parts.doubtful))
        for number, lump in enumerate(ordered, start=1)
    ]
    sides = frozenset().union(*(_sides(structure.points_mm(), midline) for structure in parts.primary))
    return Disease(tuple(parts.primary), sides, tuple(nodes), is_split=bool(parts.free or parts.doubtful))


def _node(
    number: int,
    lump: Structure,
    pieces: list[Structure],
    levels: Mapping[str, Structure],
    midline: Midline,
    *,
    in_primary: bool,
) -> Node:
    points = rim_mm(lump)
    shared = {name: shared_cc(lump, level) for name, level in levels.items()}
    held = tuple(sorted((name for name in levels if shared[name] >= _IN_LEVEL_CC), key=lambda name: -shared[name]))
    sides = _sides(points, midline) | {side(name) for name in held if side(name)}

    def own(level: str) -> list[np.ndarray]:
        return [levels[name].points_mm() for name in levels if level_of(name) == level and side(name) in sides]

    is_below = any(points[:, 2].min() < level[:, 2].min() - 0.01 for level in own("III"))
    is_behind = all(level_of(name) in _RETROPHARYNGEAL for name in held) and any(
        KDTree(level).query(points)[0].max() <= _RETROPHARYNGEAL_MM for level in own("VIIA")
    )
    return Node(
        number,
        replace(lump, name=f"Node {number}"),
        tuple(pieces),
        drawn_as=tuple(dict.fromkeys(piece.name for piece in pieces)),
        longest_mm=max(longest_diameter_mm(each) for each in {lump, *pieces}),
        sphere_mm=sphere_diameter_mm(lump),
        sides=sides,
        levels=held,
        is_low=is_below or any(level_of(name) in _LOW for name in held),
        is_retropharyngeal=is_behind,
        in_primary=in_primary,
    )


def _sides(points: np.ndarray, midline: Midline) -> frozenset[int]:
    offsets = midline.offset_mm(points)
    return frozenset(sign for sign in (1, -1) if (sign * offsets).max() > -MIDLINE_BAND_MM)
