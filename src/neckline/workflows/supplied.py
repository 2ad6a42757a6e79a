"""Reading the anatomy that a user already has."""

from collections.abc import Collection

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.recognised import recognised
from neckline.geometry import Structure, StructureSet
from neckline.outcome.findings import Finding, Severity


def supplied_anatomy(
    structures: StructureSet, known: Collection[str], matcher: NameMatcher
) -> tuple[dict[str, Structure], list[Finding]]:
    """Those that mean one of the `known` standard names, under that name."""

    def standard_name(own: str) -> str | None:
        name = own if own in known else matcher.match(own)
        return name if name in known else None

    found, doubts = recognised(structures, standard_name)
    findings = [Finding(Severity.CHECK, "supplied-doubtful", f"Of the structures you gave, {why}") for why in doubts]
    used = [
        f"{own} as {name}" if own != name else own for own in structures.names if (name := standard_name(own)) in found
    ]
    if used:
        message = f"These of your structures are used as they are, in place of the model's: {', '.join(used)}."
        findings.append(Finding(Severity.NOTE, "supplied", message))
    return found, findings
