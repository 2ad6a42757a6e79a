"""What the commands print. Users' text goes out as text, never as markup."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from neckline.outcome.findings import Finding, Severity, for_reading

if TYPE_CHECKING:
    from neckline.geometry import Structure

_COLOURS = {Severity.PROBLEM: "red", Severity.CHECK: "yellow", Severity.NOTE: None}


def prepare_streams() -> None:
    """Windows writes a file or pipe in its local code page, and a name beyond that would end the run."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def printable(text: str) -> str:
    """Control characters in a name must not drive the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def say(text: str, *, error: bool = False) -> None:
    typer.echo(printable(text), err=error)


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in for_reading(findings):
        label = typer.style(f"{finding.severity.capitalize()}:", fg=_COLOURS[finding.severity], bold=True)
        typer.echo(f"{label} {printable(finding.message)}")


def show_structures(structures: Iterable["Structure"]) -> None:
    for structure in structures:
        mark, volume_cc = "" if structure.origin == "predicted" else f"  {structure.origin}", structure.volume_cc
        say(f"  {structure.name:<17}{volume_cc:9.{1 if volume_cc >= 1 else 2}f} cc{mark}")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a function of (activity, share done): a bar on a terminal, a line per activity in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)

        def report(activity: str, share: float) -> None:
            if not console.is_terminal and activity != bar.tasks[0].description:
                say(f"{share:4.0%} {activity}", error=True)
            bar.update(task, description=printable(activity), completed=share)

        yield report
