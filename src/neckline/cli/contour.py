"""`neckline contour` and `neckline demo`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neckline.cli.cohorts import WAIT_S, Address, Jobs, TlsCa, TlsCert, TlsKey, Wait, cluster_at, end_with_failures
from neckline.cli.console import progress_bar, say, show_findings, show_structures
from neckline.cli.options import Aliases, Also, Format, Keyhole, Out, Overwrite, Series, TemplateFile
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Severity

if TYPE_CHECKING:
    from neckline.workflows.cohort import CaseOutcome
    from neckline.workflows.contour import Contoured


def contour(
    ct: Annotated[Path, typer.Argument(help="A DICOM folder or zip, a NIfTI or NRRD file, or a folder of cases.")],
    out: Out,
    model: Annotated[
        list[Path] | None,
        typer.Option(
            help="A name from `neckline models list`, or a folder. Repeat it: the first to have a structure wins."
        ),
    ] = None,
    template: TemplateFile = None,
    also: Also = None,
    structures: Annotated[
        Path | None, typer.Option(help="Contours that you already have for this CT. They win over the models'.")
    ] = None,
    aliases: Aliases = None,
    format: Format = None,
    overwrite: Overwrite = False,
    series: Series = None,
    keyhole: Keyhole = False,
    jobs: Jobs = None,
    cluster: Address = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    cluster_wait: Wait = WAIT_S,
) -> None:
    """Contour a head-and-neck planning CT, or every case in a folder."""
    from neckline.io.cases import is_cohort
    from neckline.workflows.cohort import contour_cases
    from neckline.workflows.contour import Settings
    from neckline.workflows.contour import contour as contour_one

    settings = Settings(model or (), template, format, series, keyhole, also or (), structures, aliases)
    remote = cluster_at(cluster, tls_ca, tls_cert, tls_key, cluster_wait)
    if is_cohort(ct):
        with progress_bar() as progress:
            outcomes = contour_cases(
                ct, out, settings, overwrite=overwrite, jobs=jobs, cluster=remote, progress=progress
            )
        _show_cases(outcomes, out)
    elif remote:
        raise RefusedError("--cluster is for a folder of cases, and this is none. Check the path, or leave it out.")
    else:
        with progress_bar() as progress:
            result = contour_one(ct, out, settings, overwrite=overwrite, progress=progress)
        _show_result(result, out)


def demo(out: Out = Path("neckline-demo"), overwrite: Overwrite = False) -> None:
    """Contour a built-in patient, the average of many, and build targets around a made-up tumour."""
    from neckline.workflows.demo import demo as run

    with progress_bar() as progress:
        result = run(out, overwrite=overwrite, progress=progress)
    _show_result(result, out)
    say(f"Targets for a made-up T3 N1 nasopharyngeal tumour are in {out / 'targets' / 'report.html'}")


def _show_result(result: Contoured, out: Path) -> None:
    show_findings(result.findings)
    show_structures(result.structures)
    say(f"Review every contour before use. Start with {out / 'report.html'}")


def _show_cases(outcomes: list[CaseOutcome], out: Path) -> None:
    from neckline.workflows.cohort import CASES_FILE

    # What does not go to a terminal may be a log, and a case's name may be a patient's.
    named = {each.name if sys.stdout.isatty() else f"Case {number}": each for number, each in enumerate(outcomes, 1)}
    failed = {name: each.error for name, each in named.items() if each.error}
    for name, each in named.items():
        if name not in failed:
            problems, checks = each.count(Severity.PROBLEM), each.count(Severity.CHECK)
            say(f"{name}: done, with {problems} problem(s) and {checks} to check")
    say(
        f"{len(outcomes) - len(failed)} of {len(outcomes)} cases were contoured into {out}, "
        f"{sum(each.kept for each in outcomes)} of them by an earlier run. Review every contour before use."
    )
    say(f"Each case's number, name and state: {out / CASES_FILE}")
    end_with_failures(failed)
