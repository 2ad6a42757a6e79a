"""The rows of a comparison: what became of each structure, and what a reader should be told about it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from math import nan
from typing import Any

from neckline.geometry import Dose
from neckline.metrics.agreement import Agreement, Status, agreement, volume_cc
from neckline.metrics.dose import DoseComparison, compare_dose
from neckline.metrics.matching import Match
from neckline.metrics.settings import MetricSettings
from neckline.outcome.findings import Finding, Severity

# What a reader's finding says about a structure that it could not place.
_LOST = {"outside-scan": Status.OUTSIDE_SCAN, "oblique": Status.LEFT_OUT}
_TOLD = {
    Status.EMPTY_TEST: (Severity.PROBLEM, "Empty in the test, which scores a Dice of 0"),
    Status.MISSING_TEST: (Severity.CHECK, "Missing in the test"),
    Status.EMPTY_REFERENCE: (Severity.CHECK, "Empty in the reference, and so not scored"),
    Status.AMBIGUOUS: (Severity.CHECK, "Not scored, because another structure has the same meaning (use --pair)"),
    Status.NO_SHARED_SLICE: (Severity.CHECK, "No slice holds both contours, so these are measured whole and in 3D"),
}


@dataclass(frozen=True, eq=False)
class Row:
    match: Match
    agreement: Agreement
    dose: DoseComparison | None = None

    def cells(self) -> dict[str, Any]:
        reference, test = self.match.reference, self.match.test
        names = {"reference_name": reference and reference.name, "test_name": test and test.name}
        doses = asdict(self.dose.change) if self.dose else {}
        return {"structure": self.match.name, **asdict(self.agreement), **names, **doses}


def lost_structures(findings: Iterable[Finding]) -> dict[str, Status]:
    """By name, those that were drawn but are empty on the grid."""
    return {each.structure: _LOST[each.code] for each in findings if each.structure and each.code in _LOST}


def row_of(match: Match, lost: Sequence[dict[str, Status]], settings: MetricSettings, dose: Dose | None) -> Row:
    """`lost` is for the reference and for the test."""
    reference, test = sides = match.reference, match.test
    states = [known.get(each.name) for each, known in zip(sides, lost, strict=True) if each and each.is_empty]
    if reference and test and not any(states):
        measured = agreement(reference, test, settings, match.name)
        return Row(match, measured, compare_dose(reference, test, dose) if dose else None)
    unpaired = Status.AMBIGUOUS if match.ambiguous else Status.MISSING_TEST if reference else Status.MISSING_REFERENCE
    status = next((state for state in states if state), unpaired)
    ours, theirs = (
        volume_cc(each) if each and not (each.is_empty and each.name in known) else nan
        for each, known in zip(sides, lost, strict=True)
    )
    return Row(match, Agreement(status, volume_reference_cc=ours, volume_test_cc=theirs))


def findings_of(rows: Sequence[Row]) -> list[Finding]:
    findings = []
    if not any(row.match.reference and row.match.test for row in rows):
        message = "No structure has a partner in the other set. Name them with --aliases, or pair them with --pair."
        findings.append(Finding(Severity.PROBLEM, "nothing-paired", message))
    for status, (severity, told) in _TOLD.items():
        if names := [row.match.name for row in rows if row.agreement.status is status]:
            findings.append(Finding(severity, status.replace(" ", "-"), f"{told}: {', '.join(names)}."))
    return findings + [finding for row in rows for finding in _about(row)]


def _about(row: Row) -> Iterable[Finding]:
    match, name = row.match, row.match.name
    if match.guessed and match.reference and match.test:
        message = f"{match.reference.name} is paired with {match.test.name}, because each is alone in its set."
        yield Finding(Severity.NOTE, "paired-alone", message, name)
    if row.agreement.dice == 0 and row.agreement.volume_test_cc:
        message = f"The two contours of {name} do not overlap. Check the side, and that both are of one scan."
        yield Finding(Severity.PROBLEM, "no-overlap", message, name)
    if row.dose and row.dose.uncovered:
        volumes = row.agreement.volume_reference_cc, row.agreement.volume_test_cc
        withheld = any(size and not dvh for size, dvh in zip(volumes, (row.dose.reference, row.dose.test), strict=True))
        outcome = "its dose is not given" if withheld else "that part is left out of its dose"
        message = f"{row.dose.uncovered:.1%} of a contour of {name} lies beyond the dose grid, so {outcome}."
        yield Finding(Severity.CHECK if withheld else Severity.NOTE, "beyond-dose", message, name)
