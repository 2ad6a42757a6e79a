"""From a CT to its structure set and report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.template import Choice, Template, template_for
from neckline.geometry import Structure, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import check_writable, default_format, read_structures, structures_sha256, write_structures
from neckline.models.bundle import BUILT_IN, Bundle, read_bundle
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.contour import write_contour_report
from neckline.segment.anatomy import available_names, default_names, segment
from neckline.segment.organs import Organ
from neckline.workflows.supplied import supplied_anatomy


@dataclass(frozen=True)
class Settings:
    """Models and template are read once, however many scans are contoured with them."""

    models: Sequence[Path | str] = ()  # folders, or "built-in", which is the default
    template: Path | None = None
    format: StructureFormat | None = None  # by default RTSTRUCT for a DICOM CT, else NIfTI
    series: str | None = None
    keyhole: bool = False
    also: Sequence[str] = ()  # structures beyond the template's, or "all"
    structures: Path | None = None  # contours of this CT, which win over the models'
    aliases: Path | None = None

    @cached_property
    def loaded(self) -> tuple[list[Bundle], Template]:
        folders = [BUILT_IN if str(model) == BUILT_IN.name else Path(model) for model in self.models or [BUILT_IN]]
        bundles = [read_bundle(folder) for folder in folders]
        return bundles, template_for(available_names(bundles), self.template, default_names(bundles), self.also)


@dataclass(frozen=True, eq=False)
class Contoured:
    structures: StructureSet  # under the template's names
    findings: tuple[Finding, ...]


def contour(
    ct: Path, out: Path, settings: Settings | None = None, *, overwrite: bool = False, progress: Progress = silent
) -> Contoured:
    """Write the structures, `report.html` and `run.json` into `out`."""
    settings = settings or Settings()
    inputs = [Path(path) for path in (ct, settings.structures) if path]
    with whole_result(Path(out), overwrite=overwrite, inputs=inputs) as folder:
        return contour_into(folder, Path(ct), settings, RunRecord("contour"), progress)


def contour_into(folder: Path, path: Path, settings: Settings, record: RunRecord, progress: Progress) -> Contoured:
    """The work of `contour`, for callers that stage the folder themselves."""
    bundles, template = settings.loaded
    progress("Reading the CT", 0)
    with record.timed("read"):
        ct = read_ct(path, settings.series)
        format = StructureFormat(settings.format or default_format(ct))
        check_writable(ct, format)
        record.inputs = {"ct": {"sha256": ct.sha256, "shape": ct.scan.grid.shape}}
        supplied, read = _supplied(ct, settings, record)
    with record.timed("contour"):
        names = [choice.structure for choice in template.structures]
        anatomy = segment(ct.scan, bundles, names, part_of(progress, 0.15, 0.8), supplied)
    chosen = [(choice, anatomy.organs[choice.structure]) for choice in template.structures]
    structures = StructureSet(ct.scan.grid, tuple(c.applied(organ.structure) for c, organ in chosen if organ.structure))
    if not len(structures):
        raise RefusedError(f"Nothing could be contoured. {anatomy.findings[0].message}")
    progress("Writing", 0.8)
    with record.timed("write"):
        written = write_structures(structures, ct, folder, format, label=template.label, keyhole=settings.keyhole)
    record.settings = {
        "format": format,
        "series": settings.series,
        "keyhole": settings.keyhole,
        "template": asdict(template),
    }
    record.models = [{"name": bundle.description.name, "sha256": bundle.sha256} for bundle in bundles]
    record.structures = [summary(choice, organ) for choice, organ in chosen]
    record.findings = [*ct.findings, *read, *anatomy.findings, *written]
    with record.timed("report"):
        write_contour_report(folder / "report.html", ct.scan, structures, record)
    record.write(folder)
    return Contoured(structures, most_urgent_first(record.findings))


def _supplied(ct: Ct, settings: Settings, record: RunRecord) -> tuple[dict[str, Structure], list[Finding]]:
    if settings.structures is None:
        return {}, []
    given, read = read_structures(Path(settings.structures), ct)
    record.inputs["structures"] = {"sha256": structures_sha256(given)}
    known = available_names(settings.loaded[0])
    supplied, findings = supplied_anatomy(given, known, NameMatcher(settings.aliases))
    if not supplied and not findings:
        raise RefusedError(
            "None of the structures you gave has a name that neckline knows. `neckline names` shows how names match, "
            "and --aliases maps your own."
        )
    return supplied, read + findings


def summary(choice: Choice, organ: Organ) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": choice.local_name, "standard_name": organ.name, "status": organ.status}
    if organ.structure:
        summary |= {"origin": organ.structure.origin, "volume_cc": round(organ.structure.volume_cc, 2)}
    if organ.surrogate:
        summary["surrogate"] = True
    return summary
