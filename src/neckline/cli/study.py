"""`neckline study`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neckline.cli.cohorts import WAIT_S, Address, Jobs, TlsCa, TlsCert, TlsKey, Wait, cluster_at, end_with_failures
from neckline.cli.console import progress_bar, say, show_findings
from neckline.cli.options import Aliases, IgnoreFrame, Lattice, Out, PerSlice, SharedSlices, Tolerance, ToleranceFile
from neckline.outcome.findings import Finding, Severity

if TYPE_CHECKING:
    from neckline.workflows.study import Studied


def study(
    study: Annotated[Path, typer.Argument(help="A folder of PATIENT/SOURCE folders or files, or a TOML file.")],
    out: Out,
    reference: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="The source that the others are compared with.")
    ] = None,
    export: Annotated[bool, typer.Option("--export", help="Also write the contours without identifiers.")] = False,
    aliases: Aliases = None,
    tolerance: Tolerance = None,
    tolerances: ToleranceFile = None,
    lattice: Lattice = False,
    shared_slices: SharedSlices = False,
    per_slice: PerSlice = False,
    ignore_frame: IgnoreFrame = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Update an earlier result, keeping edited names and ratings.")
    ] = False,
    jobs: Jobs = None,
    cluster: Address = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    cluster_wait: Wait = WAIT_S,
) -> None:
    """Audit and compare any number of vendors or readers against a reference, over many patients."""
    from neckline.workflows.study import study as run

    files = {"aliases": aliases, "tolerances": tolerances}
    flags = {"lattice": lattice, "shared_slices": shared_slices, "per_slice": per_slice, "ignore_frame": ignore_frame}
    overrides: dict[str, Any] = {name: value for name, value in {"reference": reference, **flags}.items() if value}
    if tolerances or tolerance is not None:
        overrides |= {"tolerances": "", "tolerance_mm": tolerance}
    overrides |= {name: str(path.absolute()) for name, path in files.items() if path}
    remote = cluster_at(cluster, tls_ca, tls_cert, tls_key, cluster_wait)
    with progress_bar() as progress:
        studied = run(
            study, out, export=export, overwrite=overwrite, jobs=jobs, cluster=remote, progress=progress, **overrides
        )
    _show(studied, out)
    end_with_failures(studied.failed)


def _show(studied: Studied, out: Path) -> None:
    from neckline.study.findings import TITLES

    cohort = studied.results.cohort
    urgent = [each for each in studied.results.findings if each.severity is not Severity.NOTE]
    counts = Counter((each.severity, each.code) for each in urgent if each.code != "patient-failed")
    messages = {each.code: each.message for each in urgent}
    show_findings(
        Finding(severity, code, f"{TITLES[code]}: {count}" if code in TITLES else messages[code])
        for (severity, code), count in counts.items()
    )
    say(f"Compared {', '.join(cohort.tested)} with {cohort.reference}.")
    say(
        f"Structures: {len(cohort.structures)}. Patients: {len(cohort.patients)}, unchanged since the last run: "
        f"{len(cohort.patients) - studied.patients_read}. Pairs of contours measured: {studied.pairs_measured}."
    )
    if studied.kept:
        say("The earlier result was left as it is. Add --overwrite to write it again, with any new ratings.")
    say(f"Start with {out / 'report.html'}, and check the names in {out / 'names.csv'}")
    if studied.exported:
        say(f"The contours without identifiers are up to date in {out / 'export'}")
    say(f"Who each pseudonym is: {out / 'private' / 'patients.csv'}")
