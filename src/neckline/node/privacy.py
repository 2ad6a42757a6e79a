"""Keeping patients' names out of logs and causes."""

import logging
import traceback
import warnings
from pathlib import Path

from pydicom import Dataset
from pynetdicom import _config

from neckline.io.dicom_files import read_identity
from neckline.io.dicom_structures import identity_of
from neckline.io.files import on_disk
from neckline.io.identifiers import identifiers, scrubbed
from neckline.node.jobs import Job

log = logging.getLogger(__name__)

_NO_CONNECTION = "TCP Initialisation Error: "


class _ConnectionFaults(logging.Handler):
    """pynetdicom tells why a connection failed in its log alone."""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith(_NO_CONNECTION):
            log.warning("No connection: %s", str(record.msg).removeprefix(_NO_CONNECTION))


def silence_libraries() -> None:
    """Their logs and warnings quote the values that they object to."""
    _config.LOG_HANDLER_LEVEL = "none"
    warnings.filterwarnings("ignore", module="pydicom|pynetdicom")
    for library in map(logging.getLogger, ("pydicom", "pynetdicom")):
        library.handlers, library.propagate = [_ConnectionFaults()], False


def without_text(error: BaseException) -> str:
    """What went wrong and where. An exception's own text may quote a name or a path."""
    cause = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
    cause += f" ({error.sqlite_errorname})" if hasattr(error, "sqlite_errorname") else ""
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + cause + "".join(f" at {Path(each.filename).name}:{each.lineno}" for each in frames)


def first_slice(ct: Path) -> Path:
    return min(ct.iterdir())


def without_patient(message: str, job: Job) -> str:
    """For texts that others had a hand in: the names of structures, or a peer's comment."""
    paths = [job.structures, *([first_slice(job.ct)] if job.ct and job.ct.exists() else [])]
    headers: list[Dataset] = [read_identity(on_disk(path)) for path in paths]
    message = scrubbed(message, identifiers(identities=map(identity_of, headers)))
    return "".join(character if character.isprintable() else " " for character in message)
