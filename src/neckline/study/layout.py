"""Finding each patient's sources, CT and dose in a study's folder."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from pydicom import uid

from neckline.io.dicom_files import STRUCTURE_CLASSES, is_ct_slice, read_identity, sop_class
from neckline.io.files import entries, files_in
from neckline.io.formats import is_volume, is_zip, stem
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.study.plan import StudyPlan

MAX_PATIENTS = 5000
MAX_SOURCES = 30
_CT_NAME = re.compile(r"(planning[ _-]?)?(ct|image|scan)([ _.-]?\d+)?", re.IGNORECASE)
_DOSE_NAME = re.compile(r"(rt[ _-]?)?dose([ _.-].*)?", re.IGNORECASE)


class _Holds(Enum):
    CT = auto()
    DOSE = auto()
    STRUCTURES = auto()


@dataclass
class PatientFiles:
    name: str  # may be the patient's own
    sources: dict[str, Path] = field(default_factory=dict)
    combined: Path | None = None  # one structure set for all sources
    ct: Path | None = None
    dose: Path | None = None
    fault: str | None = None  # why the patient cannot be read
    strays: int = 0  # structure sets under a name that no other patient has


@dataclass(frozen=True)
class Layout:
    sources: tuple[str, ...]  # the reference first; none for combined sets, whose names tell them
    patients: list[PatientFiles]
    combined: bool


@dataclass
class _Survey:
    path: Path
    files: PatientFiles
    named: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))  # every entry, by folded label
    structures: dict[str, str] = field(default_factory=dict)  # the labels of those that hold structures, likewise
    beside_structures: list[Path] = field(default_factory=list)  # CTs exported together with a source


def find_layout(plan: StudyPlan, folder: Path, out: Path) -> Layout:
    if out.resolve().is_relative_to(folder.resolve()) and out.resolve().parent != folder.resolve():
        raise RefusedError(
            "The output folder would be taken for part of a patient. Put it beside the patients' folder."
        )
    members = [entry for entry in entries(folder) if entry.resolve() != out.resolve()]
    if len(members) > MAX_PATIENTS:
        raise RefusedError(f"The study's folder has over {MAX_PATIENTS:,} entries. Split it.")
    surveys = [_survey(member, plan) for member in members if _is_patient(member)]
    if not surveys:
        raise RefusedError("No patients were found. Give a folder with a sub-folder per patient, or a TOML file.")
    if len({survey.files.name for survey in surveys}) < len(surveys):
        raise RefusedError("Two patients' files have the same name apart from their ending. Remove or rename one.")
    patients = [survey.files for survey in surveys]
    if any(plan.reference.casefold() in survey.structures for survey in surveys):
        sources = _sources(plan, surveys)
        for survey in surveys:
            _assign_sources(survey, sources, plan)
        return Layout(sources, patients, combined=False)
    for survey in surveys:
        _assign_combined(survey)
    if all(patient.fault for patient in patients):
        raise no_such_reference(plan.reference, _shared_labels(surveys))
    return Layout((), patients, combined=True)


def no_such_reference(reference: str, found: Sequence[str]) -> RefusedError:
    seen = f" The sources seem to be: {', '.join(found[:MAX_SOURCES])}." if found else ""
    return RefusedError(
        f"No patient has a source named {reference}.{seen} Give --reference the name of a folder or file in each "
        "patient's folder, or a prefix in a combined structure set."
    )


def _is_patient(member: Path) -> bool:
    if member.is_dir():
        return not (member / "run.json").exists()  # an earlier result
    return is_zip(member) or is_volume(member) or member.suffix.lower() == ".dcm"


def _survey(member: Path, plan: StudyPlan) -> _Survey:
    survey = _Survey(member, PatientFiles(member.name if member.is_dir() else _label(member)))
    try:
        for entry in entries(member) if member.is_dir() else [member]:
            _add_entry(survey, entry, plan)
    except RefusedError as error:
        survey.files.fault = str(error)
    return survey


def _add_entry(survey: _Survey, entry: Path, plan: StudyPlan) -> None:
    files, label = survey.files, _label(entry, survey.files.name)
    holds = _contents(entry, label, plan)
    if holds or entry.is_dir() or is_zip(entry) or entry.suffix.lower() in ("", ".dcm"):
        survey.named[label.casefold()].append(entry)
    if _Holds.STRUCTURES in holds:
        survey.structures[label.casefold()] = label
        survey.beside_structures += [entry] * (_Holds.CT in holds)
    elif _Holds.CT in holds:
        whole = entry if entry.is_dir() or is_zip(entry) or is_volume(entry) else survey.path  # else a loose slice
        if files.ct not in (None, whole):
            files.fault = "The folder holds several CTs. Keep one, or name it with `ct` in the study's TOML file."
        files.ct = whole
    if _Holds.DOSE in holds and _Holds.STRUCTURES not in holds:
        if files.dose:
            files.fault = "The folder holds several doses. Keep one, or name it with `dose` in the study's TOML file."
        files.dose = entry


def _label(entry: Path, patient: str = "") -> str:
    """`Smith_vendor.dcm` in Smith's folder is the source `vendor`."""
    name = entry.name if entry.is_dir() else re.sub(r"\.dcm$", "", stem(entry), flags=re.IGNORECASE)
    return without_patient(name, patient)


def without_patient(name: str, patient: str) -> str:
    own = re.escape(patient)
    return re.sub(rf"^{own}[ _.-]+(?=.)|(?<=.)[ _.-]+{own}$", "", name, flags=re.IGNORECASE) if patient else name


def _contents(entry: Path, label: str, plan: StudyPlan) -> set[_Holds]:
    chosen = {_Holds.CT: plan.ct, _Holds.DOSE: plan.dose}
    if told := {
        kind for kind, name in chosen.items() if name and name.casefold() in (label.casefold(), entry.name.casefold())
    }:
        return told
    if is_volume(entry):
        holds = {
            _Holds.CT
            if _CT_NAME.fullmatch(label)
            else _Holds.DOSE
            if _DOSE_NAME.fullmatch(label)
            else _Holds.STRUCTURES
        }
    else:
        holds = _contents_of_files(entry) or ({_Holds.CT} if entry.is_dir() and label.casefold() == "ct" else set())
    return {kind for kind in holds if not chosen.get(kind)}


def _contents_of_files(entry: Path) -> set[_Holds]:
    holds = set()
    try:
        with refusing("An input cannot be listed."), files_in(entry) as files:
            for file in files:
                if is_volume(volume := Path(file.path)):
                    kind = {"ct": _Holds.CT, "dose": _Holds.DOSE}.get(stem(volume).lower(), _Holds.STRUCTURES)
                    holds.add(kind)
                elif is_ct_slice(identity := read_identity(file)):
                    holds.add(_Holds.CT)
                elif sop_class(identity) == uid.RTDoseStorage:
                    holds.add(_Holds.DOSE)
                elif sop_class(identity) in STRUCTURE_CLASSES:
                    holds.add(_Holds.STRUCTURES)
    except RefusedError:
        return set()  # if other patients have a source of this name, reading it reports the fault
    return holds


def _shared_labels(surveys: Sequence[_Survey]) -> list[str]:
    """A name that one patient alone has, of three or more, is no source, and may well hold that patient's name."""
    uses = Counter(key for survey in surveys for key in survey.structures)
    spellings = {key: label for survey in reversed(surveys) for key, label in survey.structures.items()}
    return [spellings[key] for key in sorted(uses) if uses[key] > 1 or len(surveys) < 3]


def _sources(plan: StudyPlan, surveys: Sequence[_Survey]) -> tuple[str, ...]:
    found = {key: label for survey in reversed(surveys) for key, label in survey.structures.items()}
    if unknown := [name for name in plan.sources if name.casefold() not in found]:
        raise RefusedError(f"No patient has the source {unknown[0]} that the TOML file names. Correct its spelling.")
    keys = [name.casefold() for name in (plan.reference, *plan.sources, *_shared_labels(surveys))]
    left_out = {name.casefold() for name, source in plan.sources.items() if source.leave_out}
    sources = tuple(found[key] for key in dict.fromkeys(keys) if key not in left_out)
    check_source_count(sources)
    return sources


def check_source_count(sources: Collection[str]) -> None:
    if len(sources) < 2:
        raise RefusedError(
            "There is no source besides the reference. Give the folder that holds the patients, each with a folder "
            "or file per source under the same names; for combined structure sets, give the prefixes in a TOML file."
        )
    if len(sources) > MAX_SOURCES:
        raise RefusedError(f"The study has {len(sources)} sources; the limit is {MAX_SOURCES}. Split it.")


def _assign_sources(survey: _Survey, sources: Sequence[str], plan: StudyPlan) -> None:
    files = survey.files
    for source in sources:
        found = survey.named.get(source.casefold(), [])
        if len(found) > 1:
            files.fault = f"Several files or folders are named {source}. Keep one."
        elif found and not (found[0].is_dir() and not entries(found[0])):  # an empty folder is no output
            files.sources[source] = found[0]
    files.strays = len(survey.structures.keys() - {source.casefold() for source in (*sources, *plan.sources)})
    if sources[0] not in files.sources:
        files.fault = files.fault or f"There is no {sources[0]}, the reference. Add it, or remove the patient."
    exported = [path for path in files.sources.values() if path in survey.beside_structures]
    files.ct = files.ct or next(iter(exported), None)


def _assign_combined(survey: _Survey) -> None:
    files = survey.files
    found = [path for key in survey.structures for path in survey.named[key]]
    if len(found) == 1 or not survey.path.is_dir():
        files.combined = found[0] if found else survey.path
        files.ct = files.ct or next(iter(survey.beside_structures), None)
    elif len(found) > 1 and all(map(is_volume, found)):
        files.combined = survey.path
    else:
        files.fault = files.fault or f"The folder holds {len(found)} structure sets, where one combined set is needed."
