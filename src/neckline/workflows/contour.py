"""From a CT to its structure set and report."""

from dataclasses import dataclass
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.geometry import StructureSet
from neckline.io.placing import listed
from neckline.io.structures import write_structures
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.contour import write_contour_report
from neckline.workflows.contouring import Settings, exported_organs, find_anatomy, read_inputs
from neckline.workflows.supplied import supplied_anatomy

__all__ = ["Contoured", "Settings", "contour", "contour_into"]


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
    template = settings.loaded[1]
    progress("Reading the CT", 0)
    inputs = read_inputs(path, settings, record)
    supplied = supplied_anatomy(inputs.given, settings.available, NameMatcher(settings.aliases), template)
    if settings.structures is not None and not supplied.findings and not supplied.merged:
        raise RefusedError(
            "None of the structures you gave has a name that neckline knows. `neckline names` shows how names match, "
            "and --aliases maps your own."
        )
    settings = settings.keeping(supplied)
    template = settings.loaded[1]
    anatomy, about_supplied = find_anatomy(inputs.ct, settings, supplied, (), record, part_of(progress, 0.15, 0.8))
    structures = StructureSet(inputs.ct.scan.grid, tuple(exported_organs(anatomy, template)))
    if not len(structures):
        raise RefusedError(f"Nothing could be contoured. {anatomy.findings[0].message}")
    progress("Writing", 0.8)
    with record.timed("write"):
        written = write_structures(
            structures, inputs.ct, folder, inputs.format, label=template.label, keyhole=settings.keyhole
        )
    record.findings = [*inputs.findings, *about_supplied, *anatomy.findings, *written]
    if supplied.others:
        message = f"These are no anatomy that neckline draws, and are not in the result: {listed(supplied.others)}."
        record.findings.append(Finding(Severity.NOTE, "supplied-left-out", message))
    with record.timed("report"):
        write_contour_report(folder / "report.html", inputs.ct.scan, structures, record)
    record.write(folder)
    return Contoured(structures, most_urgent_first(record.findings))
