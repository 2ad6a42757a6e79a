"""`neckline convert`."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import say, show_findings
from neckline.cli.options import Format, IgnoreFrame, Keyhole, Out, Overwrite, Series


def convert(
    structures: Annotated[Path, typer.Argument(help="An RTSTRUCT, a DICOM SEG, a label map, or a folder of masks.")],
    ct: Annotated[Path, typer.Option(help="Their CT: a DICOM folder or zip, or a NIfTI or NRRD file.")],
    out: Out,
    format: Format = None,
    overwrite: Overwrite = False,
    series: Series = None,
    keyhole: Keyhole = False,
    ignore_frame: IgnoreFrame = False,
) -> None:
    """Convert structures between RTSTRUCT, DICOM SEG and masks, keeping their names."""
    from neckline.workflows.convert import convert as run

    found, findings = run(
        structures, ct, out, format, overwrite=overwrite, series=series, keyhole=keyhole, ignore_frame=ignore_frame
    )
    show_findings(findings)
    say(f"Wrote {len(found)} structure{'s' * (len(found) != 1)}.")
