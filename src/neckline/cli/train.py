"""`neckline train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import printable, progress_bar, say, show_findings
from neckline.cli.cores import spare_cores
from neckline.cli.options import Aliases, Out, Overwrite
from neckline.outcome.findings import Finding, Severity


class DesignName(StrEnum):
    VOLUME = "3d"
    AXIAL = "axial"
    THREE_VIEW = "three-view"


_RECIPE_HELP = "`auto`, `quick`, `standard`, `haensch-2019`, or a TOML file."
Structures = Annotated[
    list[str] | None, typer.Option("--structure", help="A structure to learn; repeat it.", show_default="every organ")
]
Folds = Annotated[int | None, typer.Option(help="Cross-validate in this many folds, and average their networks.")]
Design = Annotated[
    DesignName | None,
    typer.Option(help="One 3D network, one on axial slices, or three 2D ones that vote.", show_default="3d"),
]


def organs(
    dataset: Annotated[Path, typer.Argument(help="A data set, a folder of cases, or a pack.")],
    out: Out,
    recipe: Annotated[str | None, typer.Option(help=_RECIPE_HELP, show_default="auto")] = None,
    structure: Structures = None,
    aliases: Aliases = None,
    minutes: Annotated[float | None, typer.Option(help="The training time, for all folds together.")] = None,
    folds: Folds = None,
    design: Design = None,
    start_from: Annotated[str | None, typer.Option(help="`built-in` or a model's folder, to train further.")] = None,
    learning_curve: Annotated[
        bool, typer.Option("--learning-curve", help="Tell whether more cases would help. Takes three times as long.")
    ] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Discard an unfinished run.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train an organ model on partly labelled cases, and validate it. Run the same command again to resume."""
    spare_cores()
    from neckline.workflows.train import train_organs

    with progress_bar() as progress:
        description, findings = train_organs(
            dataset,
            out,
            recipe=recipe,
            structures=structure or (),
            aliases=aliases,
            minutes=minutes,
            folds=folds,
            design=design.value if design else None,
            start_from=start_from,
            learning_curve=learning_curve,
            restart=restart,
            overwrite=overwrite,
            progress=progress,
            tell=tell,
        )
    if description is None:  # a further process of torchrun
        return
    learned = ", ".join(f"{output.name} ({output.cases} cases)" for output in description.outputs)
    read = out / ("report.html" if (out / "report.html").exists() else "model-card.md")
    finish(f"Trained {learned}.\nRead {read}, and try it with: neckline contour CT -o OUT --model {out}", findings)


def pack(
    dataset: Annotated[Path, typer.Argument(help="A data set or a folder of cases.")],
    out: Out,
    recipe: Annotated[str, typer.Option(help=_RECIPE_HELP)] = "standard",
    structure: Structures = None,
    aliases: Aliases = None,
    folds: Folds = None,
    design: Design = None,
    overwrite: Overwrite = False,
) -> None:
    """Pack the training cases into one compact file without identifiers, to train on another machine."""
    spare_cores()
    from neckline.workflows.train import pack_cases

    with progress_bar() as progress:
        findings = pack_cases(
            dataset,
            out,
            recipe=recipe,
            structures=structure or (),
            aliases=aliases,
            folds=folds,
            design=design.value if design else None,
            overwrite=overwrite,
            progress=progress,
        )
    finish(f"Packed. Train with: neckline train organs {out} -o MODEL", findings)


def tell(line: str) -> None:
    print(printable(line), flush=True)  # through sys.stdout, which the progress bar makes room for


def finish(message: str, findings: list[Finding]) -> None:
    show_findings(findings)
    say(message)
    if any(finding.severity is Severity.PROBLEM for finding in findings):
        raise typer.Exit(1)
