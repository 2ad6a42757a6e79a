"""The reasons behind targets, grouped for reading."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.boxes import enclosing
from neckline.targets.audit import Audit, Uncovered
from neckline.targets.protocol import AIR, DOSES, OUTSIDE, Dose, Rule, Tidy
from neckline.targets.results import Gap, Reduction, Required, Step, Targets, doses_within

T = TypeVar("T")
_SAME_PLACE_SHARE = 0.5


@dataclass(frozen=True)
class Reason:
    """All that one rule added to one target, or removed from it."""

    rule: Rule
    removes: bool
    subjects: list[str]
    volume_cc: float
    on_estimate: bool
    on_unknown: bool


@dataclass(frozen=True)
class Shortfall:
    """All that another CTV leaves out of what one rule asks for."""

    rule: Rule
    held_against: Dose
    volume_cc: float
    parts: list[Uncovered]


def reasons(steps: Sequence[Step]) -> list[Reason]:
    """What was added comes before what was removed, and tidying last in each."""
    found = [
        Reason(
            group[0].rule,
            group[0].removes,
            list(dict.fromkeys(step.subject for step in group)),
            _union_cc([step.region for step in group]),
            any(step.on_estimate for step in group),
            any(step.on_unknown for step in group),
        )
        for group in _grouped(steps, lambda step: (id(step.rule), step.removes))
    ]
    return sorted(found, key=lambda reason: (reason.removes, isinstance(reason.rule, Tidy)))


def gaps_in(targets: Targets, dose: Dose) -> list[Gap]:
    return [gap for gap in targets.gaps if gap.dose in doses_within(dose)]


def worst_first(reductions: Iterable[Reduction]) -> list[Reduction]:
    """Air and the skin come last: they often take a whole margin, but no tissue."""
    return sorted(reductions, key=lambda r: (r.by in (AIR, OUTSIDE), DOSES.index(r.dose), r.achieved_mm))


def kept_margins(targets: Targets) -> list[tuple[str, list[Dose], str]]:
    groups = _grouped(targets.kept, lambda kept: (kept[0], kept[2]))
    return [(group[0][0], [dose for _, dose, _ in group], group[0][2]) for group in groups]


def required_by_rule(targets: Targets) -> list[list[Required]]:
    """Rules with a gap come first."""
    groups = _grouped(targets.required, lambda region: id(region.rule))
    return sorted(groups, key=lambda group: not any(each.state == "missing" or each.cut_off for each in group))


def estimates(targets: Targets) -> list[tuple[Dose, bool, list[str]]]:
    """Each dose, whether they crop it, and the subjects of the steps that rest on estimates."""
    steps = [step for step in targets.steps if step.on_estimate]
    groups = _grouped(sorted(steps, key=lambda s: (DOSES.index(s.dose), s.removes)), lambda s: (s.dose, s.removes))
    return [(group[0].dose, group[0].removes, list(dict.fromkeys(s.subject for s in group))) for group in groups]


def rules_by_use(targets: Targets) -> dict[str, list[Rule]]:
    """A rule is used if it shaped a target, or asked for something that is missing or must be drawn by hand."""
    case, protocol = targets.case, targets.case.protocol
    used = {id(step.rule) for step in targets.steps} | {id(region.rule) for region in targets.required}
    used |= {id(rule) for rule in protocol.reminders if case.applies(rule)}
    used |= {id(protocol.small_nodes)} if "small" in targets.ctvs else set()
    rules = protocol.rules.values()
    return {"used": [r for r in rules if id(r) in used], "unused": [r for r in rules if id(r) not in used]}


def uncovered_by_rule(audit: Audit) -> list[Shortfall]:
    """The highest dose first, and within it the largest."""
    found = [
        Shortfall(group[0].step.rule, group[0].held_against, _union_cc([each.region for each in group]), group)
        for group in _grouped(audit.uncovered, lambda each: (id(each.step.rule), each.held_against))
    ]
    return sorted(found, key=lambda each: (DOSES.index(each.parts[0].step.dose), -each.volume_cc))


def distinct(audit: Audit, count: int) -> list[Uncovered]:
    """The largest, without those that rules ask for twice. Missed high dose comes first, however small."""
    chosen: list[Uncovered] = []
    for each in sorted(audit.uncovered, key=lambda each: each.step.dose not in ("high", "small")):
        own = each.region
        shared = (np.count_nonzero(own.mask & other.region.mask_in(own.box)) for other in chosen)
        if len(chosen) < count and max(shared, default=0) <= _SAME_PLACE_SHARE * np.count_nonzero(own.mask):
            chosen.append(each)
    return chosen


def slice_ranges(slices_mm: Iterable[float], heights_mm: np.ndarray) -> str:
    """Runs of neighbouring slices, as "0.0 to 7.5, 15.0"."""
    heights_mm = np.sort(heights_mm)
    numbers = np.unique([np.abs(heights_mm - z).argmin() for z in slices_mm])
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if numbers.size else []
    texts = (" to ".join(f"{heights_mm[end]:z.1f}" for end in dict.fromkeys([run[0], run[-1]])) for run in runs)
    return ", ".join(texts).replace("-", "\N{MINUS SIGN}")


def _grouped(items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    """In the order of first appearance."""
    groups: dict[object, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _union_cc(regions: Sequence[Structure]) -> float:
    box = enclosing(region.box for region in regions)
    mask = np.logical_or.reduce([region.mask_in(box) for region in regions])
    return Structure.from_mask("", regions[0].grid, mask, box).volume_cc
