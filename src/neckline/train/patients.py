"""Which cases are one patient's, so that nobody is both trained and tested on."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from neckline.outcome.findings import Finding, Severity

if TYPE_CHECKING:
    from neckline.train.sources import Source
    from neckline.train.target.examples import Example

Case = TypeVar("Case", "Source", "Example")


def mark_of(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def by_true_patient(marks: Mapping[Case, Collection[str]]) -> tuple[dict[Case, Case], list[Finding]]:
    """Cases that share a mark are one patient's: they share a fold, and none is held out if another is trained on."""
    linked, first = DisjointSet(each.patient for each in marks), dict[str, str]()
    for case, own in marks.items():
        for mark in filter(None, own):
            linked.merge(case.patient, first.setdefault(mark, case.patient))
    kept: dict[Case, Case] = {}
    leaders: dict[str, Case] = {}
    findings = []
    for case in sorted(marks, key=lambda each: each.held_out):
        leader = leaders.setdefault(linked[case.patient], case)
        if leader.held_out == case.held_out:
            kept[case] = replace(case, patient=leader.patient)
        if case not in kept or leader.patient != case.patient:
            outcome = "They count as one." if case in kept else "It was left out: that patient is trained on."
            message = f"Case {case.name} has the patient or the CT of case {leader.name}. {outcome}"
            findings.append(Finding(Severity.CHECK, "same-patient", message))
    return kept, findings
