"""`neckline dataset`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.cohorts import WAIT_S, Address, TlsCa, TlsCert, TlsKey, Wait, cluster_at, end_with_failures
from neckline.cli.console import progress_bar, say, show_findings
from neckline.cli.options import Aliases, Out
from neckline.outcome.findings import Severity


def dataset(
    archive: Annotated[Path, typer.Argument(help="DICOM exports, case folders or an nnU-Net raw data set.")],
    out: Out,
    held_out: Annotated[
        float | None,
        typer.Option(
            "--held-out",
            metavar="SHARE",
            help="Share of the patients that is held out for testing.",
            show_default="0.2",
        ),
    ] = None,
    aliases: Aliases = None,
    proposals: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A node's record of proposals, to set aside contours that nobody edited."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            "--workers",
            "-j",
            min=1,
            metavar="N",
            help="Cases at once.",
            show_default="one per core up to 8, or one per Dask worker",
        ),
    ] = None,
    cluster: Address = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    cluster_wait: Wait = WAIT_S,
) -> None:
    """Turn an archive into a data set for training. Run it again after editing its tables, or to resume."""
    from neckline.workflows.dataset import dataset as run

    remote = cluster_at(cluster, tls_ca, tls_cert, tls_key, cluster_wait)
    with progress_bar() as progress:
        prepared = run(
            archive,
            out,
            test_share=held_out,
            aliases=aliases,
            proposals=proposals,
            jobs=jobs,
            cluster=remote,
            progress=progress,
        )
    in_table = (Severity.PROBLEM, "case-skipped")
    show_findings(each for each in prepared.findings if (each.severity, each.code) != in_table)
    used = [entry for entry in prepared.entries if entry.is_used]
    uses, patients = Counter(entry.use.value for entry in used), {entry.patient for entry in used}
    say(
        f"Cases: {len(used)}, of {len(patients)} patients; {uses['train']} to train on and {uses['test']} held out. "
        f"Read in this run: {prepared.cases_read}."
    )
    structures = {label.structure for label in prepared.labels if label.is_used}
    say(f"Structures: {len(structures)}. Suspect labels: {len(prepared.suspects)}.")
    say(f"Start with {out / 'report.html'}, and confirm the names in {out / 'names.csv'}")
    say(f"Who each pseudonym is: {out / 'private' / 'patients.csv'}")
    end_with_failures(prepared.failed)
    if not used:
        raise typer.Exit(1)
