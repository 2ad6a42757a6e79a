"""What the steps of every kind of job share: the worker, and the making of a result."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from neckline.io.dicom_files import read_identity, text
from neckline.io.files import on_disk
from neckline.node.case import Case
from neckline.node.config import Config
from neckline.node.durable import publish, sync
from neckline.node.examining import rule_of
from neckline.node.jobs import RTSTRUCT, Job, Kind, State
from neckline.node.ledger import Ledger
from neckline.node.marking import Marks, marked_pass
from neckline.node.passes import Passes, Task
from neckline.node.rules import Rule
from neckline.node.worker import Worker
from neckline.outcome.findings import Finding

T = TypeVar("T")
SCRATCH = "unfinished-"


class ParkedError(Exception):
    """The job goes no further for now, and nothing went wrong."""

    def __init__(self, state: State, cause: str) -> None:
        super().__init__(cause)
        self.state = state


@dataclass(frozen=True)
class Workbench:
    config: Config
    ledger: Ledger
    passes: Passes
    worker: Worker
    stop: threading.Event

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self.worker.call(function, *arguments, seconds=self.config.limits.work_seconds, stop=self.stop)

    def rule(self, ct_job: Job) -> Rule:
        rule = self.call(rule_of, ct_job.ct, self.config.rules, ct_job.caller)
        if rule is None or rule.ignore:
            cause = f"The rule '{rule.name}' ignores the series." if rule else "No rule matches the series."
            raise ParkedError(State.IGNORED, cause)
        return rule

    def run_pass(
        self, job: Job, work: Callable[[Task], Sequence[Finding]], rule: Rule, doubt: str, case: Case | None = None
    ) -> None:
        assert job.ct is not None
        if not job.result.exists():
            marks = Marks(job.id, self.ledger.results_offered(job) + 1, doubt)
            with self.making(job) as out:
                task = Task(self.config, rule.template, job.ct, out, job.structures if case else None, case)
                self.call(marked_pass, work, task, marks)
        self.send(job, rule.send_to or [each.name for each in self.config.destinations], doubt)

    @contextmanager
    def making(self, job: Job) -> Iterator[Path]:
        """Only the node names a result, so a worker that outlives a kill cannot make a second one."""
        job.folder.mkdir(mode=0o700, exist_ok=True)
        scratch = job.folder.with_name(f"{SCRATCH}{secrets.token_hex(6)}")
        scratch.mkdir(mode=0o700)
        try:
            yield scratch
            shutil.rmtree(job.result, ignore_errors=True)
            publish(scratch, job.result)
            sync(job.folder.parent)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def send(self, job: Job, destinations: Iterable[str], cause: str = "") -> None:
        result_uid = text(read_identity(on_disk(job.result / RTSTRUCT)), "SOPInstanceUID")
        with self.ledger.store.change():
            for name in destinations:
                self.ledger.store.rows(
                    "INSERT OR IGNORE INTO deliveries (job, destination) VALUES (?, ?)", job.id, name
                )
            if job.kind is not Kind.NOTICE:
                self.ledger.store.rows("INSERT OR IGNORE INTO unrecorded (job) VALUES (?)", job.id)
            self.ledger.move(job, State.SENDING, cause, result_uid=result_uid)
