"""The storage folder: the received files, a folder for each job, and the SQLite file that accounts for both."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neckline.io.proposals import PROPOSALS
from neckline.node.durable import sync
from neckline.outcome.errors import RefusedError

STORE_NAME = "queue.sqlite"
STORE_FORMAT = 1

_TABLES = (
    # A source is a CT series or one structure set, under its UID. It is `fresh` until a job covers all its objects.
    """CREATE TABLE sources (
        uid TEXT PRIMARY KEY, is_ct INTEGER NOT NULL, caller TEXT NOT NULL, touched REAL NOT NULL,
        fresh INTEGER NOT NULL DEFAULT 0, broken_off INTEGER NOT NULL DEFAULT 0,
        objects INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX fresh_sources ON sources (fresh) WHERE fresh",
    """CREATE TABLE objects (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL REFERENCES sources ON DELETE CASCADE, uid TEXT NOT NULL,
        sha256 TEXT NOT NULL, file TEXT NOT NULL, is_slice INTEGER NOT NULL, replaced INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX objects_by_source ON objects (source, uid)",
    """CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, state TEXT NOT NULL, cause TEXT NOT NULL DEFAULT '',
        source TEXT NOT NULL, series TEXT NOT NULL, caller TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        starts INTEGER NOT NULL DEFAULT 0, broken_off INTEGER NOT NULL DEFAULT 0, confirmed INTEGER NOT NULL DEFAULT 0,
        origin INTEGER, ct_job INTEGER, fingerprint TEXT, stated TEXT, result_uid TEXT)""",
    "CREATE INDEX jobs_by_state ON jobs (state)",
    "CREATE INDEX jobs_by_series ON jobs (series)",
    # `offered` is set before the first byte leaves: from then on, the destination may have the result.
    """CREATE TABLE deliveries (
        job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, destination TEXT NOT NULL,
        offered INTEGER NOT NULL DEFAULT 0, delivered REAL, failures INTEGER NOT NULL DEFAULT 0,
        due REAL NOT NULL DEFAULT 0, cause TEXT NOT NULL DEFAULT '', PRIMARY KEY (job, destination))""",
    "CREATE TABLE watched (mark TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE blanks (file TEXT PRIMARY KEY)",
    "CREATE TABLE unrecorded (job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, tries INTEGER DEFAULT 0)",
    # These two are never cleared. The key is a hash of the CT's series UID.
    "CREATE TABLE compared (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, day TEXT NOT NULL)",
    """CREATE TABLE edits (
        structure TEXT NOT NULL, scan INTEGER NOT NULL REFERENCES compared ON DELETE CASCADE, version TEXT NOT NULL,
        fate TEXT NOT NULL, mean_distance_mm REAL, hd95_mm REAL, dice REAL, surface_dice REAL, added_path_mm REAL,
        relative_volume_difference REAL, PRIMARY KEY (structure, scan)) WITHOUT ROWID""",
    "CREATE INDEX edits_by_scan ON edits (scan)",
)


class Store:
    """Safe to share between threads, and to open from a second process."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.received, self.jobs = folder, folder / "received", folder / "jobs"
        self.proposals, self._lock = folder / PROPOSALS, threading.RLock()
        try:
            self._prepare_folder()
            self._database = sqlite3.connect(folder / STORE_NAME, 30, isolation_level=None, check_same_thread=False)
            self._database.row_factory = sqlite3.Row
            self._prepare_tables()
            for each in (self.received, self.jobs, self.proposals):
                each.mkdir(mode=0o700, exist_ok=True)
            sync(folder)
        except OSError as error:
            raise RefusedError(f"Cannot use the storage folder: {error.strerror}. Check `storage`.") from error
        except sqlite3.Error as error:
            raise RefusedError(f"Cannot open {STORE_NAME}: {error}. Check the disk, or restore the file.") from error

    def _prepare_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An empty file counts as none: a new queue would take the received files for leftovers, and delete them.
        if not ((self.folder / STORE_NAME).exists() and (self.folder / STORE_NAME).stat().st_size):
            if any(not entry.name.startswith((STORE_NAME, "lost+found")) for entry in self.folder.iterdir()):
                raise RefusedError("The storage folder holds files, but no queue. Give an empty folder.")
            self.folder.chmod(0o700)
            (self.folder / STORE_NAME).touch(mode=0o600)

    def _prepare_tables(self) -> None:
        if (found := self.rows("PRAGMA user_version")[0][0]) > STORE_FORMAT:
            self.close()
            raise RefusedError(f"The queue has format {found}, from a later release. Upgrade neckline.")
        for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            self.rows(f"PRAGMA {setting}")
        with self.change():
            if not self.rows("PRAGMA user_version")[0][0]:
                for statement in (*_TABLES, f"PRAGMA user_version = {STORE_FORMAT}"):
                    self.rows(statement)

    def rows(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def change(self, *, synced: bool = True) -> Iterator[None]:
        """All of the block is on disk when it ends, or none. A block within another is part of that one.

        One that is not `synced` survives a kill, but a power cut only once a later one is.
        """
        with self._lock:
            if self._database.in_transaction:
                yield
                return
            self.rows(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            try:
                self.rows("BEGIN IMMEDIATE")
                with self._database:
                    yield
            finally:
                self.rows("PRAGMA synchronous = FULL")

    def job_folder(self, number: int) -> Path:
        return self.jobs / str(number)

    def close(self) -> None:
        with self._lock:
            self._database.close()
