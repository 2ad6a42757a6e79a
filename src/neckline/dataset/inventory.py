"""Bringing the cache up to date with the archive, and saying what became of each case."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from neckline.dataset.caching import FACTS, Job, cache, cached, job_files
from neckline.dataset.decisions import Decisions
from neckline.dataset.facts import CaseFacts
from neckline.dataset.folder import PRIVATE, digest, write_index
from neckline.dataset.labels import Label, State
from neckline.dataset.reading import CACHE, FORMAT
from neckline.dataset.register import patient_of
from neckline.dataset.sheet import Sheet
from neckline.dataset.sources import Source
from neckline.dataset.survey import Stamps
from neckline.geometry import Scan
from neckline.io.identifiers import identifiers
from neckline.outcome.progress import Progress
from neckline.parallel.steps import Failure, Step
from neckline.parallel.workers import Workers

_MOST_NAMESAKES = 2  # a word in the folders of more patients is the clinic's, such as "plan"


class Use(StrEnum):
    TRAIN = "train"
    TEST = "test"
    EXCLUDED = "excluded"
    DUPLICATE = "duplicate"
    NO_LABELS = "no labels"
    UNREADABLE = "unreadable"


@dataclass(eq=False, repr=False)
class Entry:
    name: str
    job: Job
    facts: CaseFacts | None
    use: Use = Use.TRAIN
    cause: str = ""  # why it is not used

    @property
    def patient(self) -> str:
        return patient_of(self.name)

    @property
    def is_used(self) -> bool:
        return self.use in (Use.TRAIN, Use.TEST)


def entries_of(
    names: Sequence[str],
    sources: Sequence[Source],
    stamps: Stamps,
    archive: Path,
    out: Path,
    check: Callable[[Scan], None],
) -> list[Entry]:
    """In order of name, with the facts of those that are in the cache already."""
    words, owners = [], defaultdict(set)
    for source in sources:
        folder = source.place.parent if source.place.suffix.lower() == ".dcm" else source.place
        words.append(identifiers(folder.relative_to(archive).as_posix()))
        for word in words[-1]:
            owners[word].add(source.patient)
    entries = []
    for name, source, own in zip(names, sources, words, strict=True):
        member = source.structures[1] if isinstance(source.structures, tuple) else 0
        stamp = digest(FORMAT, [stamps[path] for path in source.files], source.label_values, member)
        personal = {word for word in own if len(owners[word]) <= _MOST_NAMESAKES}
        personal |= identifiers(source.place.name) if isinstance(source.ct, Path) else set()
        job = Job(source, out, f"{name}-{stamp[:10]}", personal, check)
        entries.append(Entry(name, job, cached(job), cause=source.cause))
    return sorted(entries, key=lambda entry: (len(entry.patient), entry.name))


def read_missing(entries: Sequence[Entry], decisions: Decisions, workers: Workers, progress: Progress) -> int:
    """Returns how many were read. A failure is not remembered, so each run tries it again."""
    for entry in entries:
        if decisions.of(case=entry.name):
            entry.use, entry.cause = Use.EXCLUDED, ""
    waiting = [entry for entry in entries if entry.is_used and not (entry.facts or entry.cause)]
    step = Step("Reading cases", cache, job_files)
    for number, result in workers.each(step, [entry.job for entry in waiting], progress):
        entry = waiting[number]
        entry.facts, entry.cause = (None, result.cause) if isinstance(result, Failure) else (result, "")
    for entry in entries:
        if entry.cause:
            entry.use = Use.UNREADABLE
    return sum(entry.facts is not None for entry in waiting)


def set_copies_aside(entries: Sequence[Entry], held_out: dict[str, bool]) -> None:
    """One CT under two patients could be both trained and tested on. One who is in the split already comes first."""
    first: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: entry.patient not in held_out):
        if entry.facts and entry.is_used and (other := first.setdefault(entry.facts.ct_sha256, entry)) is not entry:
            entry.use, entry.cause = Use.DUPLICATE, f"It has the same CT as {other.name}. Exclude either."


def publish(entries: Sequence[Entry], labels: Sequence[Label], sheets: Sequence[Sheet], out: Path) -> None:
    """Write what training reads, and only then remove the files of cases that have changed or gone."""
    cases: dict[str, dict[str, Any]] = {
        entry.name: {
            "name": entry.name,
            "patient": entry.patient,
            "held_out": entry.use is Use.TEST,
            "file": entry.job.voxels.name,
            "partial": [],
            "masks": {},
        }
        for entry in entries
        if entry.is_used
    }
    for label in (label for label in labels if label.is_used):
        numbers = cases[label.case]["masks"].setdefault(label.structure, [])
        numbers += [label.contour.number] if label.contour and label.state is not State.ABSENT else []
        cases[label.case]["partial"] += [label.structure] * (label.state is State.PARTIAL)
    write_index(out, list(cases.values()), {sheet.name: sheet.sha256 for sheet in sheets})
    current = {path for entry in entries for path in (entry.job.voxels, entry.job.facts)}
    for path in {*(out / CACHE).glob("P*.npz"), *(out / PRIVATE / FACTS).glob("P*.json")} - current:
        path.unlink()
