"""Giving back their origin to structures that neckline proposed and nobody edited."""

from dataclasses import replace
from pathlib import Path

from neckline.geometry import Origin, StructureSet
from neckline.io.ct import Ct
from neckline.io.placing import listed
from neckline.io.proposals import keys_of, read_proposals, record_files, unedited
from neckline.outcome.findings import Finding, Severity


def with_true_origins(given: StructureSet, ct: Ct, record: Path) -> tuple[StructureSet, list[Finding]]:
    """A planning system may drop the marks. The contours stay as they were given."""
    proposals, structures, names = read_proposals(record_files(record, keys_of(ct))), [], []
    for structure in given:
        if origins := {each.origin for each in unedited(structure, proposals)}:
            is_estimate = Origin.ESTIMATED in {structure.origin, *origins}
            structure = replace(structure, origin=Origin.ESTIMATED if is_estimate else Origin.PREDICTED)
            names.append(structure.name)
        structures.append(structure)
    message = (
        f"These differ little or not at all from what neckline proposed: {listed(names)}. They are used as you gave "
        "them, but do not count as drawn."
    )
    findings = [Finding(Severity.NOTE, "supplied-unedited", message)] if names else []
    return StructureSet(given.grid, tuple(structures)), findings
