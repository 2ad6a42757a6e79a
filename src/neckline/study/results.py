"""A measured cohort turned into the tables that the files and the report all show."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from neckline.io.tables import Table
from neckline.metrics.agreement import COLUMNS
from neckline.metrics.dose import DOSE_COLUMNS
from neckline.outcome.findings import Severity
from neckline.study import analysis
from neckline.study.audit import DEFINITION_CODE, audit
from neckline.study.cohort import Cohort
from neckline.study.findings import StudyFinding
from neckline.study.measures import Row
from neckline.study.verdicts import verdicts

_FINDING_COLUMNS = ("severity", "code", "patient", "source", "structure", "message")
_TEST_COLUMNS = (
    *("references", "structure", "metric", "source_a", "source_b", "n", "n_nonzero", "friedman_n", "friedman_p"),
    *("p", "p_holm", "p_holm_study", "difference", "difference_low", "difference_high", "rank_biserial", "verdict"),
)


@dataclass(frozen=True)
class Analysis:
    references: str  # which of them
    groups: analysis.Groups
    summaries: list[Row]
    tests: list[Row]
    volumes: list[Row]


@dataclass(frozen=True)
class Results:
    cohort: Cohort
    rows: list[Row]
    findings: list[StudyFinding]  # most urgent first
    analyses: list[Analysis]  # on all references and, if any seems to be a copy, on the others
    verdicts: list[Row]

    def tables(self) -> dict[str, Table]:
        """By the name of the file or sheet."""
        doses = DOSE_COLUMNS if any(row["with_dose"] for row in self.rows) else ()
        columns = ("patient", "source", "structure", *COLUMNS, *doses, "identical_slices", "failed", "independent")
        summaries, tests, volumes = (
            [{"references": each.references, **row} for each in self.analyses for row in getattr(each, name)]
            for name in ("summaries", "tests", "volumes")
        )
        return {
            "findings": Table(_FINDING_COLUMNS, [asdict(finding) for finding in self.findings]),
            "verdicts": table_of(self.verdicts),
            "summary": table_of(summaries),
            "tests": Table(_TEST_COLUMNS, tests),
            "volumes": table_of(volumes),
            "metrics": Table(columns, self.rows),
        }


def table_of(rows: Sequence[Row]) -> Table:
    return Table(list(rows[0]) if rows else [], rows)


def results_of(cohort: Cohort, noticed: Sequence[StudyFinding] = ()) -> Results:
    """`noticed` is what was found on the way here."""
    rows = list(cohort.rows())
    findings = sorted([*noticed, *audit(cohort, rows)], key=lambda each: list(Severity).index(each.severity))
    redefined = {each.structure or "" for each in findings if each.code == DEFINITION_CODE and not each.patient}
    analyses = [_analysis(analysis.ALL, rows, cohort, redefined)]
    if not all(row["independent"] for row in rows):
        analyses.append(_analysis(analysis.INDEPENDENT, [row for row in rows if row["independent"]], cohort, redefined))
    return Results(cohort, rows, findings, analyses, list(verdicts(cohort, analyses[-1].groups, findings)))


def _analysis(references: str, rows: Sequence[Row], cohort: Cohort, redefined: set[str]) -> Analysis:
    groups = analysis.grouped(rows, cohort.tested)
    pools = analysis.pools(groups, cohort.tested, cohort.unions, redefined)
    summaries = list(analysis.summaries(pools | groups))
    return Analysis(references, groups, summaries, analysis.paired_tests(groups), list(analysis.volumes(groups)))
