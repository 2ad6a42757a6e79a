"""Reading and changing jobs."""

import json
import logging
import time
from dataclasses import asdict
from typing import Any

from neckline.node.jobs import Job, Kind, State
from neckline.node.store import Store

log = logging.getLogger(__name__)

_NEED_ATTENTION = (State.HELD, State.FAILED, State.WITHDRAWN)
_CT_IN_FLUX = f"""SELECT 1 FROM sources WHERE uid = ?1 AND fresh UNION SELECT 1 FROM jobs
    WHERE series = ?1 AND kind = '{Kind.CONTOUR}' AND state IN ('{State.QUEUED}', '{State.RUNNING}')"""


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    def where(self, condition: str, *values: Any, most: int = -1, newest_first: bool = False) -> list[Job]:
        statement = f"SELECT * FROM jobs WHERE {condition} ORDER BY id {'DESC' if newest_first else ''} LIMIT ?"
        return [Job.of(row, self.store) for row in self.store.rows(statement, *values, most)]

    def others(self, job: Job, kind: Kind) -> list[Job]:
        """Those of that kind on the same CT that still count."""
        condition = "series = ? AND kind = ? AND id != ? AND state NOT IN (?, ?)"
        return self.where(condition, job.series, kind, job.id, State.IGNORED, State.WITHDRAWN)

    def add(self, kind: Kind, source: str, series: str, caller: str, **values: Any) -> Job:
        now = time.time()
        values = {"state": State.QUEUED, "created": now, "updated": now, **values}
        values |= {"kind": kind, "source": source, "series": series, "caller": caller}
        statement = f"INSERT INTO jobs ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) RETURNING *"
        job = Job.of(self.store.rows(statement, *values.values())[0], self.store)
        log.info("Job %d (%s) is for %s from %r", job.id, kind, source, caller)
        return job

    def follow(self, job: Job, kind: Kind, **values: Any) -> Job:
        """A further job on the same input."""
        return self.add(kind, job.source, job.series, job.caller, **{"origin": job.origin, **values})

    def update(self, job: Job, **values: Any) -> Job:
        if "case" in values:
            values["stated"] = json.dumps(asdict(values.pop("case")))
        values["updated"] = time.time()
        statement = f"UPDATE jobs SET {', '.join(f'{name} = ?' for name in values)} WHERE id = ? RETURNING *"
        return Job.of(self.store.rows(statement, *values.values(), job.id)[0], self.store)

    def move(self, job: Job, state: State, cause: str = "", **values: Any) -> Job:
        """What waited for a CT looks again whenever that CT's job has moved on."""
        with self.store.change():
            job = self.update(job, state=state, cause=cause, **values)
            if job.kind is Kind.CONTOUR and state not in (State.QUEUED, State.RUNNING):
                statement = "UPDATE jobs SET state = ? WHERE series = ? AND state = ?"
                self.store.rows(statement, State.QUEUED, job.series, State.NEEDS_CT)
        level = logging.WARNING if state in _NEED_ATTENTION else logging.INFO
        log.log(level, "Job %d (%s): %s", job.id, job.kind, f"{state}. {cause}".strip())
        return job

    def is_in_flux(self, series: str) -> bool:
        """Whether slices have come that no job has looked at yet."""
        return bool(self.store.rows(_CT_IN_FLUX, series))

    def results_offered(self, job: Job) -> int:
        """How many results of this kind on this CT the destinations may have, or are yet to get."""
        condition = "series = ? AND kind = ? AND (state = ? OR id IN (SELECT job FROM deliveries WHERE offered))"
        return len(self.where(condition, job.series, job.kind, State.SENDING))

    def withdraw_outdated(self, newer: Job) -> None:
        """All that rests on an earlier form of a CT. Whoever may have such a result is sent a notice."""
        cause = f"More or other slices came later (job {newer.id})."
        with self.store.change():
            for job in self.others(newer, Kind.CONTOUR):
                if job.id < newer.id:
                    self._withdraw(job, cause)
            for job in self.others(newer, Kind.TARGETS):
                if job.result_uid and job.ct_job and job.ct_job < newer.id:
                    self._withdraw(job, cause)
                    again = self.follow(job, Kind.TARGETS)
                    doubt = "The CT changed after the GTVs were drawn. Check them, then state the case again."
                    self.move(again, State.NEEDS_CASE, doubt, case=job.case)

    def _withdraw(self, job: Job, cause: str) -> None:
        if self.store.rows("SELECT 1 FROM deliveries WHERE job = ? AND offered", job.id):
            notice = self.follow(job, Kind.NOTICE, origin=job.id, ct_job=job.ct_job)
            cause += f" Job {notice.id} tells the destinations."
        self.move(job, State.WITHDRAWN, cause)
