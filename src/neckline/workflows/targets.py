"""From a CT and its GTVs to target volumes by a protocol or a learned model, with their report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from neckline.anatomy.catalogue import BODY, catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import Template
from neckline.geometry import Structure, StructureSet
from neckline.models.bundle import BUILT_IN
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.targets import write_targets_report
from neckline.segment.anatomy import Anatomy
from neckline.targets.audit import Audit, audit
from neckline.targets.case import Case
from neckline.targets.findings import target_findings
from neckline.targets.gtvs import Gtvs, find_gtvs, named
from neckline.targets.protocol import Dose
from neckline.targets.results import CTV_NAMES, Targets
from neckline.workflows.contouring import Inputs, Settings, exported_organs, find_anatomy, read_inputs
from neckline.workflows.supplied import LEVEL_TOO_SMALL, WRONG_SIDE, supplied_anatomy
from neckline.workflows.targets_by_models import ByModels
from neckline.workflows.targets_by_protocol import ByProtocol
from neckline.workflows.targets_export import Extras, export
from neckline.workflows.targets_record import explanation
from neckline.workflows.targets_request import Request

__all__ = ["Built", "Extras", "Request", "targets", "targets_into"]

_ENDS = ("cut-off", "stops-early")


@dataclass(frozen=True, eq=False)
class Built:
    structures: StructureSet  # all that was exported
    targets: Targets
    audits: tuple[Audit, ...]
    findings: tuple[Finding, ...]


def targets(
    ct: Path,
    structures: Path,
    out: Path,
    request: Request,
    settings: Settings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Built:
    """Write the structures, `report.html` and `run.json` into `out`. `settings` are those of `contour`."""
    settings = _for(request, settings or Settings()).changed(structures=Path(structures))
    with whole_result(Path(out), overwrite=overwrite, inputs=[Path(ct), Path(structures)]) as folder:
        return targets_into(folder, Path(ct), request, settings, RunRecord("targets"), progress)


def targets_into(
    folder: Path, path: Path, request: Request, settings: Settings, record: RunRecord, progress: Progress
) -> Built:
    """The work of `targets`, for callers that stage the folder themselves."""
    settings = _for(request, settings)
    matcher, template = NameMatcher(settings.aliases), settings.loaded[1]
    method = (ByModels if request.models else ByProtocol)(request, matcher)
    progress("Reading the CT and structures", 0)
    inputs = read_inputs(path, settings, record)
    gtvs, about_gtvs = find_gtvs(inputs.given, method.primary_names(inputs.given), request.gtvn, matcher)
    audited = _audited(inputs.given, request.audit, matcher)
    used = [*method.anatomy, *sorted(method.staging.invaded or ())]
    anatomy, about_supplied = _anatomy(inputs, gtvs, used, settings, record, part_of(progress, 0.1, 0.7))
    progress("Building targets", 0.7)
    with record.timed("targets"):
        picks = tuple(request.small_nodes)
        case = Case(inputs.ct.scan, method.protocol, gtvs, method.staging, anatomy.known, anatomy.outside_scan, picks)
        built, audits, about_method = method.build(case, folder, record)
        audits = [audit(built, "Your CTVs", _at_levels_of(built, audited)), *audits] if audited else audits
    progress("Writing and checking", 0.8)
    with record.timed("write"):
        organs = exported_organs(anatomy, template)
        structures, written = export(built, organs, request.extras, inputs, folder, settings)
    record.findings = [*inputs.findings, *about_gtvs, *about_supplied, *target_findings(built), *about_method]
    record.findings += [*_about_anatomy(anatomy, built, template), *written]
    record.settings |= asdict(request.extras)
    record.results = explanation(built, audits)
    with record.timed("report"):
        write_targets_report(folder / "report.html", built, audits, structures, record)
    record.write(folder)
    return Built(structures, built, tuple(audits), most_urgent_first(record.findings))


def _for(request: Request, settings: Settings) -> Settings:
    """A learned target measures from the anatomy that it was trained with."""
    return settings.changed(models=[BUILT_IN.name]) if request.models and not settings.models else settings


def _anatomy(
    inputs: Inputs, gtvs: Gtvs, used: list[str], settings: Settings, record: RunRecord, progress: Progress
) -> tuple[Anatomy, list[Finding]]:
    """A GTV is never taken for anatomy, whatever its name."""
    others = [structure for structure in inputs.given if structure not in gtvs.all]
    known = {*settings.available, *catalogue()}
    supplied = supplied_anatomy(others, known, NameMatcher(settings.aliases), settings.loaded[1])
    anatomy, findings = find_anatomy(inputs.ct, settings, supplied, [BODY, *used], record, progress)
    if wrong := [each for each in findings if each.code in (WRONG_SIDE, LEVEL_TOO_SMALL) and each.structure in used]:
        raise RefusedError(f"{wrong[0].message} The targets depend on it.")
    return anatomy, findings


def _about_anatomy(anatomy: Anatomy, built: Targets, template: Template) -> list[Finding]:
    """Of what is not exported, only doubts about its shape. Where it ends matters only as a gap in a target."""
    exported = {None, *(choice.structure for choice in template.structures)}
    shaping = {step.subject for step in built.steps} | set(built.measured_from)
    return [
        finding
        for finding in anatomy.findings
        if finding.structure in exported or (finding.structure in shaping and finding.code not in _ENDS)
    ]


def _audited(given: StructureSet, texts: Sequence[str], matcher: NameMatcher) -> dict[Dose, list[Structure]]:
    """A CTV whose name tells no dose level is taken for the outermost."""
    doses = {name: dose for dose, name in CTV_NAMES.items()}
    found: dict[Dose, list[Structure]] = {}
    for text in texts:
        name, _, stated = text.rpartition("=") if text not in given else (text, "", "")
        structure = named(given, name or text)
        dose = stated.strip().lower() if name and stated else doses.get(matcher.match(structure.name) or "", "low")
        if dose not in CTV_NAMES:
            raise RefusedError(f"--audit takes NAME, or NAME= and one of {', '.join(CTV_NAMES)}.")
        found.setdefault(dose, []).append(structure)
    return found


def _at_levels_of(built: Targets, audited: dict[Dose, list[Structure]]) -> dict[Dose, list[Structure]]:
    """With only one target, whatever is audited is held against that."""
    if len(built.ctvs) > 1:
        return audited
    return {next(iter(built.ctvs)): [structure for structures in audited.values() for structure in structures]}
