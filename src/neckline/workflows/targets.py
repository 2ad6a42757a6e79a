"""From a CT and its GTVs to target volumes by a protocol, with their report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from neckline.anatomy.catalogue import BODY, catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import Template
from neckline.geometry import Structure, StructureSet
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.targets import write_targets_report
from neckline.segment.anatomy import Anatomy, available_names
from neckline.segment.organs import Status
from neckline.targets.audit import Audit, audit
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.findings import second_protocol_findings, target_findings
from neckline.targets.gtvs import Gtvs, find_gtvs, named
from neckline.targets.protocol import Dose, Protocol
from neckline.targets.protocol_files import protocol_sha256, read_protocol, structures_used
from neckline.targets.results import CTV_NAMES, Targets
from neckline.targets.staging import Staging, chosen_site, invaded_names, n_category, t_category, yes_no_unknown
from neckline.workflows.contouring import Inputs, Settings, exported_organs, find_anatomy, read_inputs
from neckline.workflows.supplied import LEVEL_TOO_SMALL, WRONG_SIDE, supplied_anatomy
from neckline.workflows.targets_export import Extras, export
from neckline.workflows.targets_record import explanation

_ENDS = ("cut-off", "stops-early")


@dataclass(frozen=True)
class Request:
    """The case, as a physician would type it."""

    protocol: str | Path
    t_category: str | int | None
    site: str | None = None
    n_category: str | int | None = None
    ene: str | bool | None = None
    invaded: Sequence[str] = ()
    postoperative: bool = False
    gtvp: Sequence[str] = ()
    gtvn: Sequence[str] = ()
    small_nodes: Sequence[str] = ()
    audit: Sequence[str] = ()  # NAME, or NAME=high, small, mid or low
    versus: str | Path | None = None  # a second protocol
    extras: Extras = field(default_factory=Extras)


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
    settings = replace(settings or Settings(), structures=Path(structures))
    with whole_result(Path(out), overwrite=overwrite, inputs=[Path(ct), Path(structures)]) as folder:
        return targets_into(folder, Path(ct), request, settings, RunRecord("targets"), progress)


def targets_into(
    folder: Path, path: Path, request: Request, settings: Settings, record: RunRecord, progress: Progress
) -> Built:
    """The work of `targets`, for callers that stage the folder themselves."""
    matcher, template = NameMatcher(settings.aliases), settings.loaded[1]
    protocols = [read_protocol(name) for name in (request.protocol, request.versus) if name is not None]
    staging = _staging(request, protocols, matcher)
    progress("Reading the CT and structures", 0)
    inputs = read_inputs(path, settings, record)
    gtvs, about_gtvs = find_gtvs(inputs.given, request.gtvp, request.gtvn, matcher)
    audited = _audited(inputs.given, request.audit, matcher)
    used = [*(name for protocol in protocols for name in structures_used(protocol)), *sorted(staging.invaded or ())]
    anatomy, about_supplied = _anatomy(inputs, gtvs, used, settings, record, part_of(progress, 0.1, 0.7))
    progress("Building targets", 0.7)
    with record.timed("targets"):
        built, second = _build(inputs, protocols, gtvs, staging, anatomy, request.small_nodes)
        audits = [audit(built, "Your CTVs", audited)] if audited else []
        audits += [audit(built, other.case.protocol.title, {d: [c] for d, c in other.ctvs.items()}) for other in second]
    progress("Writing and checking", 0.8)
    with record.timed("write"):
        organs = exported_organs(anatomy, template)
        structures, written = export(built, organs, request.extras, inputs, folder, settings)
    record.findings = [*inputs.findings, *about_gtvs, *about_supplied, *target_findings(built)]
    record.findings += [finding for other in second for finding in second_protocol_findings(other)]
    record.findings += [*_about_anatomy(anatomy, built, template), *written]
    record.settings |= asdict(request.extras)
    record.settings["protocol"] = {"sha256": protocol_sha256(protocols[0]), **asdict(protocols[0])}
    record.results = explanation(built, audits)
    with record.timed("report"):
        write_targets_report(folder / "report.html", built, audits, structures, record)
    record.write(folder)
    return Built(structures, built, tuple(audits), most_urgent_first(record.findings))


def _staging(request: Request, protocols: list[Protocol], matcher: NameMatcher) -> Staging:
    if request.postoperative:
        raise RefusedError("The rules hold for an untreated neck only. Targets after surgery must be drawn by hand.")
    site = chosen_site(request.site, protocols[0].sites)
    if site not in protocols[-1].sites:
        raise RefusedError(f"The second protocol does not cover the {site}.")
    places = [name for protocol in protocols for name in protocol.places]
    ene, invaded = yes_no_unknown(request.ene, "--ene"), invaded_names(request.invaded, places, matcher)
    return Staging(site, t_category(request.t_category), n_category(request.n_category), ene, invaded)


def _anatomy(
    inputs: Inputs, gtvs: Gtvs, used: list[str], settings: Settings, record: RunRecord, progress: Progress
) -> tuple[Anatomy, list[Finding]]:
    """A GTV is never taken for anatomy, whatever its name."""
    others = [structure for structure in inputs.given if structure not in gtvs.all]
    known = {*available_names(settings.loaded[0]), *catalogue()}
    supplied = supplied_anatomy(others, known, NameMatcher(settings.aliases), settings.loaded[1])
    anatomy, findings = find_anatomy(inputs.ct, settings, supplied, [BODY, *used], record, progress)
    if wrong := [each for each in findings if each.code in (WRONG_SIDE, LEVEL_TOO_SMALL) and each.structure in used]:
        raise RefusedError(f"{wrong[0].message} The targets depend on it.")
    return anatomy, findings


def _build(
    inputs: Inputs, protocols: list[Protocol], gtvs: Gtvs, staging: Staging, anatomy: Anatomy, picks: Sequence[str]
) -> tuple[Targets, list[Targets]]:
    """By the first protocol, and by any other. Those give small nodes the full dose if they have no lower one."""
    known = {name: organ.structure for name, organ in anatomy.organs.items() if organ.structure}
    beyond = frozenset(name for name, organ in anatomy.organs.items() if organ.status is Status.OUTSIDE_SCAN)
    case = Case(inputs.ct.scan, protocols[0], gtvs, staging, known, beyond, tuple(picks))
    others = [replace(case, protocol=p, small_nodes=case.small_nodes if p.small_nodes else ()) for p in protocols[1:]]
    return build(case), [build(other) for other in others]


def _about_anatomy(anatomy: Anatomy, built: Targets, template: Template) -> list[Finding]:
    """Of what is not exported, only doubts about its shape. Where it ends matters only as a gap in a target."""
    exported = {None, *(choice.structure for choice in template.structures)}
    shaping = {step.subject for step in built.steps}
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
