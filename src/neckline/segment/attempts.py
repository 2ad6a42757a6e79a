"""What came of running an imported model on a scan, and what a reviewer should know of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from neckline.anatomy.catalogue import entry
from neckline.geometry import Origin, Structure
from neckline.geometry.boxes import box_start, shifted
from neckline.geometry.edges import cut_edges
from neckline.io.placing import listed
from neckline.models.listed import ListedModel
from neckline.outcome.findings import Finding, Severity
from neckline.segment.defence import Verdict
from neckline.segment.listed import Drawing
from neckline.segment.organs import Organ, Status

_TOLD_FAULTS = 3


@dataclass(frozen=True, eq=False)
class Attempt:
    model: ListedModel
    drawing: Drawing
    verdict: Verdict

    @property
    def is_withheld(self) -> bool:
        return bool(self.verdict.faults)

    def gives(self, name: str) -> bool:
        return not self.is_withheld and name in self.drawing.structures

    def organ(self, name: str) -> Organ:
        structure = self.drawing.structures[name]
        at_limit = "lower" in _region_edges(structure, self.drawing)
        return Organ(name, Status.CONTOURED, structure, at_model_limit=at_limit, source=self.model.name)


def attempt_findings(attempt: Attempt, asked: Sequence[Organ]) -> Iterator[Finding]:
    """`asked` are the final organs for which the model had its turn."""
    model, faults = f"'{attempt.model.name}'", attempt.verdict.faults
    drawn = [organ for organ in asked if organ.structure]
    if faults:
        more = f"; and {len(faults) - _TOLD_FAULTS} more, in run.json" if len(faults) > _TOLD_FAULTS else ""
        sources = ", ".join(dict.fromkeys(f"'{organ.source}'" for organ in drawn))
        message = (
            f"All contours of the model {model} are withheld, since it disagrees with the built-in model on this "
            f"scan: {'; '.join(faults[:_TOLD_FAULTS])}{more}. "
            + f"Those of {sources} are used where there are any. " * bool(sources)
            + "If other scans give the same, check the model's listing, or remove the model."
        )
        yield Finding(Severity.PROBLEM, "model-withheld", message)
        return
    used = [organ for organ in drawn if organ.source == attempt.model.name]
    if unchecked := [organ.name for organ in used if organ.name in attempt.verdict.unchecked]:
        message = f"The built-in model has nothing to check the place of these by: {listed(unchecked)}, from {model}."
        yield Finding(Severity.CHECK, "model-unchecked", message)
    divided: dict[str, list[str]] = {}
    for organ in used:
        if (how := attempt.drawing.divisions.get(organ.name)) and not _is_estimate(organ):
            divided.setdefault(how, []).append(organ.name)
    if divided:
        hows = "; ".join(f"{' and '.join(names)} {how}" for how, names in divided.items())
        yield Finding(Severity.NOTE, "model-divided", f"Labels of {model} are divided: {hows}.")
    for organ in drawn:
        told = _about(attempt, organ) if organ in used else _passed_over(attempt, organ)
        yield from (Finding(severity, code, f"{organ.name} {text}.", organ.name) for severity, code, text in told)


def _about(attempt: Attempt, organ: Organ) -> Iterator[tuple[Severity, str, str]]:
    model, structure = f"'{attempt.model.name}'", organ.structure
    assert structure is not None
    if doubt := attempt.verdict.doubts.get(organ.name):
        yield Severity.CHECK, "model-differs", f"comes from {model}, and {doubt}"
    if _is_estimate(organ):
        how = attempt.drawing.divisions[organ.name]
        text = f"is part of a label of {model}, divided {how}, and so is marked as an estimate"
        yield Severity.CHECK, "model-divided", text
    edges = _region_edges(structure, attempt.drawing)
    if edges := [edge for edge in edges if not (entry(organ.name).runs_on and edge == "lower")]:
        text = f"is cut off by the {' and '.join(edges)} edge of the region in which {model} runs"
        yield Severity.CHECK, "model-region", text


def _passed_over(attempt: Attempt, organ: Organ) -> Iterator[tuple[Severity, str, str]]:
    text = f"was not found by '{attempt.model.name}', and comes from '{organ.source}'. Look for surgery or tumour"
    yield Severity.CHECK, "model-missed", text


def _is_estimate(organ: Organ) -> bool:
    return organ.structure is not None and organ.structure.origin is Origin.ESTIMATED


def _region_edges(structure: Structure, drawing: Drawing) -> list[str]:
    """Those that it touches and that are not the scan's."""
    inner = shifted(structure.box, -box_start(drawing.box))
    within = Structure(structure.name, structure.grid.cropped(drawing.box), inner, structure.mask)
    return [edge for edge in cut_edges(within) if edge not in cut_edges(structure)]
