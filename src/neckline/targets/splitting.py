"""Finding the nodes in a structure that holds the primary too. What may be either counts as both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neckline.anatomy.midline import Midline
from neckline.geometry import Structure
from neckline.targets.lumps import gap_mm, pieces_of, shared, union

_NODE_SHARE = 0.3  # of a piece, inside the levels
_MEDIAL_MM = 12  # a piece that comes this near the midline may hold mucosa
_SATELLITE_MM = 6  # a piece this near the primary may be parted from it by air, or by a skipped slice
_CRUMB_CC, _MEDIAL_CRUMB_CC, _MATTED_CC = 0.05, 0.5, 1.0


@dataclass(frozen=True, eq=False)
class Split:
    primary: list[Structure]
    free: list[Structure]  # nodes, and nothing else
    doubtful: list[Structure]  # nodes that stay part of the primary too
    main_share: float  # of the likeliest primary, inside the levels


def split(drawn: Sequence[Structure], lateral: Sequence[Structure], midline: Midline, *, matted: bool) -> Split:
    """`lateral` are the levels beside the mucosa. With `matted`, a primary's bulk inside them is a node."""
    lumps = [piece for structure in drawn for piece in pieces_of(structure)]
    inside = {lump: _inside(lump, lateral) for lump in lumps}
    shares = {lump: inside[lump].volume_cc / lump.volume_cc for lump in lumps}
    offsets = {lump: np.abs(midline.offset_mm(lump.points_mm())) for lump in lumps}
    # Size counts for little, since a small primary often has large nodes.
    main = max(lumps, key=lambda a: (1.01 - shares[a]) ** 3 * min(a.volume_cc, 2) / (20 + offsets[a].mean()) ** 2)
    medial = {lump for lump in lumps if offsets[lump].min() <= _MEDIAL_MM}
    others = [a for a in lumps if a is not main and a.volume_cc >= (_MEDIAL_CRUMB_CC if a in medial else _CRUMB_CC)]
    free = [lump for lump in others if shares[lump] > _NODE_SHARE and lump not in medial]
    apart = [lump for lump in others if lump not in free and gap_mm(lump, main) > _SATELLITE_MM]
    primary = [lump for lump in lumps if lump not in free]
    joined = [piece for lump in primary if matted and lump not in apart for piece in pieces_of(inside[lump])]
    doubtful = [*apart, *(piece for piece in joined if piece.volume_cc >= _MATTED_CC)]
    return Split(primary if free else list(drawn), free, doubtful, shares[main])


def _inside(lump: Structure, levels: Sequence[Structure]) -> Structure:
    parts = [part for level in levels if not (part := shared(lump, level)).is_empty]
    return union(parts) if parts else Structure.empty(lump.name, lump.grid)
