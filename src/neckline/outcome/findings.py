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


def for_reading(findings: Iterable[Finding]) -> list[Finding]:
    """The most urgent first, with those that say the same of several structures joined into one."""
    groups: dict[tuple[Severity, str, str], list[Finding]] = {}
    for finding in most_urgent_first(findings):
        said = finding.message.removeprefix(f"{finding.structure} ")
        groups.setdefault((finding.severity, finding.code, said), []).append(finding)
    joined = []
    for (severity, code, said), group in groups.items():
        if len(group) > 2 and said != group[0].message:
            names = [str(finding.structure) for finding in group]
            group = [Finding(severity, code, f"Each of {', '.join(names[:-1])} and {names[-1]} {said}")]
        joined += group
    return joined
