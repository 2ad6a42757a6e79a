"""Measuring every patient of a study, one at a time. One that fails is reported, and the rest go on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.io.identifiers import identifiers, scrubbed
from neckline.metrics.settings import MetricSettings
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Severity
from neckline.outcome.progress import Progress
from neckline.study.affixes import Affixes, combined_sources
from neckline.study.assembly import Naming
from neckline.study.findings import StudyFinding
from neckline.study.layout import Layout, PatientFiles
from neckline.study.measured import Measured
from neckline.study.measuring import Measurer, measured_path
from neckline.study.name_table import NameTable
from neckline.study.plan import StudyPlan
from neckline.study.reading import COMBINED, combined_names, files_sha256


@dataclass
class Patients:
    files: Mapping[str, PatientFiles]  # by pseudonym, like the rest
    sources: tuple[str, ...] = ()
    overlooked: tuple[str, ...] = ()  # see Affixes
    hashes: dict[str, str] = field(default_factory=dict)
    measured: dict[str, Measured] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    read: int = 0  # the others had not changed
    pairs_measured: int = 0

    @property
    def sound(self) -> list[str]:
        return [pseudonym for pseudonym in self.files if pseudonym not in self.faults]

    @contextmanager
    def reporting(self, pseudonym: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            quotes_file = "The mask " in str(error)
            self.faults[pseudonym] = scrubbed(
                str(error), identifiers(self.files[pseudonym].name) if quotes_file else ()
            )
        except OSError:
            raise  # readers refuse, so this is about the output, and would be the same for everyone
        except Exception as error:
            self.faults[pseudonym] = f"Unexpected {type(error).__name__}. Run `neckline compare` on it for details."

    def refuse_if_none_is_left(self) -> None:
        if not self.sound:
            first = self.faults[next(iter(self.files))]
            raise RefusedError(f"None of the {len(self.files)} patients could be read. The first: {first}")

    def refuse_if_a_source_names_one(self) -> None:
        """A source's name is shown everywhere. One that other patients have too is alike only by chance."""
        for source in {source for each in self.measured.values() for source in each.telling_sources}:
            if sum(source in files.sources for files in self.files.values()) == 1:
                raise RefusedError(
                    "The file or folder of a source is named after its patient, whom the report would then name. "
                    "Name each after its vendor or reader alone, such as acme.dcm."
                )

    def findings(self) -> Iterator[StudyFinding]:
        if self.overlooked:
            message = (
                f"Names like {', '.join(self.overlooked)} were taken for no source. If they are one, list every "
                "source in the TOML file, with its `prefix` and `suffix`."
            )
            yield StudyFinding(Severity.CHECK, "source-overlooked", message)
        for pseudonym, files in self.files.items():
            if pseudonym in self.faults:
                message = f"Left out for all sources. {self.faults[pseudonym]}"
                yield StudyFinding(Severity.PROBLEM, "patient-failed", message, patient=pseudonym)
            elif files.strays:
                message = f"Structure sets not read, because no other patient has one of that name: {files.strays}."
                yield StudyFinding(Severity.CHECK, "stray-source", message, patient=pseudonym)


def measure_patients(
    patients: Patients,
    layout: Layout,
    plan: StudyPlan,
    settings: MetricSettings,
    matcher: NameMatcher,
    table: NameTable,
    out: Path,
    progress: Progress,
) -> None:
    progress("Looking for what has changed", 0)
    patients.faults |= {pseudonym: files.fault for pseudonym, files in patients.files.items() if files.fault}
    for pseudonym in patients.sound:
        with patients.reporting(pseudonym):
            patients.hashes[pseudonym] = files_sha256(patients.files[pseudonym])
    if layout.combined:
        naming = Naming(table, *combined_sources(_combined_names(patients, matcher, out), plan, matcher))
    else:
        naming = Naming(table, Affixes(plan, matcher, layout.sources))
    patients.sources = tuple(source for source in naming.affixes.sources if not plan.source(source).leave_out)
    patients.overlooked = naming.affixes.overlooked
    measurer, sound = Measurer(out, plan, settings, naming), patients.sound
    for number, pseudonym in enumerate(sound):
        progress(f"Patient {number + 1} of {len(sound)}", number / len(sound))
        with patients.reporting(pseudonym):
            patients.measured[pseudonym] = measurer.measure(
                patients.files[pseudonym], patients.hashes[pseudonym], pseudonym
            )
    patients.refuse_if_none_is_left()
    patients.refuse_if_a_source_names_one()
    patients.read, patients.pairs_measured = measurer.patients_read, measurer.pairs_measured


def _combined_names(patients: Patients, matcher: NameMatcher, out: Path) -> set[str]:
    """The sources are told from the names of all patients, before any is measured."""
    names: set[str] = set()
    for pseudonym in patients.sound:
        with patients.reporting(pseudonym):
            earlier = Measured.read(measured_path(out, pseudonym))
            if earlier and earlier.files_sha256 == patients.hashes[pseudonym]:
                names.update(earlier.names[COMBINED])
            else:
                names.update(combined_names(patients.files[pseudonym], matcher))
    patients.refuse_if_none_is_left()
    return names
