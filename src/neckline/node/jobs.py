"""What a job is."""

import json
import sqlite3
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from neckline.node.case import Case
from neckline.node.store import Store
from neckline.outcome.settings import validated

CT, STRUCTURES, RESULT = "ct", "structures.dcm", "result"  # in a job's folder
RTSTRUCT, REPORT = "rtstruct.dcm", "report.html"  # in its result


class Kind(StrEnum):
    CONTOUR = "contour"
    STRUCTURES = "structures"  # until it is known to be one of the next two
    TARGETS = "targets"
    APPROVED = "approved"
    NOTICE = "notice"  # tells the destinations that a result is withdrawn


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    NEEDS_CT = "needs CT"
    NEEDS_CASE = "needs case"
    SENDING = "sending"
    DONE = "done"
    FAILED = "failed"
    IGNORED = "ignored"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Job:
    id: int
    kind: Kind
    state: State
    note: str
    undelivered: str  # why, for each destination that does not have the result yet
    source: str  # the UID of the series or structure set that came
    series: str  # the UID of the CT, once it is known
    caller: str
    created: float  # in seconds since 1970
    updated: float
    starts: int
    broken_off: bool  # the transfer did not end well
    confirmed: bool  # a person let it go on
    origin: int  # the job whose folder holds its input; for a notice, the withdrawn one
    ct_job: int | None  # the contour job that holds its CT
    fingerprint: str | None  # of the content, whatever the encoding
    case: Case | None
    result_uid: str | None  # the SOP Instance UID of the result
    folder: Path

    @classmethod
    def of(cls, row: sqlite3.Row, store: Store) -> "Job":
        values = dict(row)
        stated, values["note"], values["undelivered"] = values.pop("stated"), values.pop("cause"), ""
        if row["state"] == State.SENDING:
            causes = store.rows("SELECT cause FROM deliveries WHERE job = ? AND cause != ''", row["id"])
            values["undelivered"] = " ".join(cause for (cause,) in causes)
        values |= {"kind": Kind(row["kind"]), "state": State(row["state"]), "origin": row["origin"] or row["id"]}
        case = validated(json.loads(stated), Case, "The queue") if stated else None
        return cls(**values, case=case, folder=store.job_folder(row["id"]))

    @property
    def cause(self) -> str:
        """Why the job is where it is. It names no patient."""
        return f"{self.undelivered} {self.note}".strip()

    @property
    def stamp(self) -> str:
        """Another for each job, and after each change."""
        return f"{self.id}-{self.updated!r}"

    @property
    def result(self) -> Path:
        """The folder of the structure set, the report and `run.json`, which has the versions of the models."""
        return self.folder / RESULT

    @property
    def report(self) -> Path | None:
        return self.result / REPORT if (self.result / REPORT).exists() else None

    @property
    def ct(self) -> Path | None:
        return self.folder.with_name(str(self.ct_job)) / CT if self.ct_job else None

    @property
    def structures(self) -> Path:
        """The structure set that came, for jobs that began with one."""
        return self.folder.with_name(str(self.origin)) / STRUCTURES


@dataclass(frozen=True)
class Arrival:
    """What is still coming in, or within its quiet period."""

    uid: str
    is_ct: bool
    caller: str
    objects: int
    touched: float
    broken_off: bool  # also while the transfer lasts
