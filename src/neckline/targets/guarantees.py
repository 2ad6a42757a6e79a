"""The checks that targets must pass, as they are read back from the exported file, for that file to be kept."""

from collections.abc import Iterator, Mapping

import numpy as np

from neckline.anatomy.catalogue import sided
from neckline.geometry import Origin, Structure
from neckline.targets.accounts import slices_of
from neckline.targets.elective import wanted
from neckline.targets.protocol import FULL_DOSES, Dose
from neckline.targets.results import Targets, doses_within
from neckline.targets.shortfalls import Shortfall, shortfalls

GUARANTEES = (
    "Every GTV voxel lies in the CTV of its dose.",
    "Each CTV lies within those of lower dose.",
    "A barrier takes margin only where it is not invaded, and an estimate takes none from the high dose.",
    "Every reduced margin is reported.",
    "All required anatomy is there, or is named as missing.",
)


def breaches(targets: Targets, written: Mapping[Dose, Structure]) -> list[str]:
    if lacking := [targets.names[dose] for dose in targets.ctvs if dose not in written]:
        return [f"{', '.join(lacking)} is not in the file."]
    short = list(shortfalls(targets.case, written))
    checks = (
        _holds_tumour(targets, written),
        _nests(targets, written),
        _spares_invaded(targets, written, short),
        _reports_reductions(targets, written, short),
        _names_gaps(targets, written),
    )
    return [f"{promise} Here {fault}." for promise, faults in zip(GUARANTEES, checks, strict=True) for fault in faults]


def _outside(inner: Structure, outer: Structure) -> np.ndarray:
    return inner.mask & ~outer.mask_in(inner.box)


def _holds_tumour(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    small = [node.structure for node in targets.case.disease.nodes if node.is_small]
    for gtv in targets.case.gtvs.all:
        left_out = _outside(gtv, written[next(iter(targets.ctvs))])
        for node in small:
            left_out &= ~(node.mask_in(gtv.box) & written["small"].mask_in(gtv.box))
        if left_out.any():
            yield f"{np.count_nonzero(left_out)} voxels of {gtv.name} do not"


def _nests(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    for dose, outer in written.items():
        for inner in doses_within(dose):
            if inner in written and _outside(written[inner], outer).any():
                yield f"{targets.names[inner]} leaves {targets.names[dose]}"


def _spares_invaded(targets: Targets, written: Mapping[Dose, Structure], short: list[Shortfall]) -> Iterator[str]:
    case = targets.case
    for each in (each for each in short if not each.is_excused):
        yield f"{targets.names[each.rule.to]} lacks margin around the {each.rule.around} that no crop may take"
    for promise in targets.promises:
        if (_outside(promise.region, written[promise.dose]) & ~promise.excused.mask_in(promise.region.box)).any():
            yield f"{targets.names[promise.dose]} lacks margin that no crop accounts for"
    critical = {each for crop in case.protocol.crops if crop.critical for name in crop.remove for each in sided(name)}
    for reduction in (reduction for reduction in targets.reductions if reduction.by in case.anatomy):
        is_estimate = case.anatomy[reduction.by].origin is Origin.ESTIMATED and reduction.dose in FULL_DOSES
        if is_estimate or (reduction.by not in critical and case.invasion(reduction.by, reduction.around)):
            yield f"{reduction.by} took margin from {targets.names[reduction.dose]}"


def _reports_reductions(targets: Targets, written: Mapping[Dose, Structure], short: list[Shortfall]) -> Iterator[str]:
    canvas = targets.canvas
    lacking: list[tuple[Dose, str, np.ndarray, float]]
    lacking = [(each.rule.to, each.rule.around, canvas.mask(each.lacking), each.nearest_mm) for each in short]
    lacking += [
        (each.dose, each.around, canvas.mask(each.region) & ~canvas.mask(written[each.dose]), np.inf)
        for each in targets.promises
    ]
    for dose, around, mask, nearest_mm in lacking:
        told = [each for each in targets.reductions if (each.dose, each.around) == (dose, around)]
        if untold := set(slices_of(mask, canvas)) - {z for each in told for z in each.slices_mm}:
            yield f"that of {targets.names[dose]} at z = {min(untold):.1f} mm is not"
        elif min((each.achieved_mm for each in told), default=0) > nearest_mm:
            yield f"that of {targets.names[dose]} is under {nearest_mm:.1f} mm, which is less than was reported"


def _names_gaps(targets: Targets, written: Mapping[Dose, Structure]) -> Iterator[str]:
    named = {gap.name for gap in targets.gaps}
    for _, name, _ in wanted(targets.case):
        if name not in targets.case.anatomy and name not in named:
            yield f"{name} is neither"
    for each in targets.required:
        lost = (
            _outside(step.region, written[each.dose]).any()
            for step in targets.steps
            if step.rule is each.rule and step.subject == each.name
        )
        if any(lost):
            yield f"{targets.names[each.dose]} lacks part of {each.name} that it is said to cover"
