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
Aliases = Annotated[Path | None, typer.Option(help="TOML file of the clinic's own names, which win.")]
IgnoreFrame = Annotated[
    bool, typer.Option("--ignore-frame", help="Accept structures from another DICOM frame of reference.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="MM", help="One tolerance for surface Dice and added path.", show_default="one per organ"),
]
ToleranceFile = Annotated[Path | None, typer.Option(help="TOML file of the clinic's own tolerance for each organ.")]
Lattice = Annotated[bool, typer.Option("--lattice", help="Resample to 1 mm cubes and measure between border voxels.")]
SharedSlices = Annotated[bool, typer.Option("--shared-slices", help="Score only the slices that hold both contours.")]
PerSlice = Annotated[bool, typer.Option("--per-slice", help="Measure distances within each slice, in 2D.")]
TemplateFile = Annotated[
    Path | None, typer.Option(help="A TOML file that chooses structures, local names and colours.")
]
Also = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A structure that comes on request, such as clivus, or `all`. Repeat it."),
]
