"""All patients side by side: the study's structures, the state of every contour, and the rows of metrics.csv."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from neckline.metrics.agreement import Status
from neckline.study.inventory import FAILURES, State
from neckline.study.measured import Held, Measured
from neckline.study.measures import Row
from neckline.study.name_table import NameTable
from neckline.study.plan import StudyPlan

NOT_DRAWN = "not drawn"
_ZERO_ON_FAILURE = dict.fromkeys(("dice", "jaccard", "surface_dice", "coverage"), 0.0)


@dataclass(frozen=True)
class Cohort:
    plan: StudyPlan
    sources: tuple[str, ...]  # the reference first
    structures: tuple[str, ...]
    patients: Mapping[str, Measured]  # by pseudonym
    names: Mapping[tuple[str, str], list[str]]  # that were matched, by structure and source

    @property
    def reference(self) -> str:
        return self.sources[0]

    @property
    def tested(self) -> tuple[str, ...]:
        return self.sources[1:]

    @cached_property
    def offered(self) -> frozenset[tuple[str, str]]:
        """The sources and structures that any patient has, if only as a name."""
        return frozenset(
            (source, name) for each in self.patients.values() for source, held in each.contours.items() for name in held
        )

    @cached_property
    def unions(self) -> frozenset[str]:
        held = (of_source for each in self.patients.values() for of_source in each.contours.values())
        return frozenset(name for of_source in held for name, each in of_source.items() if each.parts)

    def held(self, patient: str, source: str, structure: str) -> Held:
        contours = self.patients[patient].contours
        if structure in contours.get(source, {}):
            return contours[source][structure]
        excused = source not in contours and self.plan.source(source).partial
        return Held(State.NOT_DRAWN if excused or (source, structure) not in self.offered else State.MISSING)

    def rows(self) -> Iterator[Row]:
        for patient, measured in self.patients.items():
            for structure in self.structures:
                ours = self.held(patient, self.reference, structure)
                for source in self.tested:
                    theirs = self.held(patient, source, structure)
                    # The measured row itself is completed, since a copy of each would double the study's memory.
                    row = measured.pairs.get(source, {}).get(structure) or _unmeasured(ours, theirs)
                    failed = ours.state is State.DRAWN and theirs.state in FAILURES
                    row |= {"patient": patient, "source": source, "structure": structure, "failed": failed}
                    row |= {"with_dose": measured.with_dose, **(_ZERO_ON_FAILURE if failed else {})}
                    yield row


def _unmeasured(ours: Held, theirs: Held) -> Row:
    states = ours.state, theirs.state
    if State.AMBIGUOUS in states:
        status: str = Status.AMBIGUOUS
    elif State.OUTSIDE_SCAN in states:
        status = Status.OUTSIDE_SCAN
    elif ours.state is not State.DRAWN:
        status = Status.EMPTY_REFERENCE if ours.state is State.EMPTY else Status.MISSING_REFERENCE
    else:
        status = NOT_DRAWN if theirs.state is State.NOT_DRAWN else Status.MISSING_TEST
    return {"status": status, "volume_reference_cc": ours.volume_cc, "volume_test_cc": theirs.volume_cc}


def study_structures(patients: Mapping[str, Measured], reference: str, plan: StudyPlan, table: NameTable) -> list[str]:
    """Those that the plan lists, or else the reference's. A local name needs a partner in another source."""
    drawn = {name for each in patients.values() for name in each.contours.get(reference, {})}
    if plan.structures:
        return [name for name in dict.fromkeys(map(table.spelt, plan.structures)) if name in drawn]
    shown = table.chosen | _paired(patients) - withheld_structures(patients, reference, table)
    return sorted((name for name in drawn if table.is_known(name) or name in shown), key=str.casefold)


def withheld_structures(patients: Mapping[str, Measured], reference: str, table: NameTable) -> set[str]:
    """Local names that could be compared, but that one patient alone has, so that they may name that patient."""
    uses = Counter(name for each in patients.values() for name in each.contours.get(reference, {}))
    return {name for name in _paired(patients) - table.chosen if uses[name] == 1 and not table.is_known(name)}


def _paired(patients: Mapping[str, Measured]) -> set[str]:
    return {name for each in patients.values() for rows in each.pairs.values() for name in rows}
