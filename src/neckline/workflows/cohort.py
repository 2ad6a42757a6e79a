"""Contouring every case in a folder."""

from dataclasses import dataclass
from pathlib import Path

from neckline.io.cases import find_cases
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import recorded_outputs
from neckline.workflows.contour import Settings, contour


@dataclass(frozen=True)
class CaseOutcome:
    name: str
    findings: tuple[Finding, ...] = ()
    error: str | None = None


def contour_cases(
    folder: Path, out: Path, settings: Settings | None = None, *, overwrite: bool = False, progress: Progress = silent
) -> list[CaseOutcome]:
    """Each case's result goes to `out/CASE`. A case that fails is reported, and the rest go on."""
    settings, out = settings or Settings(), Path(out)
    if settings.structures:
        raise RefusedError("--structures belongs to one CT, but this is a folder of cases. Contour them one by one.")
    settings.loaded  # noqa: B018 (a bad model or template is refused once, not per case)
    cases = [case for case in find_cases(Path(folder)) if case.ct.resolve() != out.resolve()]
    if not cases:
        raise RefusedError("No cases were found. Give a folder with a sub-folder, zip, NIfTI or NRRD file per case.")
    if not overwrite and (done := sum(bool(recorded_outputs(out / case.name)) for case in cases)):
        raise RefusedError(
            f"The output folder already holds {done} of these cases. Choose another, or add --overwrite."
        )
    outcomes = []
    for number, case in enumerate(cases):
        # Progress may go to a log, and a case's name may be a patient's.
        report = part_of(
            progress, number / len(cases), (number + 1) / len(cases), f"Case {number + 1} of {len(cases)}: "
        )
        try:
            result = contour(case.ct, out / case.name, settings, overwrite=overwrite, progress=report)
            outcomes.append(CaseOutcome(case.name, result.findings))
        except RefusedError as error:
            outcomes.append(_failed(case.name, str(error), out))
        except Exception as error:
            outcomes.append(_failed(case.name, f"Unexpected {type(error).__name__}. Run it alone for details.", out))
    return outcomes


def _failed(name: str, cause: str, out: Path) -> CaseOutcome:
    stale = " Its folder still holds the result of an earlier run." if recorded_outputs(out / name) else ""
    return CaseOutcome(name, error=cause + stale)
