"""What a reviewer should look at first."""

from collections.abc import Iterator

import numpy as np

from neckline.anatomy.catalogue import entry, mirror_name, side
from neckline.geometry import Origin, Structure
from neckline.geometry.edges import cut_edges
from neckline.geometry.morphology import pieces
from neckline.geometry.upright import Upright
from neckline.outcome.findings import Finding, Severity
from neckline.segment.organs import Organ, Status

_LEAST_AGREEMENT = 0.85
_SIDE_RATIO = 1.7
_COMPARED_CC = 3  # below this, a few voxels decide the ratio
POOR_FIT = 1.15
_END_SLACK_MM = 5
_ABSENCES = {
    Status.NOT_FOUND: (
        Severity.PROBLEM,
        "not-found",
        "was not found, though its place is in the scan. Draw it by hand",
    ),
    Status.WITHHELD: (
        Severity.PROBLEM,
        "withheld",
        "was withheld: it lay on the wrong side, out of place, or where the scan is unlike the atlas. Draw it by hand",
    ),
    Status.OUTSIDE_SCAN: (Severity.NOTE, "outside-scan", "lies outside the scan, so it was not contoured"),
}


def organ_findings(organs: list[Organ]) -> list[Finding]:
    drawn = {organ.name: organ.structure for organ in organs if organ.structure}
    findings = []
    for organ in organs:
        if organ.status is Status.SUPPLIED:
            continue
        if organ.structure is None:
            doubts = [_ABSENCES[organ.status]]
        else:
            doubts = [
                *_extent(organ, organ.structure),
                *_continuity(organ.structure, drawn),
                *_pair(organ.structure, drawn),
            ]
        findings += [Finding(severity, code, f"{organ.name} {text}.", organ.name) for severity, code, text in doubts]
    return findings + _estimates_note([organ for organ in organs if organ.status is Status.CONTOURED])


def _estimates_note(organs: list[Organ]) -> list[Finding]:
    if not any(organ.structure and organ.structure.origin is Origin.ESTIMATED for organ in organs):
        return []
    message = (
        "Names marked ^e in the files are estimates. They rest on model-labelled data, not on people's contours, "
        "and take no account of tumour. Check every slice."
    )
    return [Finding(Severity.NOTE, "estimated", message)]


Doubts = Iterator[tuple[Severity, str, str]]


def _extent(organ: Organ, structure: Structure) -> Doubts:
    facts, edges, volume = entry(organ.name), cut_edges(structure), structure.volume_cc
    if unexpected := [edge for edge in edges if not (facts.runs_on and edge == "lower")]:
        yield (
            Severity.CHECK,
            "cut-off",
            f"is cut off by the scan's {' and '.join(unexpected)} edge: its volume and mean dose are those of a part",
        )
    if (
        facts.runs_on
        and "lower" not in edges
        and structure.bounds_mm()[0, 2] > structure.grid.bounds_mm()[0, 2] + _END_SLACK_MM
    ):
        why = "the model reaches no lower" if organ.at_model_limit else "the model lost it there"
        severity = Severity.NOTE if organ.at_model_limit else Severity.CHECK
        yield (
            severity,
            "stops-early",
            f"stops at z = {structure.bounds_mm()[0, 2]:.0f} mm: {why}. Extend it if dose goes further down",
        )
    if facts.volume_cc:
        least, most = facts.volume_cc
        if volume > most or (volume < least and not edges):
            yield (
                Severity.CHECK,
                "unusual-size",
                f"measures {volume:.{1 if volume >= 1 else 2}f} cc, outside the usual {least:g} to {most:g} cc",
            )
    if organ.misfit > POOR_FIT:
        yield (
            Severity.CHECK,
            "poor-fit",
            "lies where the scan differs much from the atlas. Look for tumour, surgery, metal or an error",
        )
    if organ.agreement < _LEAST_AGREEMENT:
        yield (
            Severity.CHECK,
            "uncertain",
            f"is uncertain: two passes of the model agree only to a Dice of {organ.agreement:.2f}",
        )


def _continuity(structure: Structure, drawn: dict[str, Structure]) -> Doubts:
    if entry(structure.name).is_parted:
        return
    upright, grid = Upright.of(structure.grid), structure.grid
    skipped = upright.heights_mm(grid.cropped(structure.box))[~upright.view(structure.mask).any(axis=(1, 2))]
    if skipped.size:
        yield (
            Severity.PROBLEM,
            "gap",
            f"skips {skipped.size} slice(s) between z = {skipped[0]:.0f} and {skipped[-1]:.0f} mm",
        )
    elif (count := np.count_nonzero(pieces(structure.mask, diagonal=True)[1])) > 1 and not cut_edges(structure):
        yield Severity.CHECK, "in-pieces", f"is in {count} pieces"
    if above := drawn.get(entry(structure.name).joins or ""):
        top, bottom = structure.bounds_mm()[1, 2], above.bounds_mm()[0, 2]
        if bottom - top > 1.5 * max(upright.spacing_mm(grid)[0], grid.thicknesses_mm.max()):
            yield (
                Severity.PROBLEM,
                "gap",
                f"does not reach {above.name}: nothing is drawn from z = {top:.0f} to {bottom:.0f} mm",
            )


def _pair(structure: Structure, drawn: dict[str, Structure]) -> Doubts:
    other = drawn.get(mirror_name(structure.name)) if side(structure.name) else None
    if entry(structure.name).tissue == "space":  # a raised shoulder or a tilted head makes levels unequal
        return
    if other and max(structure.volume_cc * _SIDE_RATIO, _COMPARED_CC) < other.volume_cc:
        yield (
            Severity.CHECK,
            "unequal-sides",
            f"is much smaller than {other.name} ({structure.volume_cc:.0f} against {other.volume_cc:.0f} cc). "
            "Look for surgery, tumour or an error on either side",
        )
