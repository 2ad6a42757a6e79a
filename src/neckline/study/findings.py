"""A finding that also says whose contour it is about."""

from dataclasses import dataclass

from neckline.outcome.findings import Finding


@dataclass(frozen=True)
class StudyFinding(Finding):
    patient: str | None = None  # the pseudonym; None for a finding about the whole study
    source: str | None = None


TITLES = {
    "patient-failed": "Patients that could not be read",
    "missing": "Missing contours",
    "empty": "Empty contours",
    "misplaced": "Contours outside the scan",
    "ambiguous-name": "Ambiguous names",
    "swapped-side": "Swapped sides",
    "copy-exact": "References identical to a source",
    "copy-near": "References nearly identical to a source",
    "copy-slices": "References that share slices with a source",
    "different-definition": "Different definitions",
    "poor-overlap": "Poor segmentations",
    "union-differs": "Unions of different parts",
    "not-drawn": "Structures that a source never draws",
    "reference-missing": "Missing references",
    "reference-empty": "Empty references",
    "absent": "Organs that nobody drew",
    "high-overlap": "High overlap on a sharp edge",
}
"""Of the audit's codes, in the order of the report."""
