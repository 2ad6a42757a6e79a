"""`neckline targets` and `neckline protocols`."""

from pathlib import Path
from typing import Annotated

import typer

from neckline.cli.console import progress_bar, say, show_findings, show_structures
from neckline.cli.options import Aliases, Also, Format, Keyhole, Out, Overwrite, Series, TemplateFile


def targets(
    ct: Annotated[Path, typer.Argument(help="A DICOM folder or zip, or a NIfTI or NRRD file.")],
    structures: Annotated[Path, typer.Option(help="The GTVs, and any anatomy that you have drawn.")],
    out: Out,
    protocol: Annotated[str | None, typer.Option(help="A name from `neckline protocols`, or a TOML file.")] = None,
    model: Annotated[
        list[Path] | None, typer.Option(help="In its place, a model from `train target`. Repeat it for more levels.")
    ] = None,
    t_category: Annotated[str | None, typer.Option(metavar="1-4", help="The T category, not the stage.")] = None,
    site: Annotated[str | None, typer.Option(help="Where a protocol covers several.")] = None,
    n_category: Annotated[str | None, typer.Option(help="0, 1, 2, 2a, 2b, 2c or 3.")] = None,
    ene: Annotated[str, typer.Option(metavar="yes|no|unknown", help="Extranodal extension.")] = "unknown",
    invaded: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="An invaded structure or place, or `none`. Repeat it.", show_default="unknown"
        ),
    ] = None,
    postoperative: Annotated[bool, typer.Option("--postoperative", help="There are no rules for this.")] = False,
    gtvp: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The primary GTV. It may hold nodes too.")
    ] = None,
    gtvn: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A nodal GTV. Repeat it.")] = None,
    small_node: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="A small node for the lower dose, by name or number.")
    ] = None,
    audit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=high|mid|low]", help="Your own CTV, to hold against the protocol."),
    ] = None,
    versus: Annotated[
        str | None, typer.Option(metavar="PROTOCOL", help="A second protocol, to show beside it.")
    ] = None,
    parts: Annotated[bool, typer.Option("--parts", help="Also write the primary and nodal parts.")] = False,
    shells: Annotated[bool, typer.Option("--shells", help="Also write each CTV without those of higher dose.")] = False,
    ptv: Annotated[float | None, typer.Option(metavar="MM", help="Also write PTVs with this margin.")] = None,
    probability: Annotated[bool, typer.Option("--probability", help="Also write a model's probability map.")] = False,
    anatomy_model: Annotated[list[Path] | None, typer.Option(help="As --model in `contour`.")] = None,
    template: TemplateFile = None,
    also: Also = None,
    aliases: Aliases = None,
    format: Format = None,
    overwrite: Overwrite = False,
    series: Series = None,
    keyhole: Keyhole = False,
) -> None:
    """Build clinical target volumes around drawn GTVs by a guideline, or by a model of your own habits."""
    from neckline.workflows.contour import Settings
    from neckline.workflows.targets import Request
    from neckline.workflows.targets import targets as run
    from neckline.workflows.targets_export import Extras

    request = Request(
        protocol,
        t_category,
        site,
        n_category,
        ene,
        invaded or (),
        postoperative,
        gtvp or (),
        gtvn or (),
        small_node or (),
        audit or (),
        versus,
        Extras(parts, shells, ptv, probability),
        model or (),
    )
    settings = Settings(anatomy_model or (), template, format, series, keyhole, also or (), aliases=aliases)
    with progress_bar() as progress:
        result = run(ct, structures, out, request, settings, overwrite=overwrite, progress=progress)
    show_findings(result.findings)
    show_structures(structure for structure in result.structures if structure.kind in ("GTV", "CTV", "PTV"))
    for each in result.audits:
        say(f"{each.title}, Dice: {', '.join(f'{name} {score.dice:.2f}' for name, score in each.scores.items())}")
    say(f"Review every contour before use. Start with {out / 'report.html'}")


def protocols(name: Annotated[str | None, typer.Argument(help="Print this one, to copy and change.")] = None) -> None:
    """List the protocols for `targets`, or print one."""
    from neckline.targets.protocol_files import protocol_path, read_protocol, shipped_parts, shipped_protocols
    from neckline.targets.protocol_text import read_text

    if name:
        if name not in shipped_parts():
            read_protocol(name)
        typer.echo(read_text(shipped_parts().get(name) or protocol_path(name)), nl=False)
        return
    for each in shipped_protocols():
        protocol = read_protocol(each)
        say(f"{each:<20}{protocol.title}. For: {', '.join(protocol.sites)}")
    for each in shipped_parts():
        say(f"{each:<20}A part that protocols include. A copy beside your protocol is used in its place.")
