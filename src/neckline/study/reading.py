"""Reading one patient's files, under names that do not tell who it is."""

from dataclasses import dataclass, replace
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Dose, Structure
from neckline.io.ct import Ct, read_ct
from neckline.io.dose import read_dose
from neckline.io.files import content_sha256
from neckline.io.formats import is_volume, stem
from neckline.io.identifiers import identifiers, scrubbed
from neckline.io.names import name_of_file
from neckline.io.sources import Source, dose_pairing, read_sources
from neckline.io.stored import read_stored
from neckline.metrics.agreement import Status
from neckline.metrics.comparison import lost_structures
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.study.findings import StudyFinding
from neckline.study.layout import PatientFiles, without_patient

COMBINED = "Combined set"
_UNNAMED_MASK = "Mask"


@dataclass(frozen=True, eq=False)
class Loaded:
    sets: dict[str, list[Structure]]  # by source, or all under COMBINED
    lost: dict[str, dict[str, Status]]  # likewise, the names of those that could not be placed
    ct_sha256: str | None
    dose: Dose | None
    findings: list[StudyFinding]
    telling_sources: list[str]  # whose own name holds the patient's


def structure_paths(files: PatientFiles) -> dict[str, Path]:
    return {COMBINED: files.combined} if files.combined else files.sources


def labelled_paths(files: PatientFiles) -> list[tuple[str, Path]]:
    every = [*structure_paths(files).items(), ("CT", files.ct), ("dose", files.dose)]
    return [(label, path) for label, path in every if path]


def files_sha256(files: PatientFiles) -> str:
    return content_sha256(labelled_paths(files))


def combined_names(files: PatientFiles, matcher: NameMatcher) -> list[str]:
    assert files.combined
    stored = read_stored(files.combined, None)
    words = identifiers(files.name, [stored.identity])
    return [_shown(name, files.combined, files.name, words, matcher) for name in stored.names]


def load(files: PatientFiles, matcher: NameMatcher, *, ignore_frame: bool) -> Loaded:
    ct = read_ct(files.ct) if files.ct else None
    paths = structure_paths(files)
    sources = read_sources(paths, ct, ignore_frame=ignore_frame)
    dose, about_dose = _dose(files.dose, ct, list(sources.values()), ignore_frame) if files.dose else (None, [])
    findings = [StudyFinding(**vars(each)) for each in [*(ct.findings if ct else ()), *about_dose]]
    in_dicom = identifiers(identities=[each.identity for each in sources.values()], ct=ct)
    words = identifiers(files.name) | in_dicom
    sets, lost = {}, {}
    for label, source in sources.items():
        unplaced = lost_structures(source.findings)
        names = [*source.structures.names, *unplaced]
        shown = {name: _shown(name, paths[label], files.name, words, matcher) for name in names}
        absent = [Structure.empty(name, source.structures.grid) for name in unplaced if name not in source.structures]
        sets[label] = [replace(each, name=shown[each.name]) for each in (*source.structures, *absent)]
        lost[label] = {shown[name]: status for name, status in unplaced.items()}
        findings += [_passed_on(each, label, names, matcher) for each in source.findings if each.code != "no-volume"]
    telling = [label for label in files.sources if scrubbed(label, in_dicom) != label]
    return Loaded(sets, lost, ct.sha256 if ct else None, dose, findings, telling)


def _dose(path: Path, ct: Ct | None, sources: list[Source], ignore_frame: bool) -> tuple[Dose | None, list[Finding]]:
    """A dose is an extra, so one that cannot be used does not cost the patient's geometry."""
    try:
        found = read_dose(path)
        return found.dose, [*found.findings, *dose_pairing(found.identity, ct, sources, ignore_frame)]
    except RefusedError as error:
        return None, [Finding(Severity.CHECK, "dose-unused", f"The dose is left out. {error}")]


def _shown(name: str, path: Path, patient: str, words: set[str], matcher: NameMatcher) -> str:
    if matcher.match(name):
        return name
    if is_volume(path) and name == name_of_file(stem(path)):
        return _UNNAMED_MASK  # a lone mask has its file's name, which is the source's
    name = without_patient(name, patient)
    return scrubbed(name, words, matcher)


def _passed_on(finding: Finding, label: str, names: list[str], matcher: NameMatcher) -> StudyFinding:
    """A name that is not a standard one could be anything, the patient's too."""
    message = finding.message
    for name in sorted(names, key=len, reverse=True):
        if len(name) > 2 and not matcher.match(name):
            message = message.replace(name, "(a local name)")
    structure = matcher.match(finding.structure) if finding.structure else None
    return StudyFinding(finding.severity, finding.code, message, structure, source=label)
