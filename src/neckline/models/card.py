"""What a user should know of an imported model, as Markdown that also reads well in a terminal."""

from neckline.models.imported import ImportedDescription
from neckline.models.listing import Listing, Part

_UNMEASURED = (
    "neckline has not measured its accuracy. On every scan it is checked against the built-in model, which catches "
    "gross faults only. Commission it with `neckline study` before use."
)


def licence_text(listing: Listing) -> str:
    if not (licence := listing.licence):
        return "Licence: not stated."
    return "\n".join(
        filter(None, (f"Licence: {licence.name} {licence.address}".strip(), licence.terms, licence.credit))
    )


def mapping_text(listing: Listing) -> str:
    """A line for each structure, and one for the labels that give none."""
    width = max(map(len, listing.structures))
    lines = [f"{name:<{width}}  from {_recipe(part)}" for name, part in listing.structures.items()]
    used = {label for part in listing.structures.values() for label in part.labels}
    if unused := [label for label in listing.labels.values() if label not in used]:
        lines.append(f"Not used: {', '.join(unused)}")
    return "\n".join(f"    {line}" for line in lines)


def listed_card(listing: Listing, converted: ImportedDescription | None = None) -> str:
    facts = [f"- Rank {listing.rank}: the lowest draws a structure that several models have."]
    facts += (
        [f"- {file.address} ({file.bytes / 1e6:,.0f} MB)" for file in listing.archive.files] if listing.archive else []
    )
    if handling := listing.handling or (converted and converted.handling):
        mirroring = "with" if handling.mirror_axes else "without"
        facts.append(f"- It is fed in the orientation {handling.orientation}, {mirroring} mirroring.")
    for part in converted.configurations if converted else ():
        spacing = " x ".join(f"{mm:.3g}" for mm in part.spacing_mm)
        facts.append(f"- nnU-Net v{part.version}, {part.name}: {len(part.folds)} fold(s) at {spacing} mm.")
    facts += [f"- {note}" for note in listing.notes]
    parts = f"# {listing.name}", listing.title, licence_text(listing), _UNMEASURED, "\n".join(facts)
    return "\n\n".join(filter(None, (*parts, "## Structures", mapping_text(listing)))) + "\n"


def _recipe(part: Part) -> str:
    steps = [
        " + ".join(part.labels),
        part.own_side and "divided at the midline",
        part.down_to and f"down to the end of {part.down_to}",
        part.below and f"below {part.below}",
        part.fill_holes and "holes filled",
        part.clear_of and f"without {' and '.join(part.clear_of)}",
        part.rank is not None and f"rank {part.rank}",
        part.on_request and "on request",
    ]
    return ", ".join(str(step) for step in steps if step)
