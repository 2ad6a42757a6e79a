"""Deleting what is past the retention period, and what a kill left behind."""

import logging
import shutil
import time

from neckline.node.jobs import State
from neckline.node.ledger import Ledger
from neckline.node.store import Store

log = logging.getLogger(__name__)

_UNDER_WAY = (State.QUEUED, State.RUNNING, State.SENDING)
_FINISHED = (State.DONE, State.IGNORED, State.WITHDRAWN)
_OLD_SERIES = """SELECT series FROM jobs GROUP BY series HAVING max(updated) < ?1
    AND NOT EXISTS (SELECT 1 FROM sources WHERE uid = series AND (fresh OR touched >= ?1))"""
_UNUSED = "NOT fresh AND touched < ? AND uid NOT IN (SELECT source FROM jobs)"


def delete_expired(ledger: Ledger, keep_days: float) -> bool:
    """A CT and all the jobs on it go together, so what was proposed is there for as long as what was approved."""
    store, limit, expired = ledger.store, time.time() - keep_days * 86400, []
    with store.change():
        for (series,) in store.rows(_OLD_SERIES, limit):
            jobs = ledger.where("series = ?", series)
            if busy := [job for job in jobs if job.state in _UNDER_WAY]:
                log.warning("Job %d is past the retention period, and is kept until it is delivered", busy[0].id)
                continue
            expired += jobs
            store.rows("DELETE FROM jobs WHERE series = ?", series)
        files = store.rows(f"SELECT file FROM objects WHERE source IN (SELECT uid FROM sources WHERE {_UNUSED})", limit)
        store.rows(f"DELETE FROM sources WHERE {_UNUSED}", limit)
    for job in expired:
        level = logging.INFO if job.state in _FINISHED else logging.WARNING
        log.log(level, "Job %d (%s, %s) is past the retention period, and deleted", job.id, job.kind, job.state)
        shutil.rmtree(job.folder, ignore_errors=True)
    for (name,) in files:
        try:
            (store.received / name).unlink(missing_ok=True)
        except OSError as error:  # Windows keeps a file that a virus scanner has open
            log.warning("An expired file stays until the next start: %s", error.strerror)
    return False


def delete_leftovers(store: Store) -> None:
    """Files that were never acknowledged, and unfinished results. Only before the node takes anything in."""
    files = {name for (name,) in store.rows("SELECT file FROM objects")}
    jobs = {str(number) for (number,) in store.rows("SELECT id FROM jobs")}
    for path in store.received.iterdir():
        if path.name not in files:
            path.unlink()
    for folder in store.jobs.iterdir():
        if folder.name not in jobs:
            shutil.rmtree(folder, ignore_errors=True)
