"""What a run noticed and a reviewer should know."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """In falling order of urgency."""

    PROBLEM = "problem"  # something is wrong or was withheld
    CHECK = "check"  # may be wrong: look before use
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    severity: Severity
    code: str  # stable, for scripts
    message: str
    structure: str | None = None


def most_urgent_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: list(Severity).index(finding.severity)))
