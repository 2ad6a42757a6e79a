"""`neckline review`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import say, show_findings

_NEXT_STEP = "Run `neckline study` again with --overwrite to bring the report up to date."


def review(
    out: Annotated[Path, typer.Argument(help="The output folder of `neckline study`.")],
    scale: Annotated[
        int | None, typer.Option(metavar="3|5", help="Points of the rating scale.", show_default="as before, else 3")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this computer only.", show_default="any")] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the link in the default browser.")] = False,
    spreadsheet: Annotated[
        Path | None, typer.Option("--import", help="Import ratings or contouring times from CSV or xlsx instead.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let the import replace earlier entries.")] = False,
) -> None:
    """Rate a study's contours in the browser, blind to their source."""
    if spreadsheet:
        _import(out, spreadsheet, scale, overwrite)
    else:
        _serve(out, scale, port, open_browser)
    say(_NEXT_STEP)


def _serve(out: Path, scale: int | None, port: int, open_browser: bool) -> None:
    from neckline.web.review import review_app
    from neckline.web.server import LocalServer
    from neckline.workflows.review import Review

    session = Review(out, scale)
    show_findings(session.findings)
    server = LocalServer(review_app(session, lambda message: say(f"Error: {message}", error=True)), port)
    say(f"Contours to rate on the {session.scale}-point scale: {len(session)}. Open this link on this computer:")
    say(f"\n  {server.url}\n\nEach score is saved at once. Ctrl+C stops.")
    if open_browser:
        typer.launch(server.url)
    server.run()


def _import(out: Path, spreadsheet: Path, scale: int | None, overwrite: bool) -> None:
    from neckline.study.rating_scales import SCALES
    from neckline.workflows.ratings_import import import_ratings

    ratings, times = import_ratings(out, spreadsheet, scale, overwrite=overwrite)
    say(f"Ratings imported: {len(ratings)}")
    # In words, so that a sheet on which 1 was the best score is noticed.
    for (points, score), count in sorted(Counter((each.scale, each.score) for each in ratings).items()):
        say(f"  {score} of {points}, {SCALES[points][score - 1].label}: {count}")
    say(f"Times imported: {len(times)}")
    for source, count in sorted(Counter(each.contour.source for each in times).items()):
        minutes = sum(each.minutes for each in times if each.contour.source == source)
        say(f"  {source}: {count}, with {minutes:g} minutes in all")
