"""What a protocol covers because of where it is: regions, levels, and outlines between landmarks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neckline.anatomy.catalogue import side, sided
from neckline.geometry import Origin, Structure
from neckline.targets.canvas import TIE_MM, Canvas
from neckline.targets.case import Answer, Case
from neckline.targets.protocol import LEVEL_PREFIX, Outline, Region
from neckline.targets.regions import outlined, part_of


@dataclass(frozen=True, eq=False)
class Cover:
    rule: Region | Outline
    name: str
    answer: Answer
    mask: np.ndarray | None  # None if the anatomy is missing
    on_estimate: bool

    @property
    def is_nodal(self) -> bool:
        return self.name.startswith(LEVEL_PREFIX)


def wanted(case: Case) -> list[tuple[Region, str, Answer]]:
    """Each structure that a rule asks for in this case."""
    involved = {name for node in case.disease.nodes for name in node.levels}
    return [
        (rule, each, answer)
        for rule in case.protocol.regions
        for name in rule.cover
        for each in sided(name)
        if (each in involved or not rule.if_involved)
        and (rule.beyond_nodes_mm is None or _near_nodes(case, each, rule.beyond_nodes_mm))
        and (answer := case.applies(rule, side(each)))
    ]


def _landmark_names(rule: Outline) -> set[str]:
    return {each for mark in rule.landmarks for name in (mark.of, mark.beside) if name for each in sided(name)}


def landmark_structures(case: Case) -> list[Structure]:
    names = {name for rule in case.protocol.outlines for name in _landmark_names(rule)}
    return [structure for name, structure in case.anatomy.items() if name in names]


def covers(case: Case, canvas: Canvas) -> list[Cover]:
    found = []
    for rule, name, answer in wanted(case):
        structure, mask = case.anatomy.get(name), None
        if structure is not None:
            mask = part_of(canvas.mask(structure), rule, canvas.spacing_mm, canvas.heights_mm)
            if rule.beyond_nodes_mm is not None:
                spans = _spans_mm(case, name, rule.beyond_nodes_mm + canvas.spacing_mm[0] / 2 + TIE_MM)
                near = np.any([(low <= canvas.heights_mm) & (canvas.heights_mm <= high) for low, high in spans], axis=0)
                mask = mask & near[:, None, None]
        found.append(Cover(rule, name, answer, mask, structure is not None and structure.origin is Origin.ESTIMATED))
    return found + list(_outlines(case, canvas, found))


def _spans_mm(case: Case, name: str, beyond_mm: float) -> list[np.ndarray]:
    nodes = [node for node in case.disease.nodes if not side(name) or side(name) in node.sides]
    return [node.structure.bounds_mm()[:, 2] + [-beyond_mm, beyond_mm] for node in nodes]


def _near_nodes(case: Case, name: str, beyond_mm: float) -> bool:
    """A missing level may be near any node."""
    low, high = case.anatomy[name].bounds_mm()[:, 2] if name in case.anatomy else (-np.inf, np.inf)
    return any(start <= high and low <= stop for start, stop in _spans_mm(case, name, beyond_mm))


def _outlines(case: Case, canvas: Canvas, regions: list[Cover]) -> Iterator[Cover]:
    """Smoothing can make a larger polygon cover less, so disease adds slices and sides but moves no landmark."""
    for rule in case.protocol.outlines:
        for sign in (1, -1) if rule.when or rule.each_side else (0,):
            names = [name for name in _landmark_names(rule) & case.anatomy.keys() if side(name) * sign >= 0]
            if names and (answer := case.applies(rule, sign)):
                own = [cover for cover in regions if cover.rule.to == rule.to]
                masks = {name: _landmark_mask(case.anatomy[name], name, own, canvas) for name in names}
                on_estimate = any(case.anatomy[name].origin is Origin.ESTIMATED for name in names)
                yield Cover(rule, "landmarks", answer, outlined(rule, masks, canvas.shape), on_estimate)


def _landmark_mask(structure: Structure, name: str, regions: list[Cover], canvas: Canvas) -> np.ndarray:
    """The part that is always covered; on slices without it, what is covered in this case."""
    own = [(cover.mask, bool(cover.rule.when)) for cover in regions if cover.name == name and cover.mask is not None]
    if not (always := [mask for mask, depends in own if not depends]):
        return canvas.mask(structure)
    result = np.logical_or.reduce(always) if len(always) > 1 else always[0]
    for mask in (mask for mask, depends in own if depends):
        result = np.where(result.any(axis=(1, 2), keepdims=True), result, mask)
    return result
