"""Measuring the patients of a study that have changed, with the same result in whatever order that is done."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.metrics.settings import MetricSettings
from neckline.outcome.progress import Progress, part_of, silent
from neckline.study.affixes import Affixes, combined_sources
from neckline.study.assembly import Naming
from neckline.study.layout import Layout
from neckline.study.measured import Measured
from neckline.study.measuring import Measurer, measured_path
from neckline.study.name_table import NameTable
from neckline.study.plan import StudyPlan
from neckline.study.reading import COMBINED, combined_names, files_sha256
from neckline.workflows.study_patients import PatientJob, Patients
from neckline.workflows.study_resuming import Recipe

_MOST_READINGS = 4


def measure_patients(
    patients: Patients,
    layout: Layout,
    plan: StudyPlan,
    settings: MetricSettings,
    matcher: NameMatcher,
    table: NameTable,
    out: Path,
    earlier: Recipe | None,
    progress: Progress,
) -> None:
    """`earlier` is that of a result which may be completed, but not changed."""
    patients.faults |= {pseudonym: files.fault for pseudonym, files in patients.files.items() if files.fault}
    patients.hashes = patients.each("Looking for what has changed", _hash, patients.sound, part_of(progress, 0, 0.1))
    for pseudonym, sha256 in patients.hashes.items():
        if (stored := Measured.read(measured_path(out, pseudonym))) and stored.files_sha256 == sha256:
            patients.measured[pseudonym] = stored
    if layout.combined:
        naming = Naming(table, *combined_sources(_combined_names(patients, matcher), plan, matcher))
    else:
        naming = Naming(table, Affixes(plan, matcher, layout.sources))
    patients.sources = tuple(source for source in naming.affixes.sources if not plan.source(source).leave_out)
    patients.overlooked = naming.affixes.overlooked
    measurer = Measurer(out, plan, settings, naming)
    if earlier:
        trial = _on_trial(measurer)
        unchanged = {pseudonym: each for pseudonym, each in patients.measured.items() if trial.holds(each)}
        earlier.refuse_unless_it_holds(patients.files, unchanged)
    _measure_until_all_hold(patients, measurer, part_of(progress, 0.1, 1))
    patients.measured = {pseudonym: patients.measured[pseudonym] for pseudonym in patients.sound}
    for measured in patients.measured.values():
        table.count({(use.source, use.name) for use in naming.uses(measured.names)})
    patients.refuse_if_none_is_left()
    patients.refuse_if_a_source_names_one()


def _measure_until_all_hold(patients: Patients, measurer: Measurer, progress: Progress) -> None:
    """A local name is spelt as the first patient spells it. Who was measured before that was known is read again."""
    for reading in range(_MOST_READINGS + 1):
        trial, known = _on_trial(measurer), patients.measured
        stale = [each for each in patients.sound if each not in known or not trial.holds(known[each])]
        if not stale or reading == _MOST_READINGS:
            patients.faults |= dict.fromkeys(stale, "Its files keep changing. Run again when they are at rest.")
            return
        results = patients.each("Patients: {done} of {total}", partial(_measure, trial), stale, progress)
        for pseudonym, (measured, pairs) in results.items():
            known[pseudonym] = measured
            patients.read.add(pseudonym)
            patients.pairs_measured += pairs


def _on_trial(measurer: Measurer) -> Measurer:
    """The study's own table meets the names once they are all known, in the order of the patients."""
    return replace(measurer, naming=replace(measurer.naming, table=deepcopy(measurer.naming.table)))


def _combined_names(patients: Patients, matcher: NameMatcher) -> set[str]:
    """The sources are told from the names of all patients, before any is measured."""
    known = {pseudonym: each.names[COMBINED] for pseudonym, each in patients.measured.items()}
    others = [pseudonym for pseudonym in patients.sound if pseudonym not in known]
    known |= patients.each("Reading names", partial(_names, matcher), others, silent)
    patients.refuse_if_none_is_left()
    return {name for names in known.values() for name in names}


def _hash(job: PatientJob) -> str:
    return files_sha256(job.files)


def _names(matcher: NameMatcher, job: PatientJob) -> list[str]:
    return combined_names(job.files, matcher)


def _measure(measurer: Measurer, job: PatientJob) -> tuple[Measured, int]:
    return measurer.measure(*job)
