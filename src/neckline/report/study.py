"""The report of `neckline study`: the audit first, then verdicts, statistics, pictures and ratings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neckline.outcome.findings import Severity
from neckline.outcome.record import RunRecord
from neckline.report.charts import series_colours
from neckline.report.page import write_page
from neckline.report.ratings import RatingsSection
from neckline.report.study_charts import box_plots, volume_plots
from neckline.report.study_pictures import worst_cases
from neckline.study import audit
from neckline.study.findings import TITLES, StudyFinding
from neckline.study.inventory import Inventory
from neckline.study.measures import MEASURES, Row
from neckline.study.measuring import sha256_of
from neckline.study.results import Analysis, Results
from neckline.study.statistics import fewest_patients, share

REFERENCE_COLOUR = "#ff4fd8"
_OTHER = "About the files and settings"
_PLOTTED = ("dice", "surface_dice", "hd95_mm", "mean_distance_mm", "median_distance_mm")


@dataclass(frozen=True)
class _Part:
    """An analysis, arranged as its tables are."""

    analysis: Analysis
    summaries: dict[str, Any]  # by structure, metric and source
    tests: dict[str, Any]  # by structure, metric and the two sources
    volumes: dict[str, Any]  # by structure and source
    box_plots: str | None
    volume_plots: str | None


def write_study_report(
    path: Path, results: Results, inventory: Inventory, ratings: RatingsSection, record: RunRecord
) -> None:
    cohort = results.cohort
    colours = series_colours(cohort.tested)
    all_colours = {cohort.reference: REFERENCE_COLOUR, **colours}
    write_page(
        path,
        "study.html",
        cohort=cohort,
        record=record,
        inputs_sha256=sha256_of(record.inputs),
        colours=all_colours,
        measures=MEASURES,
        audit=audit,
        findings=_by_kind(results.findings),
        tallies=[_tally(source, results) for source in cohort.tested],
        copied=len({(row["patient"], row["structure"]) for row in results.rows if not row["independent"]}),
        verdicts=_nested(results.verdicts, "structure", "source"),
        best_share=share(len(cohort.patients), len(cohort.patients)).low,
        fewest_patients=fewest_patients(len(cohort.tested)),
        parts=[_part(analysis, colours) for analysis in results.analyses],
        changed=_changed_verdicts(results.analyses),
        cases=worst_cases(results.analyses[0].groups, inventory, all_colours),
        left_out=sum(each.code == "patient-failed" for each in results.findings),
        names=cohort.names,
        ratings=ratings,
    )


def _by_kind(findings: Sequence[StudyFinding]) -> dict[str, list[StudyFinding]]:
    kinds: dict[str, list[StudyFinding]] = {title: [] for title in (*TITLES.values(), _OTHER)}
    for finding in findings:
        kinds[TITLES.get(finding.code, _OTHER)].append(finding)
    found = [(title, own) for title, own in kinds.items() if own]
    return dict(sorted(found, key=lambda kind: list(Severity).index(kind[1][0].severity)))


def _tally(source: str, results: Results) -> dict[str, Any]:
    scored = [row for groups in results.analyses[0].groups.values() for row in groups.get(source, [])]

    def count(*codes: str) -> int:
        return sum(each.source == source and each.code in codes and bool(each.patient) for each in results.findings)

    return {
        "source": source,
        "scored": len(scored),
        "failures": sum(row["failed"] for row in scored),
        "swapped": count("swapped-side"),
        "copies": count(*audit.COPY_CODES),
        "definitions": count(audit.DEFINITION_CODE),
        "poor": count("poor-overlap"),
    }


def _part(analysis: Analysis, colours: dict[str, str]) -> _Part:
    groups = analysis.groups
    return _Part(
        analysis,
        _nested(analysis.summaries, "structure", "metric", "source"),
        _nested(analysis.tests, "structure", "metric", "source_a", "source_b"),
        _nested(analysis.volumes, "structure", "source"),
        box_plots(groups, [MEASURES[column] for column in _PLOTTED], colours) if groups else None,
        volume_plots(groups, analysis.volumes, colours) if groups else None,
    )


def _changed_verdicts(analyses: Sequence[Analysis]) -> list[tuple[Row, Row]]:
    """The tests that end otherwise on independent references alone."""
    keys = ("structure", "metric", "source_a", "source_b")
    first, last = ({tuple(map(row.get, keys)): row for row in each.tests} for each in (analyses[0], analyses[-1]))
    return [(row, last[key]) for key, row in first.items() if key in last and last[key]["verdict"] != row["verdict"]]


def _nested(rows: Iterable[Row], *keys: str) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for row in rows:
        level = nested
        for key in keys[:-1]:
            level = level.setdefault(row[key], {})
        level[row[keys[-1]]] = row
    return nested
