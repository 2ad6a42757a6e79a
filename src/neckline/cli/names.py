"""`neckline names`."""

from typing import Annotated

import typer

from neckline.cli.console import printable
from neckline.cli.options import Aliases


def names(
    given: Annotated[list[str], typer.Argument(metavar="NAME...", help="Structure names, as a clinic writes them.")],
    aliases: Aliases = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the reason as a third column.")] = False,
) -> None:
    """Print each name, a tab, and its TG-263 name, or - where there is no sure match."""
    from neckline.anatomy.names import NameMatcher
    from neckline.anatomy.names_aliases import NO_MATCH

    matcher = NameMatcher(aliases)
    for name in given:
        match = matcher.explain(name)
        columns = [name, match.standard or NO_MATCH, *([match.reason] if explain else [])]
        typer.echo("\t".join(map(_cell, columns)))


def _cell(text: str) -> str:
    """Any kind of space becomes a plain one, so that a tab or a line break cannot shift a column."""
    return printable("".join(" " if character.isspace() else character for character in text))
