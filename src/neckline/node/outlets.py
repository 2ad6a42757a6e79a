"""The two ways in which a result leaves: C-STORE and a folder."""

from collections.abc import Callable
from typing import Any

from pydicom import uid
from pynetdicom import evt
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from neckline.node.config import Config, Destination
from neckline.node.durable import sync, write_synced
from neckline.node.jobs import RTSTRUCT, Job
from neckline.node.wire import application, guard_connection, tls_context

PROPOSED = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
MayLeave = Callable[[], bool]  # asked at the last moment


class UndeliveredError(Exception):
    """With the peer's reason, where it gave one."""


def to_folder(job: Job, destination: Destination, may_leave: MayLeave) -> None:
    """The folder is not created: a share that is not mounted would be filled on the local disk."""
    folder = destination.folder
    if not (folder and folder.is_dir()):
        raise UndeliveredError("The folder does not exist or cannot be reached.")
    if not may_leave():
        return
    try:
        for source in filter(None, (job.report, job.result / RTSTRUCT)):
            beside = folder / f".{job.result_uid}.part"
            beside.unlink(missing_ok=True)
            write_synced(beside, source.read_bytes(), mode=0o600)
            if destination.shared:
                beside.chmod(0o644)
            beside.replace(folder / f"RS.{job.result_uid}{source.suffix}")
        sync(folder)
    except OSError as error:
        raise UndeliveredError(f"Cannot write to the folder: {error.strerror}.") from error


class Peer:
    def __init__(self, config: Config, destination: Destination) -> None:
        self._config, self._destination, self._entity = config, destination, application(config)
        self._tls = tls_context(config.tls, server=False) if config.tls and destination.tls is not False else None
        for syntax in PROPOSED:  # one context each, so that we choose: the file is in the first
            self._entity.add_requested_context(uid.RTStructureSetStorage, syntax)

    def store(self, job: Job, may_leave: MayLeave) -> str:
        """Returns the peer's warning, if any."""
        association = self._associate()
        try:
            if not may_leave():
                return ""
            answer = association.send_c_store(job.result / RTSTRUCT)
        except RuntimeError as error:
            raise UndeliveredError("The peer ended the association.") from error
        finally:
            association.release()
        if "Status" not in answer:
            raise UndeliveredError("The peer did not answer in time, or broke off.")
        category, meaning = (
            code_to_category(answer.Status),
            STORAGE_SERVICE_CLASS_STATUS.get(answer.Status, ("", ""))[1],
        )
        said = f"The peer answered {answer.Status:04X}: {meaning or category}. {answer.get('ErrorComment', '')}".strip()
        if category not in ("Success", "Warning"):
            raise UndeliveredError(said)
        return said if answer.Status else ""

    def _associate(self) -> Any:
        peer: Any = self._destination
        try:
            association: Any = self._entity.associate(
                peer.host,
                peer.port,
                ae_title=peer.ae_title,
                tls_args=(self._tls, peer.host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, guard_connection, [self._config])],
            )
        except OSError as error:
            raise UndeliveredError(f"The host cannot be found: {error.strerror}.") from error
        if association.is_rejected:
            raise UndeliveredError(f"The peer rejected the association: {association.acceptor.primitive.reason_str}.")
        if association.rejected_contexts and not association.accepted_contexts:
            raise UndeliveredError(f"The peer takes no structure sets: {association.rejected_contexts[0].status}.")
        if not association.is_established:
            raise UndeliveredError("The peer cannot be reached, did not answer, or does not agree on TLS.")
        return association

    def close(self) -> None:
        self._entity.shutdown()
