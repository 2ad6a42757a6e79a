"""From a CT and its GTVs to target volumes by a protocol, with their report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from neckline.anatomy.catalogue import BODY, catalogue
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import check_writable, default_format, read_structures, structures_sha256
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.targets import write_targets_report
from neckline.segment.anatomy import Anatomy, available_names, segment
from neckline.segment.organs import Status
from neckline.targets.audit import Audit, audit
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.findings import target_findings
from neckline.targets.gtvs import Gtvs, find_gtvs, named
from neckline.targets.protocol import Dose, Protocol
from neckline.targets.protocol_files import protocol_sha256, read_protocol, structures_used
from neckline.targets.results import CTV_NAMES, Targets
from neckline.targets.staging import Staging, chosen_site, invaded_names, n_category, t_category, yes_no_unknown
from neckline.workflows.contour import Settings, summary
from neckline.workflows.supplied import supplied_anatomy
from neckline.workflows.targets_export import Extras, export
from neckline.workflows.targets_record import explanation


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
    assert settings.structures is not None
    matcher, (bundles, template) = NameMatcher(settings.aliases), settings.loaded
    protocols = [read_protocol(name) for name in (request.protocol, request.versus) if name]
    staging = _staging(request, protocols, matcher)
    progress("Reading the CT and structures", 0)
    with record.timed("read"):
        ct = read_ct(path, settings.series)
        format = StructureFormat(settings.format or default_format(ct))
        check_writable(ct, format)
        given, read = read_structures(settings.structures, ct)
        gtvs, about_gtvs = find_gtvs(given, request.gtvp, request.gtvn, matcher)
        audited = _audited(given, request.audit, matcher)
        supplied, about_supplied = supplied_anatomy(given, {*available_names(bundles), *catalogue()}, matcher)
    exported = [choice.structure for choice in template.structures]
    with record.timed("contour"):
        used = [name for protocol in protocols for name in structures_used(protocol)]
        names = [
            name for name in dict.fromkeys([BODY, *exported, *used]) if name in {*available_names(bundles), *supplied}
        ]
        anatomy = segment(ct.scan, bundles, names, part_of(progress, 0.1, 0.7), supplied)
    progress("Building targets", 0.7)
    with record.timed("targets"):
        built, *second = [build(_case(ct, protocol, gtvs, staging, anatomy, request)) for protocol in protocols]
        audits = [audit(built, "Your CTVs", audited)] if audited else []
        audits += [audit(built, other.case.protocol.title, {d: [c] for d, c in other.ctvs.items()}) for other in second]
    progress("Writing and checking", 0.8)
    chosen = [(choice, anatomy.organs[choice.structure]) for choice in template.structures]
    with record.timed("write"):
        organs = [choice.applied(organ.structure) for choice, organ in chosen if organ.structure]
        structures, written = export(built, organs, request.extras, ct, folder, format, template, settings.keyhole)
    relevant = {None, *exported, *(step.subject for step in built.steps)}
    about_anatomy = [finding for finding in anatomy.findings if finding.structure in relevant]
    record.findings = [
        *ct.findings,
        *read,
        *about_gtvs,
        *about_supplied,
        *target_findings(built),
        *about_anatomy,
        *written,
    ]
    record.settings = {
        "format": format,
        "series": settings.series,
        "keyhole": settings.keyhole,
        **asdict(request.extras),
    }
    record.settings |= {
        "template": asdict(template),
        "protocol": {"sha256": protocol_sha256(protocols[0]), **asdict(protocols[0])},
    }
    record.inputs = {
        "ct": {"sha256": ct.sha256, "shape": ct.scan.grid.shape},
        "structures": {"sha256": structures_sha256(given)},
    }
    record.models = [{"name": bundle.description.name, "sha256": bundle.sha256} for bundle in bundles]
    record.structures = [summary(choice, organ) for choice, organ in chosen]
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


def _case(ct: Ct, protocol: Protocol, gtvs: Gtvs, staging: Staging, anatomy: Anatomy, request: Request) -> Case:
    known = {name: organ.structure for name, organ in anatomy.organs.items() if organ.structure}
    beyond = frozenset(name for name, organ in anatomy.organs.items() if organ.status is Status.OUTSIDE_SCAN)
    picks = tuple(request.small_nodes) if protocol.small_nodes or not request.versus else ()
    return Case(ct.scan, protocol, gtvs, staging, known, beyond, picks)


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
