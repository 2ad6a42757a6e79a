"""The state of every label of every case. Nothing is ever taken for absent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from neckline.anatomy.catalogue import entry
from neckline.anatomy.names_aliases import alias_key
from neckline.dataset.decisions import ABSENT, COMPLETE, EXCLUDE, PARTIAL, Decisions
from neckline.dataset.facts import CaseFacts, Contour
from neckline.dataset.labels import Doubt, Label, State
from neckline.dataset.name_map import NameMap, is_target
from neckline.dataset.suspects import LEAST_CASES, add_doubts

_SHORT_OF_MM = 10
_SHORT, _BLUNT = 0.6, 0.6
_DECIDED = {EXCLUDE: State.EXCLUDED, ABSENT: State.ABSENT}


def labels_of(cases: Mapping[str, CaseFacts], names: NameMap, decisions: Decisions) -> list[Label]:
    """In order of case and structure, with a label for each organ that any case has."""
    labels = [label for case, facts in cases.items() for label in _named(case, facts, names)]
    organs = {row.standard for row in names.rows.values() if row.count and row.standard and not is_target(row.standard)}
    present = {(label.case, label.structure) for label in labels}
    labels += [Label(case, organ) for case in cases for organ in organs if (case, organ) not in present]
    for label in labels:
        label.decision = decisions.of(case=label.case, structure=label.structure, name=label.name)
    live = [label for label in labels if label.decision not in _DECIDED]
    add_doubts(live)
    lengths, drawn = defaultdict[str, list[float]](list), {}
    for label in live:
        if (contour := label.contour) and label.is_drawn:
            drawn[label.case, label.structure] = contour
            lengths[label.structure] += [] if contour.cut_off else [contour.high_mm - contour.low_mm]
    usual_mm = {name: median(own) for name, own in lengths.items() if len(own) >= LEAST_CASES}
    for label in labels:
        above = drawn.get((label.case, entry(label.structure).joins or ""))
        label.state = _state(label, usual_mm.get(label.structure, 0), above)
        if label.state is State.EMPTY and (label.decision or (label.case, label.structure) in drawn):
            label.state = State.NOT_DRAWN  # nothing is left to confirm
    return sorted(labels, key=lambda label: (label.case, label.structure, label.name))


def ranked(labels: Sequence[Label]) -> list[Label]:
    """The suspects that the user has not yet decided on, worst first."""
    return sorted((label for label in labels if label.doubts and not label.decision), key=lambda label: -label.score)


def _named(case: str, facts: CaseFacts, names: NameMap) -> Iterator[Label]:
    uses = Counter[str]()
    for contour in facts.contours:
        if structure := names.standard(contour.name):
            uses[key := alias_key(contour.name)] += 1
            yield Label(case, structure, contour.name + (f" #{uses[key]}" if uses[key] > 1 else ""), contour)


def _state(label: Label, usual_mm: float, above: Contour | None) -> State:
    contour = label.contour
    if label.decision in _DECIDED:
        return _DECIDED[label.decision]
    if contour is None or not label.is_drawn:
        return State.EMPTY if contour and contour.was_empty else State.NOT_DRAWN
    if label.decision in (COMPLETE, PARTIAL):
        return State(label.decision)
    if not label.decision and any(doubt.withholds for doubt in label.doubts):
        return State.WITHHELD
    if entry(label.structure).runs_on:
        gap_mm = above.low_mm - contour.high_mm if above else 0
        return State.PARTIAL if max(contour.low_mm, gap_mm) > _SHORT_OF_MM else State.COMPLETE
    # An organ tapers. One that is short and ends at full width was left unfinished.
    short = contour.high_mm - contour.low_mm < _SHORT * usual_mm and not contour.cut_off
    if short and contour.bluntness > _BLUNT and not is_target(label.structure):
        label.doubts.append(Doubt(1, "Short, and ends at full width, so taken as partial in length."))
        return State.PARTIAL
    return State.COMPLETE
