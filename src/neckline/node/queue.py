"""What people may see of the queue and do to it. It works beside a running node, in its process or another."""

from collections.abc import Iterator
from contextlib import contextmanager

from neckline.node.case import Case
from neckline.node.jobs import Arrival, Job, Kind, State
from neckline.node.ledger import Ledger
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError

WAITING = (State.HELD, State.NEEDS_CT, State.NEEDS_CASE, State.FAILED)


class Queue:
    def __init__(self, store: Store) -> None:
        self._store, self._ledger = store, Ledger(store)

    def jobs(self, *states: State, kind: Kind | None = None, most: int = -1, below: int | None = None) -> list[Job]:
        """The newest first, from the one before the number `below`."""
        states = states or tuple(State)
        condition = f"state IN ({', '.join('?' * len(states))}) AND kind = coalesce(?, kind) AND id < ?"
        return self._ledger.where(condition, *states, kind, below or 2**63 - 1, most=most, newest_first=True)

    def counts(self) -> dict[State, int]:
        return {State(state): count for state, count in self._store.rows("SELECT state, count(*) FROM jobs GROUP BY 1")}

    def job(self, number: int) -> Job:
        if not (found := self._ledger.where("id = ?", number) if abs(number) < 2**63 else []):
            raise RefusedError(f"There is no job {number}. It may have passed the retention period.")
        return found[0]

    @contextmanager
    def as_seen(self, number: int, stamp: str) -> Iterator[None]:
        """For acting on a job that was shown a while ago, when it had that stamp."""
        with self._store.change():
            if self.job(number).stamp != stamp:
                raise RefusedError("The job has changed since the page was opened, so nothing was done. Look again.")
            yield

    def arrivals(self) -> list[Arrival]:
        rows = self._store.rows("SELECT uid, is_ct, caller, objects, touched, broken_off FROM sources WHERE fresh")
        return [Arrival(*row) for row in rows]

    def proposals(self, job: Job) -> list[Job]:
        """The jobs on the same CT whose results left the node before this job began, the oldest first."""
        condition = "series = ? AND kind IN (?, ?) AND id < ? AND id IN (SELECT job FROM deliveries WHERE offered)"
        return self._ledger.where(condition, job.series, Kind.CONTOUR, Kind.TARGETS, job.origin)

    def retry(self, number: int) -> None:
        """Run a failed job again, contour a held one in spite of its gap, or send a result now."""
        with self._store.change():
            job = self.job(number)
            if job.state is State.SENDING:
                self._store.rows("UPDATE deliveries SET due = 0, failures = 0 WHERE job = ?", number)
            elif job.state in (State.FAILED, State.HELD):
                self._ledger.move(job, State.QUEUED, starts=0, confirmed=job.confirmed or job.state is State.HELD)
            else:
                raise RefusedError(f"Job {number} cannot be tried again, as its state is '{job.state}'.")

    def state_case(self, number: int, case: Case) -> None:
        """For a target pass that waits or has failed. It replaces all that the structure set states."""
        case.check()
        with self._store.change():
            job = self.job(number)
            if job.kind is not Kind.TARGETS or job.state not in WAITING:
                raise RefusedError(f"Job {number} is not a target pass that waits or has failed.")
            self._ledger.move(job, State.QUEUED, starts=0, confirmed=True, case=case)

    def dismiss(self, number: int) -> None:
        """Give up a job that waits, has failed or cannot be delivered. The retention period then deletes it."""
        with self._store.change():
            job = self.job(number)
            if job.state not in (*WAITING, State.SENDING):
                raise RefusedError(f"Job {number} cannot be dismissed, as its state is '{job.state}'.")
            # Not ignored: a destination that has the result must still hear of late slices.
            state = State.DONE if job.result_uid else State.IGNORED
            self._ledger.move(job, state, f"Dismissed by a user. {job.cause}".strip())
