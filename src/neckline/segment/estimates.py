"""Structures estimated from an atlas, each after those that shape it."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

from neckline.geometry import Scan
from neckline.models.atlas import Atlas
from neckline.outcome.threads import in_threads
from neckline.segment.drafting import Drafter
from neckline.segment.organs import Organ, Status
from neckline.segment.placing import PlacedAtlas

_NO_FIT = 2.0  # times the usual misfit


def estimate(scan: Scan, placed: PlacedAtlas, names: list[str], known: Mapping[str, Organ]) -> list[Organ]:
    """What is `known` is never estimated, and the estimates are shaped around it."""
    given = {name: organ.structure for name, organ in known.items() if organ.structure}
    drafter, found = Drafter(scan, placed, given, outlined=set(names)), {}
    order = TopologicalSorter(_needed(placed.atlas, names, known))
    order.prepare()
    while ready := order.get_ready():
        for organ in in_threads(drafter.organ, ready):
            found[organ.name] = organ
            if organ.structure:
                drafter.drawn[organ.name] = organ.structure
        order.done(*ready)
    return [found[name] if found[name].misfit <= _NO_FIT else Organ(name, Status.WITHHELD) for name in names]


def _needed(atlas: Atlas, names: list[str], known: Iterable[str]) -> dict[str, list[str]]:
    """Each structure that must be made, with those that it waits for."""
    missing, needed, queue = atlas.structures.keys() - set(known), {}, list(names)
    for name in queue:
        if name not in needed:
            needed[name] = [other for other in atlas.structures[name].needs if other in missing]
            queue += needed[name]
    return needed
