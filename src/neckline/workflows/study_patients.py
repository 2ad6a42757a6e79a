"""The patients of a study and what became of each. One that fails is reported, and the rest go on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from neckline.io.identifiers import identifiers, scrubbed
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Severity
from neckline.outcome.progress import Progress
from neckline.parallel.steps import Failure, Result, Step
from neckline.parallel.workers import Workers
from neckline.study.findings import StudyFinding
from neckline.study.layout import PatientFiles
from neckline.study.measured import Measured
from neckline.study.reading import labelled_paths


class PatientJob(NamedTuple):
    files: PatientFiles
    files_sha256: str  # blank until it is known
    pseudonym: str


@dataclass
class Patients:
    files: Mapping[str, PatientFiles]  # by pseudonym, like the rest
    workers: Workers
    sources: tuple[str, ...] = ()
    overlooked: tuple[str, ...] = ()  # see Affixes
    hashes: dict[str, str] = field(default_factory=dict)
    measured: dict[str, Measured] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)  # the others had not changed
    pairs_measured: int = 0

    @property
    def sound(self) -> list[str]:
        return [pseudonym for pseudonym in self.files if pseudonym not in self.faults]

    @property
    def failed(self) -> dict[str, str]:
        return {pseudonym: self.faults[pseudonym] for pseudonym in self.files if pseudonym in self.faults}

    def each(
        self, activity: str, run: Callable[[PatientJob], Result], chosen: Sequence[str], progress: Progress
    ) -> dict[str, Result]:
        """In the order of `chosen`, less those that fail."""
        step = Step(activity, run, _paths, advice="Run `neckline compare` on it for details.")
        jobs = [PatientJob(self.files[pseudonym], self.hashes.get(pseudonym, ""), pseudonym) for pseudonym in chosen]
        results = {}
        for number, result in self.workers.each(step, jobs, progress):
            if isinstance(result, Failure):
                words = identifiers(jobs[number].files.name) if "The mask " in result.cause else ()
                self.faults[chosen[number]] = scrubbed(result.cause, words)
            else:
                results[chosen[number]] = result
        return {pseudonym: results[pseudonym] for pseudonym in chosen if pseudonym in results}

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


def _paths(job: PatientJob) -> list[Path]:
    return [path for _, path in labelled_paths(job.files)]
