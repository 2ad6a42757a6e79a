"""The report of `neckline targets`."""

from collections.abc import Sequence
from pathlib import Path

from neckline.geometry import Origin, StructureSet
from neckline.models.atlas import read_atlas
from neckline.models.bundle import BUILT_IN
from neckline.outcome.findings import for_reading
from neckline.outcome.record import RunRecord
from neckline.report import targets_tables as tables
from neckline.report.page import write_page
from neckline.report.planes import css_colour
from neckline.report.targets_pictures import Painter
from neckline.targets.audit import Audit
from neckline.targets.disease import level_of
from neckline.targets.guarantees import GUARANTEES
from neckline.targets.protocol import CHECKED, SOURCES
from neckline.targets.results import Targets

_PICTURED_REDUCTIONS = 4
_PICTURED_UNCOVERED = 4


def write_targets_report(
    path: Path, targets: Targets, audits: Sequence[Audit], exported: StructureSet, record: RunRecord
) -> None:
    """Call it only once the exported file has passed its checks, since the page says that it has."""
    case, painter = targets.case, Painter(targets, exported)
    reductions, surrogates = tables.worst_first(targets.reductions), _surrogates(targets, record)
    ctv_names = {ctv.name for ctv in targets.ctvs.values()}
    organ_names = {row["name"] for row in record.structures}
    write_page(
        path,
        "targets.html",
        record=record,
        findings=for_reading(record.findings),
        targets=targets,
        case=case,
        colours=painter.css_colours,
        gaps={dose: tables.gaps_in(targets, dose) for dose in targets.ctvs},
        extras=[s for s in exported if s.kind in ("CTV", "PTV") and s.name not in ctv_names | organ_names],
        overview=painter.overview(),
        strip=painter.strip(),
        nodes=[(node, painter.node(node)) for node in case.disease.nodes],
        reductions=reductions,
        worst=[(each, painter.reduction(each)) for each in reductions[:_PICTURED_REDUCTIONS]],
        kept=tables.kept_margins(targets),
        reasons={dose: tables.reasons([s for s in targets.steps if s.dose == dose]) for dose in targets.ctvs},
        required=tables.required_by_rule(targets),
        estimates=tables.estimates(targets),
        surrogates=surrogates,
        rules=tables.rules_by_use(targets),
        audits=[
            {
                "audit": audit,
                "uncovered": tables.uncovered_by_rule(audit),
                "beside": painter.side_by_side(audit),
                "largest": [(u, painter.uncovered(audit, u)) for u in tables.distinct(audit, _PICTURED_UNCOVERED)],
            }
            for audit in audits
        ],
        swatches={structure.name: css_colour(structure) for structure in exported},
        ranges=lambda slices_mm: tables.slice_ranges(slices_mm, targets.canvas.heights_mm),
        level_of=level_of,
        CTV_NAMES=targets.names,
        CHECKED=CHECKED,
        SOURCES=SOURCES,
        GUARANTEES=GUARANTEES,
    )


def _surrogates(targets: Targets, record: RunRecord) -> set[str]:
    """The record lists only what was exported. What CT does not show is a surrogate whichever model estimated it."""
    atlas = read_atlas(BUILT_IN)
    names = {name for name, rule in (atlas.structures if atlas else {}).items() if rule.surrogate}
    names |= {row["standard_name"] for row in record.structures if row.get("surrogate")}
    return {name for name, each in targets.case.anatomy.items() if name in names and each.origin is Origin.ESTIMATED}
