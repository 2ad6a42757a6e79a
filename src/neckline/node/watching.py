"""The watched folder. Its files are copied and never changed, so none can be lost."""

import hashlib
import logging
import time
from collections import defaultdict
from pathlib import Path

from pydicom import uid

from neckline.io.dicom_files import CT_CLASSES, read_identity, read_whole, sop_class
from neckline.io.files import is_hidden, on_disk
from neckline.node.config import Config
from neckline.node.intake import CLASSES, SYNTAXES, Intake, NotKeptError, Transfer
from neckline.node.store import Store

log = logging.getLogger(__name__)

WATCHED = "watched folder"  # stands for the caller's AE title
_AGAIN_SECONDS = 60  # after a refusal that may pass, such as a full disk


class Watcher:
    """A file is taken once two looks find it the same and it is whole. If it changes later, it is taken again."""

    def __init__(self, folder: Path, config: Config, store: Store, intake: Intake) -> None:
        self._folder, self._limits, self._store, self._intake = folder, config.limits, store, intake
        self._taken = {row[0] for row in store.rows("SELECT mark FROM watched")}
        self._before: set[str] = set()
        self._not_before: dict[str, float] = {}
        self._transfers: dict[Path, tuple[Transfer, float]] = {}  # by folder, with the time of the last file
        self._is_away = False

    def look(self) -> bool:
        marks = self._marks()
        fresh = defaultdict(list)
        for path, mark in marks.items():
            if mark not in self._taken and self._not_before.get(mark, 0) <= time.monotonic():
                fresh[path.parent].append(path)
        for folder in fresh.keys() | self._transfers.keys():
            self._take_from(folder, {path: marks[path] for path in fresh[folder]})
        self._before = set(marks.values())
        # A share that is not mounted looks empty, and its files must not count as new when it is back.
        if marks and (gone := self._taken - self._before):
            self._note("DELETE FROM watched WHERE mark = ?", gone)
            self._taken -= gone
        self._not_before = {mark: due for mark, due in self._not_before.items() if mark in self._before}
        return False

    def _marks(self) -> dict[Path, str]:
        """A mark changes with its file, and does not show the file's name, which may be the patient's."""
        if not self._folder.is_dir() and not self._is_away:
            log.error("The watched folder cannot be reached")
        self._is_away, marks = not self._folder.is_dir(), {}
        for path in self._folder.rglob("*"):
            within = path.relative_to(self._folder)
            try:
                if path.is_file() and not any(map(is_hidden, within.parts)):
                    facts = path.stat()
                    described = ascii((str(within), facts.st_size, facts.st_mtime_ns))
                    marks[path] = hashlib.sha256(described.encode()).hexdigest()[:32]
            except OSError:  # moved meanwhile
                continue
        return marks

    def _take_from(self, folder: Path, marks: dict[Path, str]) -> None:
        transfer, last = self._transfers.pop(folder, (Transfer(WATCHED), time.monotonic()))
        steady, kept = {path: mark for path, mark in sorted(marks.items()) if mark in self._before}, transfer.kept
        done = {mark for path, mark in steady.items() if self._take(path, mark, transfer)}
        last = time.monotonic() if transfer.kept > kept else last
        if len(steady) < len(marks) and time.monotonic() - last < self._limits.network_seconds:
            self._transfers[folder] = transfer, last
        else:
            self._intake.end(transfer, well=len(steady) == len(marks))
        self._note("INSERT OR IGNORE INTO watched VALUES (?)", done)
        self._taken |= done

    def _take(self, path: Path, mark: str, transfer: Transfer) -> bool:
        """Whether the file, as it is now, needs no further look."""
        try:
            if path.stat().st_size > self._limits.object_mb * 1e6:
                cause = "It is over the limit object_mb"
            elif not (cause := self._keep(path, transfer)):
                return True
        except NotKeptError as refusal:
            cause = str(refusal)
        except OSError as error:  # Windows locks a file while it is copied
            cause = error.strerror or "It cannot be read"
        if mark not in self._not_before:
            log.warning("A file in the watched folder was not taken, and stays there: %s", cause)
        transfer.lost_some, self._not_before[mark] = True, time.monotonic() + _AGAIN_SECONDS
        return False

    def _keep(self, path: Path, transfer: Transfer) -> str:
        """Why the file was not kept, unless it is none of ours."""
        with path.open("rb") as stream:
            start = stream.read(1024)
        if uid.DeflatedExplicitVRLittleEndian.encode() in start:
            return "It is deflated"
        file = on_disk(path)
        if (its_class := sop_class(read_identity(file))) not in CLASSES:
            is_blank, is_begun = not any(start), start[128:132] == b"DICM" and uid.CTImageStorage.startswith(its_class)
            return "It is empty or cut short" if is_begun or (is_blank and path.suffix.lower() == ".dcm") else ""
        try:
            dataset = read_whole(file)
        except Exception:
            return "It is cut short or damaged"
        if ("PixelData" if its_class in CT_CLASSES else "ROIContourSequence") not in dataset:
            return "It is cut short"
        if dataset.file_meta.TransferSyntaxUID not in SYNTAXES:
            return "It is compressed in a way that cannot be read"
        self._intake.keep(path.read_bytes(), transfer)
        return ""

    def _note(self, statement: str, marks: set[str]) -> None:
        with self._store.change():
            for mark in marks:
                self._store.rows(statement, mark)
