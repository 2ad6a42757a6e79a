"""Holding other CTVs, a physician's or a second protocol's, against a protocol's targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from neckline.geometry import Structure
from neckline.metrics.agreement import Agreement, agreement
from neckline.targets.protocol import Dose
from neckline.targets.results import CTV_NAMES, Step, Targets, doses_within

EXPANSION, OVERALL = "CTV-Expansion", "CTV-Overall"


@dataclass(frozen=True, eq=False)
class Uncovered:
    """What a rule asks for and the other CTVs of at least its dose leave out."""

    step: Step
    held_against: Dose
    region: Structure
    slices_cc: dict[float, float]  # by z


@dataclass(frozen=True, eq=False)
class Audit:
    title: str
    ctvs: dict[Dose, Structure]  # each joined with those of higher dose, as the protocol's are
    scores: dict[str, Agreement]  # the protocol is the reference
    uncovered: tuple[Uncovered, ...]


def audit(targets: Targets, title: str, others: Mapping[Dose, list[Structure]]) -> Audit:
    """A rule is held against the CTV of its own dose or, if none was given, the next lower one."""
    nested = {dose: _joined([s for each in doses_within(dose) for s in others.get(each, ())]) for dose in others}
    scores = {
        targets.names[dose]: agreement(targets.ctvs[dose], nested[dose]) for dose in targets.ctvs if dose in nested
    }
    has_all = targets.ctvs.keys() >= {"high", "mid", "low"}
    if has_all and "high" in nested:
        ours, theirs = (_joined([ctvs[d] for d in ("high", "small") if d in ctvs]) for ctvs in (targets.ctvs, nested))
        scores[EXPANSION] = agreement(ours, theirs)
    if has_all and nested.keys() & {"mid", "low"}:
        scores[OVERALL] = agreement(targets.ctvs["low"], _joined(list(nested.values())))
    uncovered, canvas = [], targets.canvas
    for step in (step for step in targets.steps if not step.removes):
        if dose := next((d for d in CTV_NAMES if d in nested and step.dose in doses_within(d)), None):
            own = step.region
            region = Structure.from_mask(own.name, own.grid, own.mask & ~nested[dose].mask_in(own.box), own.box)
            if not region.is_empty:
                counts = np.count_nonzero(canvas.mask(region), axis=(1, 2))
                each_cc = counts[counts > 0] * region.volume_cc / counts.sum()
                slices_cc = dict(zip(canvas.heights_mm[counts > 0].round(2).tolist(), each_cc.tolist(), strict=True))
                uncovered.append(Uncovered(step, dose, region, slices_cc))
    return Audit(title, nested, scores, tuple(sorted(uncovered, key=lambda each: -each.region.volume_cc)))


def _joined(structures: list[Structure]) -> Structure:
    return Structure.union(structures[-1].name, structures)
