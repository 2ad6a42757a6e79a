"""`neckline train`."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import progress_bar, say, show_findings
from neckline.cli.options import Aliases, Out, Overwrite
from neckline.outcome.findings import Finding, Severity

_RECIPE_HELP = "`quick`, `standard`, or a TOML file."
Structures = Annotated[
    list[str] | None, typer.Option("--structure", help="A structure to learn; repeat it.", show_default="every organ")
]


def organs(
    dataset: Annotated[Path, typer.Argument(help="A folder of cases, or the folder that `train pack` wrote.")],
    out: Out,
    recipe: Annotated[str | None, typer.Option(help=_RECIPE_HELP, show_default="standard on a GPU, else quick")] = None,
    structure: Structures = None,
    aliases: Aliases = None,
    minutes: Annotated[float | None, typer.Option(help="Shorten the recipe to this much training time.")] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Discard an unfinished run.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train an organ model on partly labelled cases. Run the same command again to resume after a stop."""
    from neckline.workflows.train import train_organs

    with progress_bar() as progress:
        description, findings = train_organs(
            dataset,
            out,
            recipe=recipe,
            structures=structure or (),
            aliases=aliases,
            minutes=minutes,
            restart=restart,
            overwrite=overwrite,
            progress=progress,
        )
    learned = ", ".join(f"{output.name} ({output.cases} cases)" for output in description.outputs)
    _finish(
        f"Trained {learned}. Its accuracy is not measured yet. Try it with: neckline contour CT -o OUT --model {out}",
        findings,
    )


def pack(
    dataset: Annotated[Path, typer.Argument(help="A folder of cases.")],
    out: Out,
    recipe: Annotated[str, typer.Option(help=_RECIPE_HELP)] = "standard",
    structure: Structures = None,
    aliases: Aliases = None,
    overwrite: Overwrite = False,
) -> None:
    """Pack cases into one compact file without identifiers, to train on another machine."""
    from neckline.workflows.train import pack_cases

    with progress_bar() as progress:
        findings = pack_cases(
            dataset,
            out,
            recipe=recipe,
            structures=structure or (),
            aliases=aliases,
            overwrite=overwrite,
            progress=progress,
        )
    _finish(f"Packed. Train with: neckline train organs {out} -o MODEL", findings)


def _finish(message: str, findings: list[Finding]) -> None:
    show_findings(findings)
    say(message)
    if any(finding.severity is Severity.PROBLEM for finding in findings):
        raise typer.Exit(1)
