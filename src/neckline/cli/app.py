"""The `neckline` command. Each command imports its workflow when it runs, so that `--help` is instant."""

import gc
import sys
from typing import Annotated

import typer

from neckline import __version__
from neckline.cli import (
    compare,
    contour,
    convert,
    dataset,
    models,
    names,
    review,
    serve,
    study,
    targets,
    train,
    train_target,
)
from neckline.cli.console import prepare_streams, say
from neckline.outcome.errors import RefusedError

# Plain tracebacks: Typer's own would print local variables, and with them patients' names.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    contour.demo,
    contour.contour,
    targets.targets,
    targets.protocols,
    convert.convert,
    compare.compare,
    study.study,
    dataset.dataset,
    names.names,
    review.review,
    serve.serve,
    serve.queue,
):
    app.command()(command)

training = typer.Typer(no_args_is_help=True, help="Train a model on your own cases.")
training.command()(train.organs)
training.command()(train_target.target)
training.command()(train.pack)
app.add_typer(training, name="train")
app.add_typer(models.models, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"neckline {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Head-and-neck radiotherapy contouring. Not a cleared medical device: a clinician reviews every contour."""


def main() -> None:
    # Imports make a great many objects and no garbage. Searching them, also at exit, costs a short run a tenth.
    gc.set_threshold(50_000)
    prepare_streams()
    try:
        app(prog_name="neckline")
    except RefusedError as error:
        say(f"Error: {error}", error=True)
        sys.exit(2)
    except MemoryError:
        say("Error: There is not enough memory for this input. Crop it, or close other programs.", error=True)
        sys.exit(2)
    finally:
        gc.freeze()
