"""Taking in objects, from the network and the watched folder alike."""

import errno
import hashlib
import logging
import re
import shutil
import sqlite3
import time
from dataclasses import dataclass, field
from enum import IntEnum
from io import BytesIO
from pathlib import Path, PurePath

from pydicom import Dataset, uid

from neckline.io.dicom_codecs import can_decode
from neckline.io.dicom_files import CT_CLASSES, is_ct_slice, read_identity, sop_class, text
from neckline.io.files import File
from neckline.node.blanks import fill, filled_blanks, make_blanks
from neckline.node.config import Limits
from neckline.node.durable import sync
from neckline.node.store import Store

log = logging.getLogger(__name__)

CLASSES = (*CT_CLASSES, uid.RTStructureSetStorage)
# Without the deflated one, in which a small object could fill the memory before anything has looked at it.
SYNTAXES = tuple(each for each in uid.AllTransferSyntaxes if can_decode(each) and not each.is_deflated)
_MOST_BLANKS = 32


class Status(IntEnum):
    """Of C-STORE, as in PS3.4 B.2.3."""

    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH_SOP_CLASS = 0xA900
    CANNOT_UNDERSTAND = 0xC000


class NotKeptError(Exception):
    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(eq=False)
class Transfer:
    """An association, or files that appear together in a folder."""

    caller: str
    sources: set[str] = field(default_factory=set)
    kept: int = 0
    new: int = 0
    lost_some: bool = False
    blanks: list[Path] = field(default_factory=list)


class Intake:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits
        self._open: set[Transfer] = set()

    def keep(self, content: bytes, transfer: Transfer, announced: tuple[str, str] | None = None) -> None:
        """`content` is a whole DICOM file, and on disk when this returns. `announced` is its class and instance."""
        try:
            found = _Object.of(content, announced)
            self._open.add(transfer)
            transfer.sources.add(found.source)
            self._store_object(found, content, transfer)
        except NotKeptError:
            transfer.lost_some = True
            raise
        except (OSError, sqlite3.Error) as error:
            transfer.lost_some = True
            cause = f"Cannot store: {getattr(error, 'strerror', error)}"
            raise NotKeptError(Status.OUT_OF_RESOURCES, cause) from error

    def end(self, transfer: Transfer, *, well: bool) -> None:
        """Each object marked its series as broken off, so that a kill leaves the mark. A good end takes it away."""
        if transfer not in self._open:
            return
        well = well and not transfer.lost_some
        try:
            with self._store.change():
                for source in transfer.sources:
                    statement = "UPDATE sources SET broken_off = ?, touched = ? WHERE uid = ?"
                    self._store.rows(statement, not well, time.time(), source)
                for blank in transfer.blanks:
                    self._store.rows(_UNLIST, blank.name)
                    blank.unlink(missing_ok=True)
        except (OSError, sqlite3.Error) as error:
            log.error("Cannot note the end of a transfer: %s", getattr(error, "strerror", error))
        self._open.discard(transfer)
        ending = "" if well else ". The transfer did not end well"
        log.info("%d object(s) from %r, of which %d new%s", transfer.kept, transfer.caller, transfer.new, ending)

    def is_arriving(self, source: str) -> bool:
        return any(source in transfer.sources for transfer in self._open.copy())

    def recover(self) -> None:
        """Enter the objects that a kill or a power cut left without an entry. Only before anything is taken in."""
        for path, content, caller in filled_blanks(self._store):
            sync(path)
            with self._store.change():
                self._enter(_Object.of(content, None), caller, path)
        self._store.rows("DELETE FROM blanks")

    def _store_object(self, found: "_Object", content: bytes, transfer: Transfer) -> None:
        store, path, can_recover = self._store, None, False
        statement = f"SELECT 1 FROM objects WHERE {_SAME} AND sha256 = ?"
        try:
            if not store.rows(statement, found.source, found.instance, found.sha256):
                self._check_room(found.source, len(content))
                transfer.blanks = transfer.blanks or make_blanks(store, min(transfer.new + 1, _MOST_BLANKS))
                path = transfer.blanks.pop(0)
                can_recover = fill(path, content, found.sha256, transfer.caller)
            with store.change(synced=not can_recover):
                self._enter(found, transfer.caller, path)
        except BaseException:
            if path:
                path.unlink(missing_ok=True)
            raise
        transfer.kept, transfer.new = transfer.kept + 1, transfer.new + bool(path)

    def _enter(self, found: "_Object", caller: str, path: Path | None) -> None:
        """Without a path, the object is here already."""
        store, key, is_new = self._store, (found.source, found.instance), bool(path)
        store.rows(_TOUCH, found.source, found.is_ct, caller, time.time(), is_new, is_new * found.size)
        if path:
            if store.rows(f"UPDATE objects SET replaced = 1 WHERE {_SAME} RETURNING id", *key):
                log.warning("%s came again with other bytes, which are used from now on", found.instance)
            statement = "INSERT INTO objects (source, uid, sha256, file, is_slice) VALUES (?, ?, ?, ?, ?)"
            store.rows(statement, *key, found.sha256, path.name, found.is_slice)
            store.rows(_UNLIST, path.name)

    def _check_room(self, source: str, size: int) -> None:
        limits = self._limits
        count, held = next(iter(self._store.rows("SELECT objects, bytes FROM sources WHERE uid = ?", source)), (0, 0))
        if size > limits.object_mb * 1e6:
            raise NotKeptError(Status.OUT_OF_RESOURCES, "The object is over the limit object_mb")
        if count >= limits.series_objects or held + size > limits.series_mb * 1e6:
            raise NotKeptError(Status.OUT_OF_RESOURCES, "The series is over the limit series_objects or series_mb")
        if shutil.disk_usage(self._store.folder).free - size < limits.free_mb * 1e6:
            raise OSError(errno.ENOSPC, "the disk is full, down to the limit free_mb")


_SAME, _UNLIST = "source = ? AND uid = ? AND NOT replaced", "DELETE FROM blanks WHERE file = ?"
_TOUCH = """INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, 1, ?5, ?6) ON CONFLICT DO UPDATE SET
    touched = ?4, fresh = fresh OR ?5, broken_off = 1, objects = objects + ?5, bytes = bytes + ?6"""


@dataclass(frozen=True)
class _Object:
    source: str
    instance: str
    is_ct: bool
    is_slice: bool
    sha256: str
    size: int

    @classmethod
    def of(cls, content: bytes, announced: tuple[str, str] | None) -> "_Object":
        identity = read_identity(File(PurePath(), len(content), lambda: BytesIO(content)))
        found = sop_class(identity), _uid(identity, "SOPInstanceUID")
        if found[0] not in CLASSES or found != (announced or found):
            raise NotKeptError(Status.DOES_NOT_MATCH_SOP_CLASS, "The object is not the one that was announced")
        source = _uid(identity, "SeriesInstanceUID") if (is_ct := found[0] in CT_CLASSES) else found[1]
        return cls(source, found[1], is_ct, is_ct_slice(identity), hashlib.sha256(content).hexdigest(), len(content))


def is_uid(value: str) -> bool:
    """Leading zeros pass: scanners write them, against the standard."""
    return len(value) <= 64 and bool(re.fullmatch(r"[0-9]+(\.[0-9]+)*", value))


def _uid(identity: Dataset, keyword: str) -> str:
    if not is_uid(value := text(identity, keyword)):
        raise NotKeptError(Status.CANNOT_UNDERSTAND, f"{keyword} is missing or not a valid UID")
    return value
