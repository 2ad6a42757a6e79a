"""The checks that targets must pass, as they are read back from the exported file, for that file to be kept."""

from collections.abc import Iterator, Mapping

import numpy as np

from neckline.geometry import Origin, Structure
from neckline.targets.elective import wanted
from neckline.targets.protocol import Dose
from neckline.targets.results import CTV_NAMES, Targets, doses_within

GUARANTEES = (
    "Every GTV voxel lies in the CTV of its dose.",
    "Each CTV lies within those of lower dose.",
    "A barrier takes margin only where it is not invaded, and an estimate takes none from the high dose.",
    "Every reduced margin is reported.",
    "All required anatomy is there, or is named as missing.",
)


def breaches(targets: Targets, written: Mapping[Dose, Structure]) -> list[str]:
    checks = (_holds_tumour, _nests, _spares_invaded, _reports_reductions, _names_gaps)
    if lacking := [CTV_NAMES[dose] for dose in targets.ctvs if dose not in written]:
        return [f"{', '.join(lacking)} is not in the file."]
    return [
        f"{promise} Here {fault}."
        for promise, check in zip(GUARANTEES, checks, strict=True)
        for fault in check(targets, written)
    ]


def _outside(inner: Structure, outer: Structure) -> np.ndarray:
    return inner.mask & ~outer.mask_in(inner.box)


def _holds_tumour(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    small = [node.structure for node in targets.case.disease.nodes if node.is_small]
    for gtv in targets.case.gtvs.all:
        left_out = _outside(gtv, written["high"])
        for node in small:
            left_out &= ~(node.mask_in(gtv.box) & written["small"].mask_in(gtv.box))
        if left_out.any():
            yield f"{np.count_nonzero(left_out)} voxels of {gtv.name} do not"


def _nests(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    for dose, outer in written.items():
        for inner in doses_within(dose):
            if inner in written and _outside(written[inner], outer).any():
                yield f"{CTV_NAMES[inner]} leaves {CTV_NAMES[dose]}"


def _spares_invaded(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    case = targets.case
    for promise in targets.promises:
        if (_outside(promise.region, written[promise.dose]) & ~promise.excused.mask_in(promise.region.box)).any():
            yield f"{CTV_NAMES[promise.dose]} lacks margin that no crop accounts for"
    critical = {step.subject for step in targets.steps if getattr(step.rule, "critical", False)}
    for reduction in (reduction for reduction in targets.reductions if reduction.by in case.anatomy):
        is_estimate = case.anatomy[reduction.by].origin is Origin.ESTIMATED and reduction.dose in ("high", "small")
        if is_estimate or (reduction.by not in critical and case.invasion(reduction.by, reduction.around)):
            yield f"{reduction.by} took margin from {CTV_NAMES[reduction.dose]}"


def _reports_reductions(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    canvas = targets.canvas
    for promise in targets.promises:
        short = (canvas.mask(promise.region) & ~canvas.mask(written[promise.dose])).any(axis=(1, 2))
        told = {
            z for r in targets.reductions if (r.dose, r.around) == (promise.dose, promise.around) for z in r.slices_mm
        }
        if untold := set(canvas.heights_mm[short].round(2).tolist()) - told:
            yield f"that of {CTV_NAMES[promise.dose]} at z = {min(untold):.1f} mm is not"


def _names_gaps(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    named = {gap.name for gap in targets.gaps}
    for _, name, _ in wanted(targets.case):
        if name not in targets.case.anatomy and name not in named:
            yield f"{name} is neither"
