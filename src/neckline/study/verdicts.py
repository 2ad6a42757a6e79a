"""For each structure and source: does it meet the clinic's limits in enough patients?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from neckline.study import statistics
from neckline.study.analysis import Groups
from neckline.study.audit import DEFINITION_CODE
from neckline.study.cohort import Cohort
from neckline.study.findings import StudyFinding
from neckline.study.measures import MEASURES, Row

_CHECKS = {
    "missing": "that it is there",
    "empty": "that it is there",
    "misplaced": "that it is there",
    "ambiguous-name": "which name is meant",
    "swapped-side": "the side",
    DEFINITION_CODE: "the definition",
    "union-differs": "the levels",
    "poor-overlap": "for gross errors",
}


class Verdict(StrEnum):
    USE = "use"
    USE_WITH_CHECK = "use with a check"
    DO_NOT_USE = "do not use"
    CANNOT_TELL = "cannot tell"
    NO_LIMITS = "no limits set"
    NOT_DRAWN = "not drawn"


def verdicts(cohort: Cohort, independent: Groups, findings: Sequence[StudyFinding]) -> Iterator[Row]:
    """On independent references only: a copy would pass any limit."""
    checks = defaultdict(list)
    for finding in findings:
        if finding.code in _CHECKS:
            checks[finding.structure, finding.source].append(_CHECKS[finding.code])
    for structure in cohort.structures:
        limits = cohort.plan.limits_of(structure)
        for source in cohort.tested:
            check = ", ".join(dict.fromkeys(checks[structure, source]))
            judged = _judged(independent.get(structure, {}).get(source, []), limits, cohort.plan.required_share)
            if (source, structure) not in cohort.offered:
                judged["verdict"] = Verdict.NOT_DRAWN
            elif check and judged["verdict"] is Verdict.USE:
                judged["verdict"] = Verdict.USE_WITH_CHECK
            yield {"structure": structure, "source": source, **judged, "check": check, "limits": _in_words(limits)}


def _judged(rows: Sequence[Row], limits: Mapping[str, float], required: float) -> Row:
    outcomes = [outcome for row in rows if (outcome := _is_within(row, limits)) is not None]
    counts = {"n": len(outcomes), "failures": sum(row["failed"] for row in rows)}
    if not limits or not outcomes:
        verdict = Verdict.CANNOT_TELL if limits else Verdict.NO_LIMITS
        return {"verdict": verdict, **counts, "within_limits": None, "share_low": None, "share_high": None}
    share = statistics.share(sum(outcomes), len(outcomes))
    verdict = (
        Verdict.USE if share.low >= required else Verdict.DO_NOT_USE if share.high < required else Verdict.CANNOT_TELL
    )
    return {
        "verdict": verdict,
        **counts,
        "within_limits": sum(outcomes),
        "share_low": share.low,
        "share_high": share.high,
    }


def _is_within(row: Row, limits: Mapping[str, float]) -> bool | None:
    """None where a limit cannot be checked, as one on dose without a dose, and no other is broken."""
    found = [(MEASURES[column], MEASURES[column].score(row), limit) for column, limit in limits.items()]
    if row["failed"] or any(not math.isnan(score) and not each.is_within(score, limit) for each, score, limit in found):
        return False
    return None if any(math.isnan(score) for _, score, _ in found) else True


def _in_words(limits: Mapping[str, float]) -> str:
    return ", ".join(
        f"{MEASURES[column].label} {'≥' if MEASURES[column].is_share else '≤'} {limit:g}"
        for column, limit in limits.items()
    )
