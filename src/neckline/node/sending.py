"""Sending each result until its destination has it."""

import logging
import time

from neckline.node.config import Config, Destination
from neckline.node.jobs import Job, Kind, State
from neckline.node.ledger import Ledger
from neckline.node.outlets import Peer, UndeliveredError, to_folder
from neckline.node.privacy import without_patient, without_text

log = logging.getLogger(__name__)

MOST_DOUBLINGS = 6
_DUE = "state = ? AND id IN (SELECT job FROM deliveries WHERE destination = ? AND delivered IS NULL AND due <= ?)"
_THIS = "job = ? AND destination = ?"


class Sender:
    """One for each destination, so that one that is down delays no other."""

    def __init__(self, config: Config, destination: Destination, ledger: Ledger) -> None:
        self._config, self._destination, self._ledger, self._store = config, destination, ledger, ledger.store
        self._peer = None if destination.folder else Peer(config, destination)

    def send_next(self) -> bool:
        due = self._ledger.where(_DUE, State.SENDING, self._destination.name, time.time())
        if job := next(filter(self._is_current, due), None):
            self._send(job)
        return job is not None

    def close(self) -> None:
        if self._peer:
            self._peer.close()

    def _is_current(self, job: Job) -> bool:
        """A result waits while later slices may yet outdate it."""
        is_wanted = bool(self._ledger.where("id = ? AND state = ?", job.id, State.SENDING))
        return is_wanted and (job.kind is Kind.NOTICE or not self._ledger.is_in_flux(job.series))

    def _send(self, job: Job) -> None:
        name, has_left = self._destination.name, False

        def may_leave() -> bool:
            nonlocal has_left
            with self._store.change():
                if has_left := self._is_current(job):
                    self._store.rows(f"UPDATE deliveries SET offered = 1 WHERE {_THIS}", job.id, name)
            return has_left

        try:
            if not self._peer:
                to_folder(job, self._destination, may_leave)
            elif warning := self._peer.store(job, may_leave):
                log.warning("Job %d was stored by %s. %s", job.id, name, without_patient(warning, job))
        except Exception as error:
            self._failed(job, str(error) if isinstance(error, UndeliveredError) else without_text(error))
        else:
            if has_left:
                log.info("Job %d was delivered to %s", job.id, name)
                self._record(job, "delivered = ?, cause = ''", time.time())

    def _failed(self, job: Job, reason: str) -> None:
        name = self._destination.name
        failures = self._store.rows(f"SELECT failures FROM deliveries WHERE {_THIS}", job.id, name)[0][0]
        seconds = self._config.retry_seconds * 2 ** min(failures, MOST_DOUBLINGS)
        cause = f"Not delivered to {name}. {without_patient(reason, job)}"
        log.warning("Job %d: %s The next try is in %g s.", job.id, cause, seconds)
        self._record(job, "failures = failures + 1, due = ?, cause = ?", time.time() + seconds, cause)

    def _record(self, job: Job, change: str, *values: object) -> None:
        with self._store.change():
            self._store.rows(f"UPDATE deliveries SET {change} WHERE {_THIS}", *values, job.id, self._destination.name)
            if not self._store.rows("SELECT 1 FROM deliveries WHERE job = ? AND delivered IS NULL", job.id):
                for current in self._ledger.where("id = ? AND state = ?", job.id, State.SENDING):
                    self._ledger.move(current, State.DONE, current.note)


def note_lost_destinations(config: Config, ledger: Ledger) -> None:
    """A result waits for its destination even if that has left the configuration."""
    statement = "SELECT DISTINCT destination FROM deliveries WHERE delivered IS NULL"
    for name in {row[0] for row in ledger.store.rows(statement)} - {each.name for each in config.destinations}:
        cause = f"Not delivered to {name}, which is no longer configured. Restore it, or dismiss the job."
        ledger.store.rows("UPDATE deliveries SET cause = ? WHERE destination = ? AND delivered IS NULL", cause, name)
