"""`neckline models`."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neckline.cli.console import progress_bar, say, show_findings
from neckline.cli.options import Aliases

if TYPE_CHECKING:
    from neckline.models.listing import Listing
    from neckline.workflows.models_import import Added

Folds = Annotated[
    list[str] | None, typer.Option("--fold", metavar="N", help="Take this fold alone, for speed. Repeat it.")
]
Replace = Annotated[bool, typer.Option("--overwrite", help="Replace the model that is there.")]

models = typer.Typer(no_args_is_help=True, help="Install open nnU-Net models, or import your own.")


@models.command("list")
def list_() -> None:
    """List the models that are installed, and those that can be."""
    from neckline.models.store import models_folder
    from neckline.workflows.models import list_models

    rows = list_models()
    width = max(len(row.name) for row in rows)
    for row in rows:
        size = f"{row.download_bytes / 1e6:,.0f} MB" if row.state == "available" else ""
        say(f"{row.name:<{width}}  {row.state:<9}  {size:>8}  {row.licence:<12}  {row.title}")
    say(f"Installed models are in {models_folder()}")


@models.command()
def show(
    model: Annotated[str, typer.Argument(help="A name from the list, a model's folder, or a listing's file.")],
    listing: Annotated[bool, typer.Option("--listing", help="Print its TOML file, to copy and change.")] = False,
) -> None:
    """Show a model's licence, limits and structures."""
    from neckline.workflows.models import listing_text, model_card

    say((listing_text if listing else model_card)(model).rstrip())


@models.command()
def install(
    model: Annotated[str, typer.Argument(help="A name from the list, or a listing's file.")],
    accept_licence: Annotated[bool, typer.Option("--accept-licence", help="Accept it without being asked.")] = False,
    source: Annotated[
        Path | None, typer.Option("--from", help="The published file, or its folder. No connection is opened.")
    ] = None,
    fold: Folds = None,
    overwrite: Replace = False,
) -> None:
    """Download an open model and convert it. Run the same command again to resume. It needs the `train` extra."""
    from neckline.models.card import licence_text
    from neckline.workflows.models_install import install as run

    with ExitStack() as stack:
        bars = []

        def accept(listing: Listing) -> bool:
            say("\n".join([f"{listing.name}: {listing.title}", *listing.notes, "", licence_text(listing)]))
            is_accepted = accept_licence or _confirmed()
            bars.append(stack.enter_context(progress_bar()))  # only now, or it would cover the question
            return is_accepted

        added = run(
            model, accept, source=source, folds=fold or (), overwrite=overwrite, progress=lambda *now: bars[0](*now)
        )
    _show_added(added, is_installed=True)


@models.command("import")
def import_(
    folders: Annotated[list[Path], typer.Argument(help="With nnU-Net's plans and folds. Several are averaged.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write it here, and do not install it.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call it.", show_default="after its folder")] = None,
    listing: Annotated[
        str | None, typer.Option(help="A TOML file with its label map and crop, or an open model's name.")
    ] = None,
    orientation: Annotated[
        str | None, typer.Option(help="Where the axes of its training arrays ran, such as SPL or SAR.")
    ] = None,
    fold: Folds = None,
    aliases: Aliases = None,
    overwrite: Replace = False,
) -> None:
    """Convert a trained nnU-Net. It needs the `train` extra."""
    from neckline.workflows.models_import import import_model

    with progress_bar() as progress:
        added = import_model(
            folders,
            out,
            name=name,
            listing=listing,
            orientation=orientation,
            folds=fold or (),
            aliases=aliases,
            overwrite=overwrite,
            progress=progress,
        )
    _show_added(added, is_installed=out is None)


@models.command()
def remove(name: Annotated[str, typer.Argument(help="An installed model's name.")]) -> None:
    """Remove an installed model, or its unfinished download."""
    from neckline.workflows.models import remove as run

    run(name)
    say(f"Removed {name}.")


def _confirmed() -> bool:
    """No answer, as in a script, is a no."""
    typer.echo("Do you accept this licence? [y/N] ", nl=False)
    return sys.stdin.readline().strip().casefold() in ("y", "yes")


def _show_added(added: Added, *, is_installed: bool) -> None:
    from neckline.models.card import mapping_text
    from neckline.models.listing import LISTING_NAME

    say(mapping_text(added.listing))
    show_findings(added.findings)
    say(f"To change this mapping, edit {added.folder / LISTING_NAME}")
    if is_installed:
        say(f"Installed {added.listing.name}. `neckline contour` and `neckline targets` use it from now on.")
    else:
        say(f"Use it with: neckline contour CT -o OUT --model {added.folder} --model built-in")
