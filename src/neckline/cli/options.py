"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.io.formats import StructureFormat

Out = Annotated[Path, typer.Option("--out", "-o", help="Folder for the result.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in that folder.")]
Series = Annotated[str | None, typer.Option(help="Series number or UID, where a folder holds several CTs.")]
Format = Annotated[
    StructureFormat | None, typer.Option(help="What to write.", show_default="rtstruct for a DICOM CT, else nifti")
]
Keyhole = Annotated[
    bool, typer.Option("--keyhole", help="Join each hole to its outer contour, for systems that fill holes.")
]
