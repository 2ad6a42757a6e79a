"""Ratings and contouring times, in one SQLite file of the study folder that no run of the study replaces."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from neckline.outcome.errors import RefusedError
from neckline.study.private import PRIVATE

STORE_NAME = "ratings.sqlite"
STORE_FORMAT = 1
LONGEST_RATER = 64
WHOLE_PATIENT = ""  # the structure of a time that covers them all

_TABLES = (
    "CREATE TABLE shuffle (secret BLOB NOT NULL)",
    """CREATE TABLE ratings (
        rater TEXT NOT NULL, scale INTEGER NOT NULL,
        patient TEXT NOT NULL, source TEXT NOT NULL, structure TEXT NOT NULL, fingerprint TEXT NOT NULL,
        score INTEGER NOT NULL CHECK (score BETWEEN 1 AND scale), seconds REAL,
        saved TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        PRIMARY KEY (rater, scale, patient, source, structure, fingerprint))""",
    """CREATE TABLE times (
        rater TEXT NOT NULL,
        patient TEXT NOT NULL, source TEXT NOT NULL, structure TEXT NOT NULL, fingerprint TEXT NOT NULL,
        minutes REAL NOT NULL CHECK (minutes >= 0),
        saved TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        PRIMARY KEY (rater, patient, source, structure, fingerprint))""",
)
_CONTOUR = "patient, source, structure, fingerprint"


@dataclass(frozen=True, order=True)
class ContourKey:
    """One version of one contour: a rating stays with the shape that the rater saw."""

    patient: str
    source: str
    structure: str
    fingerprint: str

    @property
    def place(self) -> tuple[str, str, str]:
        return self.patient, self.source, self.structure


@dataclass(frozen=True)
class Rating:
    rater: str
    scale: int
    contour: ContourKey
    score: int
    seconds: float | None = None  # unknown for an imported rating


@dataclass(frozen=True)
class ContouringTime:
    """For the reference, the time to draw it by hand; for another source, the time to check and correct it."""

    rater: str
    contour: ContourKey
    minutes: float


def rater_name(typed: str, known: Iterable[str]) -> str:
    """The known rater who is meant, whatever the case and spacing, or else a new one."""
    name = " ".join(typed.split())
    if not 0 < len(name) <= LONGEST_RATER or not name.isprintable():
        raise RefusedError(f"A rater's name has 1 to {LONGEST_RATER} printable characters.")
    return next((other for other in known if other.casefold() == name.casefold()), name)


class RatingStore:
    """Each call is one transaction, on disk before it returns, so raters and a running study can share the file."""

    def __init__(self, study: Path) -> None:
        self._path = study / PRIVATE / STORE_NAME

    def ratings(self) -> list[Rating]:
        """Oldest first."""
        rows = self._read(f"SELECT rater, scale, {_CONTOUR}, score, seconds FROM ratings ORDER BY rowid")
        return [Rating(rater, scale, ContourKey(*key), score, seconds) for rater, scale, *key, score, seconds in rows]

    def times(self) -> list[ContouringTime]:
        rows = self._read(f"SELECT rater, {_CONTOUR}, minutes FROM times ORDER BY rowid")
        return [ContouringTime(rater, ContourKey(*key), minutes) for rater, *key, minutes in rows]

    def raters(self) -> list[str]:
        return [name for (name,) in self._read("SELECT rater FROM ratings UNION SELECT rater FROM times") if name]

    def shuffle_secret(self) -> bytes:
        with self._transaction() as database:
            return database.execute("SELECT secret FROM shuffle").fetchone()[0]

    def save(self, ratings: Iterable[Rating] = (), times: Iterable[ContouringTime] = ()) -> None:
        """All or nothing. A second look at a contour replaces the score and adds to the seconds."""
        with self._transaction() as database:
            database.executemany(
                f"""INSERT INTO ratings (rater, scale, {_CONTOUR}, score, seconds) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (rater, scale, {_CONTOUR}) DO UPDATE SET score = excluded.score, saved = excluded.saved,
                seconds = coalesce(seconds + excluded.seconds, seconds, excluded.seconds)""",
                [(each.rater, each.scale, *astuple(each.contour), each.score, each.seconds) for each in ratings],
            )
            database.executemany(
                f"INSERT OR REPLACE INTO times (rater, {_CONTOUR}, minutes) VALUES (?, ?, ?, ?, ?, ?)",
                [(each.rater, *astuple(each.contour), each.minutes) for each in times],
            )

    def _read(self, query: str) -> list[tuple]:
        if not self._path.exists():
            return []
        with self._transaction() as database:
            return database.execute(query).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        # SQLite's rollback journal, not WAL: study folders lie on network drives, and get copied as they are.
        try:
            if not self._path.exists():
                self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE")
                _prepare(database)
                yield database
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:  # SQLite may quote a damaged table
            cause = error.strerror if isinstance(error, OSError) else error
            raise RefusedError(
                f"Cannot use {STORE_NAME}: {cause}. Check its permissions and the free space, or restore a copy."
            ) from error


def _prepare(database: sqlite3.Connection) -> None:
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found == 0:
        for table in _TABLES:
            database.execute(table)
        database.execute("INSERT INTO shuffle VALUES (?)", [secrets.token_bytes(32)])
        database.execute(f"PRAGMA user_version = {STORE_FORMAT}")
    elif found != STORE_FORMAT:
        raise RefusedError(f"{STORE_NAME} has format {found}, and this neckline reads {STORE_FORMAT}. Update neckline.")
