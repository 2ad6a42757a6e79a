"""`neckline contour` and `neckline demo`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neckline.cli.console import progress_bar, say, show_findings, show_structures
from neckline.cli.options import Aliases, Also, Format, Keyhole, Out, Overwrite, Series, TemplateFile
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
) -> None:
    """Contour a head-and-neck planning CT, or every case in a folder."""
    from neckline.io.cases import is_cohort
    from neckline.workflows.cohort import contour_cases
    from neckline.workflows.contour import Settings
    from neckline.workflows.contour import contour as contour_one

    settings = Settings(model or (), template, format, series, keyhole, also or (), structures, aliases)
    with progress_bar() as progress:
        run = contour_cases if is_cohort(ct) else contour_one
        result = run(ct, out, settings, overwrite=overwrite, progress=progress)
    if isinstance(result, list):
        _show_cases(result, out)
    else:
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
    for outcome in outcomes:
        problems, checks = (
            sum(f.severity is each for f in outcome.findings) for each in (Severity.PROBLEM, Severity.CHECK)
        )
        say(f"{outcome.name}: {outcome.error or f'done, with {problems} problem(s) and {checks} to check'}")
    failed = sum(outcome.error is not None for outcome in outcomes)
    say(
        f"{len(outcomes) - failed} of {len(outcomes)} cases were contoured into {out}. Review every contour before use."
    )
    if failed:
        raise typer.Exit(1)
