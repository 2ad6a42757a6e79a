"""One patient's tumour, anatomy and staging, and what a protocol's conditions come to for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property

import numpy as np

from neckline.anatomy.catalogue import side, sided
from neckline.anatomy.midline import Midline, fit_midline
from neckline.geometry import Scan, Structure
from neckline.geometry.boxes import EMPTY_BOX, box_start, enclosing, overlap
from neckline.geometry.distance import box_with_margin, distance_mm
from neckline.geometry.grid import Box
from neckline.outcome.errors import RefusedError
from neckline.targets.disease import Disease, Node, describe, level_of
from neckline.targets.gtvs import Gtvs
from neckline.targets.lumps import shared_cc
from neckline.targets.protocol import FULL_DOSES, LEVEL_PREFIX, Dose, Protocol, Rule, When
from neckline.targets.staging import Staging

TOUCHING_MM = 2.0
_BESIDE_MM = 5
_PART_SHARE = 0.5  # of a structure, inside another, to be part of it
_N1_MM, _N3_MM = 30, 60


class Answer(IntEnum):
    NO = 0
    UNKNOWN = 1
    YES = 2


class Absence(Enum):
    OUTSIDE_SCAN = "outside the scan"
    NOT_CONTOURED = "not contoured"


@dataclass(frozen=True, eq=False)
class Case:
    scan: Scan
    protocol: Protocol
    gtvs: Gtvs
    staging: Staging
    anatomy: Mapping[str, Structure]  # under standard names, with the body
    outside_scan: frozenset[str] = frozenset()  # anatomy that is missing for that reason
    small_nodes: tuple[str, ...] = ()  # the physician's picks, by number or by the name of their structure

    @cached_property
    def midline(self) -> Midline:
        if (midline := fit_midline(self.anatomy)) is None:
            raise RefusedError("Too little anatomy is known to tell the patient's left from the right.")
        return midline

    @cached_property
    def disease(self) -> Disease:
        found = describe(self.gtvs, self.anatomy, self.midline, self.staging.n)
        picked = {node for pick in self.small_nodes for node in _picked(pick, found.nodes)}
        return replace(found, nodes=tuple(replace(node, is_small=node in picked) for node in found.nodes))

    def absence(self, name: str) -> Absence:
        return Absence.OUTSIDE_SCAN if name in self.outside_scan else Absence.NOT_CONTOURED

    def lesions(self, around: str, dose: Dose = "low") -> list[Structure]:
        """Those that a margin of that dose goes around. Each node has one of the full doses."""
        if around == "tumour":
            return list(self.gtvs.all)
        if around == "primary":
            return list(self.disease.primary)
        nodes = [node for node in self.disease.nodes if dose not in FULL_DOSES or node.is_small == (dose == "small")]
        return [piece for node in nodes for piece in node.pieces]

    def invasion(self, name: str, around: str = "primary") -> Answer:
        """Yes if stated or if the GTV enters it; unknown if nothing was stated and the GTV touches it."""
        return max(self.stated_invasion(name), self._reached(name, around))

    def stated_invasion(self, name: str) -> Answer:
        """Of it or of a part. Of a structure, it leaves open whether the place at its front is invaded."""
        stated, place = self.staging.invaded or frozenset(), self.protocol.places.get(name)
        if name in stated or any(self._is_part(part, name) for part in stated):
            return Answer.YES
        if place and not stated.isdisjoint(place.holds):
            return Answer.YES
        return Answer.UNKNOWN if place and place.front_of in stated else Answer.NO

    def _is_part(self, part: str, whole: str) -> bool:
        """As the clivus is of the skull."""
        if not {part, whole} <= self.anatomy.keys():
            return False
        return shared_cc(self.anatomy[part], self.anatomy[whole]) > _PART_SHARE * self.anatomy[part].volume_cc

    def _reached(self, name: str, around: str) -> Answer:
        stated, place = self.staging.invaded, self.protocol.places.get(name)
        home = (place.front_of or "") if place else name
        if home not in self.anatomy:
            return Answer.UNKNOWN if stated is None and home not in self.outside_scan else Answer.NO
        box, distances = self._near(around)
        if overlap(self.anatomy[home].box, box) == EMPTY_BOX:
            return Answer.NO
        inside = self.anatomy[home].mask_in(box)
        if place:
            front, back = self.anatomy[home].bounds_mm()[:, 1]
            y_mm = self.scan.grid.to_patient(np.argwhere(inside) + box_start(box))[:, 1]
            inside[inside] = y_mm <= front + place.share * (back - front)
        nearest = distances[inside].min(initial=np.inf)
        if nearest <= 0:
            return Answer.YES
        return Answer.UNKNOWN if stated is None and nearest <= TOUCHING_MM else Answer.NO

    def applies(self, rule: Rule, sign: int = 0) -> Answer:
        """On one side, or with `sign` 0 on either."""
        sides = (sign,) if sign else (1, -1)
        return max((self._holds(when, each) for when in rule.when for each in sides), default=Answer.YES)

    def n_on(self, sign: int) -> int:
        """The N category of one side: by the nodes drawn there, and never less than what was stated of it."""
        here = [node for node in self.disease.nodes if sign in node.sides]
        if not here:
            return 0
        longest_mm, count = max(node.longest_mm for node in here), sum(len(node.pieces) for node in here)
        drawn = 3 if longest_mm > _N3_MM else 2 if longest_mm > _N1_MM or count > 1 else 1
        # N2c leaves each side to its own nodes, provided that they can be counted.
        can_count = any(-sign in node.sides for node in self.disease.nodes) and not any(n.in_primary for n in here)
        stated = self.staging.n
        return drawn if stated is None or (stated == "2c" and can_count) else max(drawn, int(stated[0]))

    def _holds(self, when: When, sign: int) -> Answer:
        staging, here = self.staging, [node for node in self.disease.nodes if sign in node.sides]
        chosen = [
            node
            for node in here
            if node.longest_mm > (when.node_over_mm or 0)
            and (not when.node_in or any(level_of(n) in when.node_in and side(n) != -sign for n in node.levels))
            and (not when.node_beside or self._is_beside(node, when.node_beside))
        ]
        facts = [
            not when.site or staging.site in when.site,
            not when.t or staging.t in when.t,
            self.n_on(sign) >= (when.n_from or 0),
            not when.primary_side or sign in self.disease.primary_sides,
            not when.any_node or bool(self.disease.nodes),
            not when.neck_node or any(not node.is_retropharyngeal for node in here),
            not when.low_node or any(node.is_low for node in here),
            not (when.node_in or when.node_beside or when.node_over_mm or when.ene) or bool(chosen),
            not when.invasion_unknown or staging.invaded is None,
        ]
        if not all(facts) or (when.ene and staging.ene is False):
            return Answer.NO
        names = [each for name in when.invaded for each in sided(name) if side(each) != -sign]
        invaded = max((self.invasion(name) for name in names), default=Answer.YES)
        in_doubt = when.invasion_unknown or (when.ene and staging.ene is None)
        return min(invaded, Answer.UNKNOWN if in_doubt else Answer.YES)

    def _is_beside(self, node: Node, levels: Sequence[str]) -> bool:
        """A level that is missing may lie anywhere."""
        box = box_with_margin(self.scan.grid, node.structure.box, _BESIDE_MM)
        near = np.any([distance_mm(piece, box, 2 * _BESIDE_MM) <= _BESIDE_MM for piece in node.pieces], axis=0)
        names = [name for level in levels for name in sided(LEVEL_PREFIX + level) if side(name) in {0, *node.sides}]
        return any(name not in self.anatomy or (near & self.anatomy[name].mask_in(box)).any() for name in names)

    def _near(self, around: str) -> tuple[Box, np.ndarray]:
        if around not in self._nears:
            self._nears[around] = EMPTY_BOX, np.empty(0)
            if lesions := self.lesions(around):
                box = box_with_margin(self.scan.grid, enclosing(lesion.box for lesion in lesions), TOUCHING_MM)
                distances = np.min([distance_mm(lesion, box, 2 * TOUCHING_MM) for lesion in lesions], axis=0)
                self._nears[around] = box, distances
        return self._nears[around]

    @cached_property
    def _nears(self) -> dict[str, tuple[Box, np.ndarray]]:
        return {}


def _picked(pick: str, nodes: Sequence[Node]) -> list[Node]:
    found = [node for node in nodes if pick.strip().lower() in (str(node.number), *map(str.lower, node.drawn_as))]
    if not found:
        raise RefusedError(f"--small-node '{pick}' is neither a nodal GTV nor the number of one of {len(nodes)} nodes.")
    return found
