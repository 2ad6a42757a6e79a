"""Contouring every case in a folder."""

from dataclasses import dataclass
from pathlib import Path

from neckline.io.cases import Case, find_cases
from neckline.io.tables import Table, write_csv
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, silent
from neckline.outcome.record import recorded_outputs
from neckline.outcome.staging import clear_staging
from neckline.outcome.whole import finishing, replacing
from neckline.parallel.cluster import Cluster
from neckline.parallel.steps import Failure, Step
from neckline.parallel.workers import started
from neckline.workflows.cohort_case import CaseContourer, case_files
from neckline.workflows.contour import Settings

CASES_FILE = "neckline-cases.csv"


@dataclass(frozen=True)
class CaseOutcome:
    name: str
    findings: tuple[Finding, ...] = ()
    error: str | None = None
    kept: bool = False  # an earlier run had done it

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)


def contour_cases(
    folder: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    overwrite: bool = False,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress = silent,
) -> list[CaseOutcome]:
    """Each case's result goes to `out/CASE`, unless it is there. A case that fails is reported, and the rest go on."""
    settings, out = settings or Settings(), Path(out).absolute()
    if settings.structures:
        raise RefusedError("--structures belongs to one CT, but this is a folder of cases. Contour them one by one.")
    settings.loaded  # noqa: B018 (a bad model or template is refused once, not per case)
    cases = [case for case in find_cases(Path(folder).absolute()) if case.ct.resolve() != out.resolve()]
    if not cases:
        raise RefusedError("No cases were found. Give a folder with a sub-folder, zip, NIfTI or NRRD file per case.")
    contourer = CaseContourer(settings, out, overwrite)
    _clear(out, cases)
    if not overwrite and (others := sum(contourer.was_made_otherwise(case) for case in cases)):
        raise RefusedError(
            f"The output folder already holds {others} of these cases, made with other settings, models or another "
            "release, or one by one. Choose another, or add --overwrite."
        )
    # Progress may go to a log, and a case's name may be a patient's.
    step = Step("Cases: {done} of {total}", contourer, case_files, contourer.needs, "Run it alone for details.")
    outcomes: dict[int, CaseOutcome] = {}
    try:
        with finishing(), started(jobs, cluster, out) as workers:
            out.mkdir(parents=True, exist_ok=True)
            for number, result in workers.each(step, cases, progress):
                name = cases[number].name
                outcomes[number] = (
                    _failed(name, result.cause, out)
                    if isinstance(result, Failure)
                    else CaseOutcome(name, result.findings, kept=result.kept)
                )
    finally:
        _clear(out, cases)
    in_order = [outcomes[number] for number in range(len(cases))]
    _write_cases(out, in_order)
    return in_order


def _clear(out: Path, cases: list[Case]) -> None:
    for folder in (out, *(out / case.name for case in cases)):
        clear_staging(folder)


def _failed(name: str, cause: str, out: Path) -> CaseOutcome:
    stale = "Its folder still holds the result of an earlier run. " if recorded_outputs(out / name) else ""
    return CaseOutcome(name, error=stale + cause)


def _write_cases(out: Path, outcomes: list[CaseOutcome]) -> None:
    """A log knows each case by its number alone. This is the key."""
    rows = [
        {"number": number, "case": each.name, "state": "failed", "cause": each.error}
        if each.error
        else {"number": number, "case": each.name, "state": "kept" if each.kept else "contoured"}
        | {"problems": each.count(Severity.PROBLEM), "checks": each.count(Severity.CHECK)}
        for number, each in enumerate(outcomes, start=1)
    ]
    try:
        with replacing(out / CASES_FILE) as beside:
            write_csv(beside, Table(("number", "case", "state", "problems", "checks", "cause"), rows))
    except OSError as error:
        raise RefusedError(
            f"Cannot write {CASES_FILE}: {error.strerror}. Close it if it is open, and run again: finished cases are "
            "kept."
        ) from error
