"""`neckline compare`."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import say, show_findings
from neckline.cli.cores import spare_cores
from neckline.cli.options import (
    Aliases,
    IgnoreFrame,
    Lattice,
    Out,
    Overwrite,
    PerSlice,
    Series,
    SharedSlices,
    Tolerance,
    ToleranceFile,
)
from neckline.outcome.errors import RefusedError


def compare(
    reference: Annotated[Path, typer.Argument(help="An RTSTRUCT, a DICOM SEG, a label map, or a folder of masks.")],
    test: Annotated[Path, typer.Argument(help="The structures to judge, in any of those forms.")],
    out: Out,
    ct: Annotated[Path | None, typer.Option(help="Their CT, for its slice positions and the pictures.")] = None,
    dose: Annotated[Path | None, typer.Option(help="An RTDOSE, or a NIfTI or NRRD file in Gy.")] = None,
    pair: Annotated[
        list[str] | None, typer.Option(metavar="REFERENCE=TEST", help="Pair two structures by name. May be repeated.")
    ] = None,
    aliases: Aliases = None,
    tolerance: Tolerance = None,
    tolerances: ToleranceFile = None,
    lattice: Lattice = False,
    shared_slices: SharedSlices = False,
    per_slice: PerSlice = False,
    overwrite: Overwrite = False,
    series: Series = None,
    ignore_frame: IgnoreFrame = False,
) -> None:
    """Measure how well one set of contours agrees with a reference, in shape and in dose."""
    spare_cores()
    from neckline.metrics.settings import MetricSettings, chosen_tolerances
    from neckline.workflows.compare import compare as run

    rows, findings = run(
        reference,
        test,
        out,
        MetricSettings(chosen_tolerances(tolerances, tolerance), lattice, shared_slices, per_slice),
        ct=ct,
        dose=dose,
        aliases=aliases,
        pairs=[_split(each) for each in pair or []],
        overwrite=overwrite,
        series=series,
        ignore_frame=ignore_frame,
    )
    width = max((len(row.match.name) for row in rows), default=0)
    for row in rows:
        found = row.agreement
        scores = f"Dice {found.dice:.3f}  surface Dice {found.surface_dice:.3f}  HD95 {found.hd95_mm:5.1f} mm"
        say(f"{row.match.name:<{width}}  {scores if found.status == 'compared' else found.status}")
    show_findings(findings)
    say(f"Wrote metrics.csv{', dvh.csv' if dose else ''} and report.html.")


def _split(pair: str) -> tuple[str, str]:
    reference, _, test = (part.strip() for part in pair.partition("="))
    if not (reference and test):
        raise RefusedError(f"--pair {pair!r} is not two names. Write the reference's name, =, and the test's name.")
    return reference, test
