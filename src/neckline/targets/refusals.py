"""Cases that the rules could only guess at."""

import numpy as np

from neckline.anatomy.catalogue import BODY
from neckline.outcome.errors import RefusedError
from neckline.targets.case import Case
from neckline.targets.disease import Node, level_of
from neckline.targets.lumps import pieces_of, shared_cc
from neckline.targets.protocol import LEVEL_PREFIX, SmallNodes

_IN_BODY_SHARE = 0.25  # a tumour may grow through the skin
_FROM_LEVELS_MM = 40


def check_case(case: Case) -> None:
    _check_place(case)
    if case.staging.n not in (None, "0") and not case.disease.nodes:
        raise RefusedError(f"The neck is N{case.staging.n}, but no node was found in the GTVs. Name them with --gtvn.")
    for node in case.disease.nodes:
        if node.is_small:
            _check_small(node, case.protocol.small_nodes)


def _check_place(case: Case) -> None:
    remedy = "Correct it, or give the CT on which it was drawn."
    if body := case.anatomy.get(BODY):
        for piece in (piece for gtv in case.gtvs.all for piece in pieces_of(gtv)):
            if shared_cc(piece, body) < _IN_BODY_SHARE * piece.volume_cc:
                raise RefusedError(f"{piece.name} lies outside the body at z = {piece.centre_mm[2]:.0f} mm. {remedy}")
    if corners := [each.bounds_mm() for name, each in case.anatomy.items() if name.startswith(LEVEL_PREFIX)]:
        low, high = np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))
        for gtv in case.gtvs.primary:
            start, stop = gtv.bounds_mm()
            if np.maximum(low - stop, start - high).max() > _FROM_LEVELS_MM:
                raise RefusedError(f"{gtv.name} lies far from the pharynx, larynx and mouth. {remedy}")


def _check_small(node: Node, rule: SmallNodes | None) -> None:
    if rule is None:
        raise RefusedError("This protocol has no lower dose for small nodes. Leave out --small-node.")
    level = level_of(node.levels[0]) if node.levels else "none"
    if node.in_primary or node.longest_mm > rule.longest_mm or level not in rule.levels:
        raise RefusedError(
            f"Node {node.number} measures {node.longest_mm:.1f} mm, in level {level}. The lower dose is for free "
            f"nodes of up to {rule.longest_mm:g} mm in level {', '.join(rule.levels)}."
        )
