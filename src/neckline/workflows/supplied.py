"""Reading the anatomy that a user already has."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from neckline.anatomy.catalogue import entry, side
from neckline.anatomy.midline import fit_midline
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.recognised import recognised
from neckline.anatomy.template import Template
from neckline.geometry import Origin, Structure
from neckline.geometry.edges import cut_edges
from neckline.outcome.findings import Finding, Severity
from neckline.segment.anatomy import Anatomy
from neckline.targets.protocol import LEVEL_PREFIX
from neckline.workflows.supplied_levels import Merged, merged_levels

WRONG_SIDE, LEVEL_TOO_SMALL = "supplied-wrong-side", "supplied-level-too-small"


@dataclass(frozen=True, eq=False)
class Supplied:
    structures: dict[str, Structure]  # under standard names
    merged: list[Merged]  # levels that are drawn in other units than the catalogue's
    findings: list[Finding]
    others: list[str]  # the names that mean no known anatomy


def supplied_anatomy(
    given: Iterable[Structure], known: Collection[str], matcher: NameMatcher, template: Template
) -> Supplied:
    """Those that mean one of the `known` standard names, or have the template's name for it, under the standard one."""
    local = {choice.local_name: choice.structure for choice in template.structures}

    def standard_name(own: str) -> str | None:
        name = local.get(own) or (own if own in known else matcher.match(own))
        return name if name in known else None

    drawn = [structure for structure in given if not structure.is_empty]
    found, doubts = recognised(drawn, standard_name)
    merged, unused = merged_levels([each for each in drawn if not standard_name(each.name)], matcher)
    findings = [Finding(Severity.CHECK, "supplied-doubtful", f"Of the structures you gave, {why}") for why in doubts]
    chains = {each.structure.name for each in merged}
    names = [(each.name, standard_name(each.name)) for each in drawn]
    if used := [f"{own} as {name}" if own != name else own for own, name in names if name in found]:
        message = f"These of your structures are used as they are, in place of the model's: {', '.join(used)}."
        findings.append(Finding(Severity.NOTE, "supplied", message))
    if kept := [name for name, structure in found.items() if structure.origin is Origin.ESTIMATED]:
        message = (
            f"Of those, {len(kept)} are still marked as estimates. What an earlier run said of them is not repeated."
        )
        findings.append(Finding(Severity.CHECK, "supplied-estimates", message))
    return Supplied(
        found, merged, findings + unused, [own for own, name in names if name is None and own not in chains]
    )


def implausible(anatomy: Anatomy, supplied: Supplied) -> Iterator[Finding]:
    """Supplied structures whose side or size does not fit their name."""
    claims = [*supplied.structures.items(), *((each.levels[0], each.structure) for each in supplied.merged)]
    paired = [(name, structure) for name, structure in claims if side(name)]
    if paired and (midline := fit_midline(anatomy.known)):
        for name, structure in paired:
            if side(name) * midline.offset_mm(structure.centre_mm) < 0:
                where = "right" if side(name) > 0 else "left"
                message = f"{structure.name}, which you gave, lies on the patient's {where}. Correct its name."
                yield Finding(Severity.PROBLEM, WRONG_SIDE, message, name)
    for name, structure in supplied.structures.items():
        least_cc, most_cc = entry(name).volume_cc or (0, float("inf"))
        is_small = structure.volume_cc < least_cc and not cut_edges(structure)
        sizes = f"measures {structure.volume_cc:.2f} cc, outside the usual {least_cc:g} to {most_cc:g} cc"
        message = f"{name}, which you gave, {sizes}."
        if is_small and name.startswith(LEVEL_PREFIX):
            remedy = "If it is a node, name it as a GTV. Otherwise complete it or leave it out."
            yield Finding(Severity.PROBLEM, LEVEL_TOO_SMALL, f"{message} {remedy}", name)
        elif is_small or structure.volume_cc > most_cc:
            yield Finding(Severity.CHECK, "supplied-unusual-size", message, name)
