"""Taking in objects, from the network and the watched folder alike."""

import errno
import hashlib
import logging
import re
import secrets
import shutil
import sqlite3
import time
from dataclasses import dataclass, field
from enum import IntEnum
from io import BytesIO
from pathlib import PurePath

from pydicom import Dataset, uid

from neckline.io.dicom_codecs import can_decode
from neckline.io.dicom_files import CT_CLASSES, is_ct_slice, read_identity, sop_class, text
from neckline.io.files import File
from neckline.node.config import Limits
from neckline.node.durable import sync, write_synced
from neckline.node.store import Store

log = logging.getLogger(__name__)

CLASSES = (*CT_CLASSES, uid.RTStructureSetStorage)
# Without the deflated one, in which a small object could fill the memory before anything has looked at it.
SYNTAXES = tuple(each for each in uid.AllTransferSyntaxes if can_decode(each) and not each.is_deflated)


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


class Intake:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits
        self._open: set[Transfer] = set()

    def keep(self, content: bytes, transfer: Transfer, announced: tuple[str, str] | None = None) -> None:
        """`content` is a whole DICOM file, and on disk when this returns. `announced` is its class and instance."""
        try:
            identity = _identity(content, announced)
            source = _uid(identity, "SeriesInstanceUID" if sop_class(identity) in CT_CLASSES else "SOPInstanceUID")
            self._open.add(transfer)
            transfer.sources.add(source)
            self._store_object(content, identity, source, transfer)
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
        except sqlite3.Error as error:
            log.error("Cannot note the end of a transfer: %s", error)
        self._open.discard(transfer)
        ending = "" if well else ". The transfer did not end well"
        log.info("%d object(s) from %r, of which %d new%s", transfer.kept, transfer.caller, transfer.new, ending)

    def is_arriving(self, source: str) -> bool:
        return any(source in transfer.sources for transfer in self._open.copy())

    def _store_object(self, content: bytes, identity: Dataset, source: str, transfer: Transfer) -> None:
        store, instance = self._store, _uid(identity, "SOPInstanceUID")
        sha256, same = hashlib.sha256(content).hexdigest(), "source = ? AND uid = ? AND NOT replaced"
        is_new = not store.rows(f"SELECT 1 FROM objects WHERE {same} AND sha256 = ?", source, instance, sha256)
        # The name is ours, never the sender's. A file counts once it has a row, so it needs no renaming.
        path = store.received / f"{secrets.token_hex(12)}.dcm"
        try:
            if is_new:
                self._check_room(source, len(content))
                write_synced(path, content)
                sync(store.received)
            with store.change():
                is_ct = sop_class(identity) in CT_CLASSES
                store.rows(_TOUCH, source, is_ct, transfer.caller, time.time(), is_new, is_new * len(content))
                if is_new:
                    if store.rows(f"UPDATE objects SET replaced = 1 WHERE {same} RETURNING id", source, instance):
                        log.warning("%s came again with other bytes, which are used from now on", instance)
                    statement = "INSERT INTO objects (source, uid, sha256, file, is_slice) VALUES (?, ?, ?, ?, ?)"
                    store.rows(statement, source, instance, sha256, path.name, is_ct_slice(identity))
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        transfer.kept, transfer.new = transfer.kept + 1, transfer.new + is_new

    def _check_room(self, source: str, size: int) -> None:
        limits = self._limits
        count, held = next(iter(self._store.rows("SELECT objects, bytes FROM sources WHERE uid = ?", source)), (0, 0))
        if size > limits.object_mb * 1e6:
            raise NotKeptError(Status.OUT_OF_RESOURCES, "The object is over the limit object_mb")
        if count >= limits.series_objects or held + size > limits.series_mb * 1e6:
            raise NotKeptError(Status.OUT_OF_RESOURCES, "The series is over the limit series_objects or series_mb")
        if shutil.disk_usage(self._store.folder).free - size < limits.free_mb * 1e6:
            raise OSError(errno.ENOSPC, "the disk is full, down to the limit free_mb")


_TOUCH = """INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, 1, ?5, ?6) ON CONFLICT DO UPDATE SET
    touched = ?4, fresh = fresh OR ?5, broken_off = 1, objects = objects + ?5, bytes = bytes + ?6"""


def _identity(content: bytes, announced: tuple[str, str] | None) -> Dataset:
    identity = read_identity(File(PurePath(), len(content), lambda: BytesIO(content)))
    found = sop_class(identity), _uid(identity, "SOPInstanceUID")
    if found[0] not in CLASSES or found != (announced or found):
        raise NotKeptError(Status.DOES_NOT_MATCH_SOP_CLASS, "The object is not the one that was announced")
    return identity


def is_uid(value: str) -> bool:
    """Leading zeros pass: scanners write them, against the standard."""
    return len(value) <= 64 and bool(re.fullmatch(r"[0-9]+(\.[0-9]+)*", value))


def _uid(identity: Dataset, keyword: str) -> str:
    if not is_uid(value := text(identity, keyword)):
        raise NotKeptError(Status.CANNOT_UNDERSTAND, f"{keyword} is missing or not a valid UID")
    return value
