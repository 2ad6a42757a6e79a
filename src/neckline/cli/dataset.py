"""`neckline dataset`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import progress_bar, say, show_findings
from neckline.cli.options import Aliases, Out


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
    workers: Annotated[
        int | None, typer.Option(min=1, help="Cases read at once.", show_default="one per core, up to 8")
    ] = None,
) -> None:
    """Turn an archive into a data set for training. Run it again after editing its tables, or to resume."""
    from neckline.workflows.dataset import dataset as run

    with progress_bar() as progress:
        prepared = run(archive, out, test_share=held_out, aliases=aliases, workers=workers, progress=progress)
    show_findings(prepared.findings)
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
    if prepared.failed or not used:
        raise typer.Exit(1)
