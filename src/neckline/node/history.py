"""The edits of approved structure sets. They name no patient, and outlive the retention period."""

import sqlite3
from collections.abc import Sequence
from datetime import date
from typing import Any

from neckline.io.proposals import key_of
from neckline.node.jobs import Job
from neckline.node.store import Store
from neckline.study.edits import MEASURES, Edit

COLUMNS = ("scan", "day", "structure", "version", "fate", *MEASURES)
_ROWS = f"SELECT {', '.join(COLUMNS)} FROM edits JOIN compared ON compared.id = scan"


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def replace(self, job: Job, edits: Sequence[Edit]) -> None:
        """A CT counts once, however often its structure set is approved."""
        store, key, day = self._store, key_of(job.series), date.fromtimestamp(job.created).isoformat()
        with store.change():
            store.rows("DELETE FROM compared WHERE key = ?", key)
            scan = store.rows("INSERT INTO compared (key, day) VALUES (?, ?) RETURNING id", key, day)[0][0]
            for edit in edits:
                values = scan, edit.structure, edit.version, edit.fate, *map(edit.measures.get, MEASURES)
                names = ", ".join(name for name in COLUMNS if name != "day")
                store.rows(f"INSERT INTO edits ({names}) VALUES ({', '.join('?' * len(values))})", *values)

    def newest(self) -> int:
        """It changes whenever the history does."""
        return self._store.rows("SELECT max(id) FROM compared")[0][0] or 0

    def structures(self) -> list[str]:
        return [name for (name,) in self._store.rows("SELECT DISTINCT structure FROM edits ORDER BY structure")]

    def of(self, structure: str) -> list[sqlite3.Row]:
        """The oldest first."""
        return self._store.rows(f"{_ROWS} WHERE structure = ? ORDER BY scan", structure)

    def rows(self) -> list[dict[str, Any]]:
        return [dict(row) for structure in self.structures() for row in self.of(structure)]
