"""The reasons behind targets, as `run.json` holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from neckline.targets.audit import Audit
from neckline.targets.guarantees import GUARANTEES
from neckline.targets.protocol import Dose
from neckline.targets.results import Step, Targets, doses_within

_SIDES = {1: "left", -1: "right"}


def explanation(targets: Targets, audits: Sequence[Audit]) -> dict[str, Any]:
    staging, disease, names = targets.case.staging, targets.case.disease, targets.names
    return {
        "staging": asdict(staging) | {"invaded": None if staging.invaded is None else sorted(staging.invaded)},
        "primary_sides": sorted(_SIDES[sign] for sign in disease.primary_sides),
        "nodes": [
            {
                "number": node.number,
                "volume_cc": round(node.structure.volume_cc, 2),
                "longest_mm": round(node.longest_mm, 1),
                "sphere_mm": round(node.sphere_mm, 1),
                "sides": sorted(_SIDES[sign] for sign in node.sides),
                "levels": node.levels,
                "dose": "small" if node.is_small else "high",
            }
            for node in disease.nodes
        ],
        "targets": [
            {
                "name": ctv.name,
                "volume_cc": round(ctv.volume_cc, 2),
                "origin": ctv.origin,
                "incomplete": [gap.name for gap in targets.gaps if gap.dose in doses_within(dose)],
            }
            for dose, ctv in targets.ctvs.items()
        ],
        "steps": [
            _step(step, names) | {"removes": step.removes, "volume_cc": round(step.region.volume_cc, 2)}
            for step in targets.steps
        ],
        "reduced_margins": [asdict(r) | {"achieved_mm": round(r.achieved_mm, 1)} for r in targets.reductions],
        "required": [
            {
                "name": r.name,
                "target": names[r.dose],
                "state": r.state,
                "share": round(r.share, 3),
                "cut_off": r.cut_off,
            }
            for r in targets.required
        ],
        "guarantees_checked": GUARANTEES,
        "audits": [_audit(each, names) for each in audits],
    }


def _step(step: Step, names: Mapping[Dose, str]) -> dict[str, Any]:
    told = {"rule": step.rule.why, "source": step.rule.source, "target": names[step.dose], "subject": step.subject}
    return {**told, "on_estimate": step.on_estimate, "on_unknown": step.on_unknown}


def _audit(audit: Audit, names: Mapping[Dose, str]) -> dict[str, Any]:
    return {
        "title": audit.title,
        "scores": {name: {"dice": s.dice, "mean_distance_mm": s.mean_distance_mm} for name, s in audit.scores.items()},
        "uncovered": [
            _step(each.step, names) | {"volume_cc": round(each.region.volume_cc, 2), "slices_mm": list(each.slices_cc)}
            for each in audit.uncovered
        ],
    }
