"""`neckline train target`."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import progress_bar
from neckline.cli.cores import spare_cores
from neckline.cli.options import Aliases, Out, Overwrite
from neckline.cli.train import finish, tell


def target(
    dataset: Annotated[Path, typer.Argument(help="A data set, or a folder of cases.")],
    sources: Annotated[list[str], typer.Option("--from", metavar="GTV", help="Such as GTVp and GTVn. Repeat it.")],
    targets: Annotated[
        list[str],
        typer.Option("--to", metavar="CTV", help="The target to learn. Further ones are joined where a case has them."),
    ],
    out: Out,
    name: Annotated[str | None, typer.Option(help="Of what the model draws.", show_default="the first --to")] = None,
    site: Annotated[str | None, typer.Option(help="The site of all cases, such as tonsil.")] = None,
    sites: Annotated[Path | None, typer.Option(help="A table with the columns case and site.")] = None,
    test: Annotated[Path | None, typer.Option(help="Further cases, only to validate on.")] = None,
    recipe: Annotated[str, typer.Option(help="`standard`, `cardenas-2018`, or a TOML file.")] = "standard",
    folds: Annotated[
        int | None, typer.Option(help="3 or more, or 0 to leave out one patient at a time.", show_default="5")
    ] = None,
    reach: Annotated[
        float | None, typer.Option(metavar="MM", help="How far from the tumour.", show_default="50, or as drawn")
    ] = None,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps the cases' anatomy for later runs.")] = None,
    aliases: Aliases = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn a target volume from your own GTVs and CTVs, and test it against margins. Run it again to resume."""
    spare_cores()
    from neckline.workflows.train_target import Request, train_target

    request = Request(sources, targets, name, site, sites, test, recipe, folds, reach, cache, aliases)
    with progress_bar() as progress:
        trained = train_target(dataset, out, request, overwrite=overwrite, progress=progress, tell=tell)
    use = f"Read {out / 'report.html'}, and try it with: neckline targets CT --structures GTVS -o OUT --model {out}"
    finish("\n".join([*trained.validation.summary(), use]), trained.findings)
