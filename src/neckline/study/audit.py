"""What would make the averages mislead: failures, swapped sides, copied references and other definitions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from neckline.anatomy.catalogue import mirror_name, side
from neckline.outcome.findings import Severity
from neckline.study.cohort import Cohort
from neckline.study.findings import StudyFinding
from neckline.study.inventory import State
from neckline.study.measures import Row
from neckline.study.name_table import NAMES_FILE

COPY_DICE = 0.99
SHARP_COPY_DICE = 0.997
LEAST_SHARED_SLICES, LEAST_SHARED_PART = 3, 0.2
LEAST_CC = 2  # in a smaller organ, one slice more or less looks like another definition
NESTED_ONCE = 0.8, 0.5  # one of containment and coverage is at least the first, and the other at most the second
NESTED_USUALLY = 0.8, 0.6  # likewise, for their medians
POOR_DICE = 0.5
COPY_CODES = ("copy-exact", "copy-near", "copy-slices")
DEFINITION_CODE = "different-definition"
_SIDE_MARGIN_MM = 10
_END_OFFSET_MM = 10

_Told = tuple[Severity, str, str]
_FAILED = {
    State.MISSING: ("missing", "Missing, though the reference has it. Counted as a failure."),
    State.EMPTY: ("empty", "Empty, though the reference has it. Counted as a failure."),
    State.OUTSIDE_SCAN: ("misplaced", "Lies outside the scan. Counted as a failure."),
}


def audit(cohort: Cohort, rows: Sequence[Row]) -> list[StudyFinding]:
    """Also marks each row `independent`, unless its reference seems to be a copy of any source's contour."""
    findings = [each for patient in cohort.patients for each in _about_patient(cohort, patient)]
    groups = defaultdict(list)
    for row in rows:
        groups[row["source"], row["structure"]].append(row)
        for check in (_failure, _copy, _definition, _union, _dose):
            if told := check(cohort, row):
                findings.append(StudyFinding(*told, row["structure"], row["patient"], row["source"]))
    findings += [
        StudyFinding(*told, name, source=source)
        for (source, name), own in groups.items()
        if (told := _habit(cohort, own))
    ]
    _mark_independent(cohort, rows, findings)
    # A swap explains the poor overlap of its own source or, if it is the reference's, of all.
    explained = {
        ("poor-overlap", each.patient, source, each.structure)
        for each in findings
        if each.code == "swapped-side"
        for source in (cohort.tested if each.source == cohort.reference else [each.source])
    }
    return [each for each in findings if (each.code, each.patient, each.source, each.structure) not in explained]


def _mark_independent(cohort: Cohort, rows: Sequence[Row], findings: Sequence[StudyFinding]) -> None:
    copied = {(each.patient, each.structure) for each in findings if each.code in COPY_CODES}
    for row in rows:
        parts = cohort.held(row["patient"], cohort.reference, row["structure"]).parts
        row["independent"] = not any((row["patient"], name) in copied for name in (row["structure"], *parts))


def _about_patient(cohort: Cohort, patient: str) -> Iterator[StudyFinding]:
    yield from (replace(each, patient=patient) for each in cohort.patients[patient].findings)
    midline_mm = _midline_mm(cohort, patient)
    for name in cohort.structures:
        for source in cohort.sources:
            if cohort.held(patient, source, name).state is State.AMBIGUOUS:
                message = f"Several names mean this structure, so it is not scored. Choose one in {NAMES_FILE}."
                yield StudyFinding(Severity.PROBLEM, "ambiguous-name", message, name, patient, source)
            elif _is_swapped(cohort, patient, source, name, midline_mm):
                message = f"Lies on the patient's {'right' if side(name) > 0 else 'left'}, against its name."
                yield StudyFinding(Severity.PROBLEM, "swapped-side", message, name, patient, source)
        if told := _lacking_reference(cohort, patient, name):
            yield StudyFinding(*told, name, patient, cohort.reference)


def _midline_mm(cohort: Cohort, patient: str) -> float | None:
    """Halfway between left and right organs, which holds even where their names are swapped."""
    middles = [
        (each.x_mm + other.x_mm) / 2
        for held in cohort.patients[patient].contours.values()
        for name, each in held.items()
        if side(name) > 0
        and (other := held.get(mirror_name(name)))
        and each.x_mm is not None
        and other.x_mm is not None
        and abs(each.x_mm - other.x_mm) > 2 * _SIDE_MARGIN_MM
    ]
    return float(np.median(middles)) if middles else None


def _is_swapped(cohort: Cohort, patient: str, source: str, name: str, midline_mm: float | None) -> bool:
    x_mm = cohort.held(patient, source, name).x_mm
    if x_mm is None:
        return False
    # The nearest pair tells the midline best, since a neck may lie askew.
    for owner in (source, *cohort.sources):
        first, second = (cohort.held(patient, owner, each).x_mm for each in (name, mirror_name(name)))
        if first is not None and second is not None and abs(first - second) > _SIDE_MARGIN_MM:
            return side(name) * (x_mm - (first + second) / 2) < -abs(first - second) / 4
    return midline_mm is not None and side(name) * (x_mm - midline_mm) < -_SIDE_MARGIN_MM


def _lacking_reference(cohort: Cohort, patient: str, name: str) -> _Told | None:
    state = cohort.held(patient, cohort.reference, name).state
    if state not in _FAILED or not any((source, name) in cohort.offered for source in cohort.tested):
        return None
    drawn = ", ".join(source for source in cohort.tested if cohort.held(patient, source, name).state is State.DRAWN)
    lacks = f"The reference is {'outside the scan' if state is State.OUTSIDE_SCAN else state}"
    if not drawn:
        return Severity.NOTE, "absent", f"{lacks}, and no source drew it: the organ may be absent."
    code = "reference-empty" if state is State.EMPTY else "reference-missing"
    return Severity.CHECK, code, f"{lacks}, so not scored. Drawn by {drawn}: check that the organ is there."


def _failure(cohort: Cohort, row: Row) -> _Told | None:
    if not row["failed"]:
        return None
    code, message = _FAILED[cohort.held(row["patient"], row["source"], row["structure"]).state]
    if row["source"] not in cohort.patients[row["patient"]].contours:
        message = "The source gave nothing for this patient. Counted as a failure, unless it is marked `partial`."
    return Severity.PROBLEM, code, message


def _copy(cohort: Cohort, row: Row) -> _Told | None:
    dice, same = row.get("dice", 0), row.get("identical_slices", 0)
    ours, theirs = (cohort.held(row["patient"], each, row["structure"]) for each in (cohort.reference, row["source"]))
    if ours.sha256 and (ours.sha256 == theirs.sha256 or dice > 1 - 1e-9):
        return Severity.PROBLEM, "copy-exact", "Identical to the reference."
    if dice >= (SHARP_COPY_DICE if row["structure"] in cohort.plan.sharp_edged else COPY_DICE):
        return Severity.PROBLEM, "copy-near", f"Nearly identical to the reference: Dice {dice:.3f}."
    if same >= LEAST_SHARED_SLICES and same >= LEAST_SHARED_PART * row["reference_slices"]:
        message = f"{same} of the reference's {row['reference_slices']} slices are identical; Dice {dice:.2f}."
        return Severity.CHECK, "copy-slices", message
    if dice >= COPY_DICE:
        return Severity.NOTE, "high-overlap", f"Dice {dice:.3f}, which two people reach on an edge as sharp as this."
    return None


def _is_judged(row: Row) -> bool:
    """Whether both were drawn, and large enough for their overlap to tell how they differ."""
    return row.get("containment", np.nan) >= 0 and max(row["volume_reference_cc"], row["volume_test_cc"]) >= LEAST_CC


def _definition(cohort: Cohort, row: Row) -> _Told | None:
    if not _is_judged(row):
        apart = row.get("containment") == 0
        return (Severity.CHECK, "poor-overlap", "Does not overlap the reference at all.") if apart else None
    fit = cohort.held(row["patient"], row["source"], row["structure"]).resembles
    better = f" It fits the reference's {fit[0]} better, with a Dice of {fit[1]:.2f}." if fit else ""
    if nested := _nested([row], *NESTED_ONCE):
        return Severity.CHECK, DEFINITION_CODE, nested + better
    shares = f"Containment {row['containment']:.0%}, coverage {row['coverage']:.0%}."
    if fit and fit[0] != mirror_name(row["structure"]):
        return Severity.CHECK, DEFINITION_CODE, shares + better
    if row["dice"] < POOR_DICE:
        return Severity.CHECK, "poor-overlap", f"{shares} Neither lies within the other, which points to an error."
    return None


def _habit(cohort: Cohort, rows: Sequence[Row]) -> _Told | None:
    """Of one source and structure, over all patients."""
    if (rows[0]["source"], rows[0]["structure"]) not in cohort.offered:
        return (
            Severity.CHECK,
            "not-drawn",
            f"Never drawn, so not scored. If it has another name, match it in {NAMES_FILE}.",
        )
    judged = [row for row in rows if _is_judged(row)]
    if len(judged) >= 3 and (nested := _nested(judged, *NESTED_USUALLY)):
        return Severity.PROBLEM, DEFINITION_CODE, f"In the median of {len(judged)} patients: {nested}"
    return None


def _nested(rows: Sequence[Row], high: float, low: float) -> str | None:
    inside, covered, top, bottom = (
        float(np.median([row[column] for row in rows]))
        for column in ("containment", "coverage", "superior_offset_mm", "inferior_offset_mm")
    )
    if max(inside, covered) < high or min(inside, covered) > low:
        return None
    ends = [
        f"its {end} end is {abs(offset):.0f} mm {'higher' if offset > 0 else 'lower'}"
        for end, offset in (("upper", top), ("lower", bottom))
        if abs(offset) >= _END_OFFSET_MM
    ]
    return (
        f"{inside:.0%} lies inside the reference and covers {covered:.0%} of it, which suggests a "
        f"{'narrower' if inside > covered else 'wider'} definition; {' and '.join(ends) or 'the ends agree'}."
    )


def _union(cohort: Cohort, row: Row) -> _Told | None:
    name = row["structure"]
    ours, theirs = (
        set(cohort.held(row["patient"], each, name).parts) - {name} for each in (cohort.reference, row["source"])
    )
    if not ours or not theirs or ours == theirs:
        return None
    differences = [
        f"{word} {', '.join(sorted(only))}"
        for word, only in (("without", ours - theirs), ("with", theirs - ours))
        if only
    ]
    return Severity.CHECK, "union-differs", f"Merged from other parts than the reference: {'; '.join(differences)}."


def _dose(cohort: Cohort, row: Row) -> _Told | None:
    message = "A contour reaches beyond the dose grid, so the change in dose is not given."
    return (Severity.NOTE, "beyond-dose", message) if row.get("beyond_dose") else None
