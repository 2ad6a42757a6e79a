"""Making a job of what has stopped arriving."""

import shutil
import sqlite3
import time

from neckline.node.config import Config
from neckline.node.durable import sync
from neckline.node.intake import Intake
from neckline.node.jobs import CT, STRUCTURES, Kind
from neckline.node.ledger import Ledger


class Settler:
    def __init__(self, config: Config, ledger: Ledger, intake: Intake) -> None:
        self._config, self._ledger, self._store, self._intake = config, ledger, ledger.store, intake
        self._started = time.time()  # the time for which the node was down was not quiet

    def settle(self) -> bool:
        faults = []
        for source in filter(self._is_quiet, self._store.rows("SELECT * FROM sources WHERE fresh ORDER BY touched")):
            try:
                with self._store.change():
                    if self._store.rows("SELECT * FROM sources WHERE uid = ?", source["uid"]) == [source]:
                        self._make_job(source)
            except OSError as error:  # which must not hold up the others
                faults.append(error)
        if faults:
            raise faults[0]
        return False

    def _is_quiet(self, source: sqlite3.Row) -> bool:
        if not source["is_ct"]:
            return True
        seconds = max(self._config.quiet_seconds, self._config.broken_off_seconds * source["broken_off"])
        is_due = time.time() >= max(source["touched"], self._started) + seconds
        return is_due and not self._intake.is_arriving(source["uid"])

    def _make_job(self, source: sqlite3.Row) -> None:
        """Its folder links to the files as they are now, so that later ones cannot change it."""
        uid, is_ct = source["uid"], source["is_ct"]
        kind, broken_off = Kind.CONTOUR if is_ct else Kind.STRUCTURES, is_ct and source["broken_off"]
        job = self._ledger.add(kind, uid, uid, source["caller"], broken_off=broken_off)
        shutil.rmtree(job.folder, ignore_errors=True)  # of a job that a kill kept from being recorded
        job.folder.mkdir(mode=0o700)
        folder = job.folder / CT if is_ct else job.folder
        folder.mkdir(mode=0o700, exist_ok=True)
        statement = "SELECT file FROM objects WHERE source = ? AND NOT replaced ORDER BY NOT is_slice, id"
        for number, (name,) in enumerate(self._store.rows(statement, uid)):
            (folder / (f"{number:06}.dcm" if is_ct else STRUCTURES)).hardlink_to(self._store.received / name)
        for each in {folder, job.folder, self._store.jobs}:
            sync(each)
        if is_ct:
            self._ledger.update(job, ct_job=job.id)
        self._store.rows("UPDATE sources SET fresh = 0 WHERE uid = ?", uid)
