"""From a clinic's archive to a data set that can be trained on."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from neckline.anatomy.names import NameMatcher
from neckline.dataset.decisions import LABELS_FILE, case_decisions, label_decisions
from neckline.dataset.folder import claim
from neckline.dataset.inventory import Entry, Use, entries_of, publish, read_missing, set_copies_aside
from neckline.dataset.labels import Label, State
from neckline.dataset.layouts import find_sources
from neckline.dataset.name_map import NAMES_FILE, NameMap
from neckline.dataset.register import Register
from neckline.dataset.sheet import Sheet
from neckline.dataset.states import labels_of, ranked
from neckline.dataset.unedited import keep_record
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RECORD_NAME, RunRecord
from neckline.outcome.threads import cores
from neckline.outcome.whole import clear_unfinished
from neckline.parallel.cluster import Cluster
from neckline.parallel.workers import Workers, started
from neckline.report.dataset import write_report
from neckline.segment.units import check_hounsfield

_MOST_CASES_OF_ONE = 6
_MOST_JOBS_BY_DEFAULT = 8  # each holds a whole scan several times over


@dataclass(frozen=True, eq=False)
class Prepared:
    entries: list[Entry]
    labels: list[Label]
    suspects: list[Label]
    findings: list[Finding]
    cases_read: int  # the others were unchanged since the last run

    @property
    def failed(self) -> dict[str, str]:
        return {entry.name: entry.cause for entry in self.entries if entry.use is Use.UNREADABLE}


def dataset(
    archive: Path,
    out: Path,
    *,
    test_share: float | None = None,
    aliases: Path | None = None,
    proposals: Path | None = None,  # a node's record of them
    jobs: int | None = None,
    cluster: Cluster | None = None,
    workers: int | None = None,  # another name for `jobs`
    progress: Progress = silent,
) -> Prepared:
    """Make the data set or bring it up to date. `test_share` is 0.2 at first, and then what it was last."""
    if test_share is not None and not 0 <= test_share < 1:
        raise RefusedError("The held-out share must be at least 0 and below 1. Give 0.2 for 20%.")
    archive, out, matcher = Path(archive).absolute(), Path(out).absolute(), NameMatcher(aliases)
    if jobs is None:
        jobs = workers or (None if cluster else min(cores(), _MOST_JOBS_BY_DEFAULT))
    try:
        claim(out, archive)
        if proposals is not None:
            keep_record(Path(proposals), out)
        with started(jobs, cluster, out) as ready:
            prepared = _dataset(archive, out, test_share, matcher, ready, progress)
        clear_unfinished(out)  # of workers that were lost
        return prepared
    except OSError as error:
        raise RefusedError(f"Cannot write the data set: {error.strerror}. Check the path and free space.") from error


def _dataset(
    archive: Path, out: Path, test_share: float | None, matcher: NameMatcher, workers: Workers, progress: Progress
) -> Prepared:
    record, register = RunRecord("dataset"), Register(out)
    # First, so that a slip in a table is told at once.
    names, of_cases, of_labels = NameMap(out, matcher), case_decisions(out), label_decisions(out)
    with record.timed("survey"):
        sources, stamps, findings = find_sources(archive, out, workers, part_of(progress, 0, 0.2))
    if not sources:
        raise RefusedError(
            "No cases were found. Give a folder of DICOM exports, of case folders with ct.nii.gz and structures/, "
            "or an nnU-Net raw data set."
        )
    with record.timed("read"):
        entries = entries_of(register.enrol(sources, archive), sources, stamps, archive, out, check_hounsfield)
        findings += _departures(of_cases.sheet, entries)
        cases_read = read_missing(entries, of_cases, workers, part_of(progress, 0.2, 0.9))
    progress("Checking labels", 0.9)
    set_copies_aside(entries, register.held_out)
    cases = {entry.name: entry.facts for entry in entries if entry.facts and entry.is_used}
    names.count([contour.name for contour in entry.facts.contours] for entry in entries if entry.facts)
    labels = labels_of(cases, names, of_labels)
    findings += _split(entries, labels, register, test_share)
    suspects, counts = ranked(labels), Counter(label.case for label in labels if label.is_used)
    ranks = {label: rank for rank, label in enumerate(suspects, start=1)}
    findings += names.write() + of_cases.write([_case_row(entry, counts[entry.name]) for entry in entries])
    findings += of_labels.write([_label_row(label, ranks.get(label)) for label in labels])
    publish(entries, labels, [names.sheet, of_cases.sheet, of_labels.sheet], out)
    findings = _about(entries, labels) + findings
    with record.timed("report"):
        write_report(out, entries, labels, suspects, list(names.rows.values()), findings)
    record.settings, record.findings = {"test_share": register.test_share}, findings
    record.results = {
        "cases": dict(Counter(entry.use for entry in entries)),
        "labels": dict(Counter(label.state for label in labels)),
    }
    _write_record(record, out)
    return Prepared(entries, labels, suspects, findings, cases_read)


def _departures(cases: Sheet, entries: list[Entry]) -> list[Finding]:
    """When most cases are gone at once, the path is more likely wrong than the archive."""
    before = {row.cells["case"].upper() for row in cases.rows if row.cells.get("state")}
    gone = sorted(before - {entry.name.upper() for entry in entries})
    if len(gone) > max(len(before) / 2, 2):
        raise RefusedError(
            f"{len(gone)} of the data set's {len(before)} cases are not in this archive. Check its path. If they are "
            f"meant to go, delete their rows from {cases.name}."
        )
    message = f"No longer in the archive, and so taken out of the data set: {', '.join(gone)}."
    return [Finding(Severity.CHECK, "cases-gone", message)] if gone else []


def _split(entries: list[Entry], labels: list[Label], register: Register, share: float | None) -> list[Finding]:
    labelled = {label.case for label in labels if label.is_used}
    for entry in entries:
        if entry.is_used and entry.name not in labelled:
            entry.use, entry.cause = Use.NO_LABELS, f"None of its structures is learned. Check {NAMES_FILE}."
    used = [entry for entry in entries if entry.is_used]
    patients = {entry.patient for entry in used}
    register.split(patients, {entry.patient for entry in used if entry.job.source.held_out}, share)
    for entry in used:
        entry.use = Use.TEST if register.held_out[entry.patient] else Use.TRAIN
    held = sum(register.held_out[patient] for patient in patients)
    if abs(held - register.test_share * len(patients)) <= max(1, 0.05 * len(patients)):
        return []
    message = (
        f"{held} of {len(patients)} patients are held out, not {register.test_share:.0%}: no patient ever changes "
        "sides. For a new split, use a new folder."
    )
    return [Finding(Severity.NOTE, "split-locked", message)]


def _about(entries: list[Entry], labels: list[Label]) -> list[Finding]:
    findings = [
        Finding(
            Severity.PROBLEM if entry.use is Use.UNREADABLE else Severity.CHECK,
            "case-skipped",
            f"{entry.name} was left out. {entry.cause}",
        )
        for entry in entries
        if entry.cause
    ]
    for patient, count in Counter(entry.patient for entry in entries).items():
        if count > _MOST_CASES_OF_ONE:
            message = f"{patient} has {count} cases. If they are different people, give each a patient ID of their own."
            findings.append(Finding(Severity.CHECK, "shared-id", message))
    states = Counter(label.state for label in labels)
    automatic = sum(label.is_used and label.is_drawn and _origin(label) != "drawn" for label in labels)
    unedited = sum(label.state is State.WITHHELD and _origin(label) == "unedited" for label in labels)
    counted = (
        ("unedited", unedited, "Labels set aside as neckline's own, unedited", "'keep' for any that a person checked"),
        (
            "withheld",
            states[State.WITHHELD] - unedited,
            "Labels withheld as wrong or ambiguous",
            "'keep' for any that is right",
        ),
        ("empty", states[State.EMPTY], "Empty contours, taken as not drawn", "'absent' where the organ is gone"),
        ("automatic", automatic, "Labels in use that seem automatic", "'exclude' for any that nobody corrected"),
    )
    return findings + [
        Finding(Severity.CHECK, f"labels-{code}", f"{what}: {count}. In {LABELS_FILE}, decide {remedy}.")
        for code, count, what, remedy in counted
        if count
    ]


def _origin(label: Label) -> str:
    if not (label.contour and label.is_drawn):
        return ""
    return "unedited" if label.contour.unedited else label.contour.origin.replace("predicted", "automatic")


def _case_row(entry: Entry, labels: int) -> dict[str, Any]:
    row = {"case": entry.name, "state": entry.use, "patient": entry.patient, "structure_set": entry.job.source.chosen}
    if not (facts := entry.facts):
        return row | {"remarks": entry.cause}
    voxel = " x ".join(f"{step:g}" for step in facts.spacing_mm[::-1])
    remarks = " ".join([entry.cause, *facts.notes]).strip()
    return {**row, "labels": labels, "slices": facts.shape[0], "voxel_mm": voxel, "remarks": remarks}


def _label_row(label: Label, rank: int | None) -> dict[str, Any]:
    return {
        "case": label.case,
        "structure": label.structure,
        "name": label.name,
        "state": label.state,
        "rank": rank or "",
        "doubts": " ".join(doubt.message for doubt in label.doubts),
        "origin": _origin(label),
        "volume_cc": f"{label.contour.volume_cc:.2f}" if label.contour and label.is_drawn else "",
    }


def _write_record(record: RunRecord, out: Path) -> None:
    """From an empty folder, so that it lists no outputs: no other command's --overwrite may remove the user's edits."""
    with TemporaryDirectory(prefix=".", dir=out) as empty:
        record.write(Path(empty))
        (Path(empty) / RECORD_NAME).replace(out / RECORD_NAME)
