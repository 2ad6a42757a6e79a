"""Picking the structures that we know out of a set that someone drew."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from neckline.anatomy.catalogue import mirror_name, side
from neckline.geometry import Structure


def recognised(
    structures: Iterable[Structure], standard_name: Callable[[str], str | None]
) -> tuple[dict[str, Structure], list[str]]:
    """Those with a volume and a standard name, under that name; and why any of them was left out as doubtful."""
    claims = defaultdict(list)
    for structure in structures:
        if not structure.is_empty and (name := standard_name(structure.name)):
            claims[name].append(replace(structure, name=name))
    doubts = [f"several structures mean {name}, so none is used." for name, found in claims.items() if len(found) > 1]
    organs = {name: found[0] for name, found in claims.items() if len(found) == 1}
    for left, right in [(name, mirror_name(name)) for name in organs if side(name) > 0]:
        if right in organs and organs[left].centre_mm[0] < organs[right].centre_mm[0]:
            doubts.append(f"{left} lies to the right of {right}, so neither is used.")
            del organs[left], organs[right]
    return organs, doubts
