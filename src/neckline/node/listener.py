"""The receiving side: C-ECHO and C-STORE."""

import logging
import ssl
import threading
from typing import Any, cast

from pydicom import uid
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_RELEASE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from neckline.io.dicom_files import CT_CLASSES
from neckline.node.answering import answer_at_once
from neckline.node.config import Config
from neckline.node.intake import SYNTAXES, Intake, NotKeptError, Status, Transfer
from neckline.node.wire import application, guard_connection, tls_context
from neckline.outcome.errors import RefusedError

log = logging.getLogger(__name__)

# Implicit VR first: only there does a contour of any length fit.
_PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
_LOSSLESS = (uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)
_PREFERRED = (uid.ExplicitVRLittleEndian, *_PLAIN, *_LOSSLESS, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL)
ACCEPTED = {
    Verification: _PLAIN,
    **dict.fromkeys(CT_CLASSES, tuple(dict.fromkeys((*_PREFERRED, *SYNTAXES)))),
    uid.RTStructureSetStorage: _PLAIN,
}
_CALLER_NOT_RECOGNISED = 1, 1, 3
_CONNECTIONS_PER_ASSOCIATION = 4  # some beyond the limit are let in, so that they can be told why they are rejected


class _Server(ThreadedAssociationServer):
    """pynetdicom shakes hands in the accepting thread and without a time limit, so one silent peer would stop all."""

    config: Config
    tls: ssl.SSLContext | None
    daemon_threads = True
    request_queue_size = 64

    def verify_request(self, request: Any, client_address: Any) -> bool:
        callers, limit = self.config.callers, self.config.limits.associations * _CONNECTIONS_PER_ASSOCIATION
        if callers and not any(caller.is_at(client_address[0]) for caller in callers):
            log.warning("Refused a connection from %s, which is not among the callers", client_address[0])
            return False
        return len(self.active_associations) < limit

    def finish_request(self, request: Any, client_address: Any) -> None:
        if self.tls:
            request.settimeout(self.config.limits.network_seconds)
            try:
                request = self.tls.wrap_socket(request, server_side=True)
            except OSError as error:
                log.warning("No TLS connection with %s: %s", client_address[0], error)
                return
        super().finish_request(request, client_address)


class Listener:
    def __init__(self, config: Config, intake: Intake) -> None:
        self._config, self._intake, self._entity = config, intake, application(config)
        self._transfers: dict[Association, Transfer] = {}
        self._entity.require_called_aet = True
        self._entity.maximum_associations = config.limits.associations
        for sop_class, syntaxes in ACCEPTED.items():
            self._entity.add_supported_context(sop_class, list(syntaxes))
        tls = tls_context(config.tls, server=True) if config.tls and config.tls.incoming else None
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, guard_connection, [config]),
            (evt.EVT_CONN_OPEN, answer_at_once, [self._store]),
            (evt.EVT_REQUESTED, self._check_caller),
            (evt.EVT_REJECTED, _log_rejection),
            (evt.EVT_ACSE_RECV, self._note_release),
        ]
        place = config.address, config.port
        try:
            server = self._entity.make_server(place, evt_handlers=handlers, server_class=_Server)
        except OSError as error:
            remedy = "Check `address`, and that no other program has that `port`."
            raise RefusedError(f"Cannot listen on port {config.port}: {error.strerror}. {remedy}") from error
        self._server = cast(_Server, server)
        self._server.config, self._server.tls = config, tls
        self._entity._servers.append(self._server)  # as `start_server` does, which cannot be given a class
        self.port: int = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()

    def note_broken_transfers(self) -> bool:
        """By its thread, since an association can end without any event."""
        for association in [each for each in self._transfers.copy() if not each.is_alive()]:
            self._end(association, well=False)
        return False

    def close(self) -> None:
        self._server.shutdown()
        self._entity.shutdown()

    def _check_caller(self, event: Event) -> None:
        title, address = _request(event).calling_ae_title, event.assoc.requestor.address
        callers = self._config.callers
        if callers and not any(caller.ae_title == title and caller.is_at(address) for caller in callers):
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            _log_rejection(event)
            event.assoc.kill()

    def _store(self, association: Association, content: bytes, announced: tuple[str, str]) -> tuple[int, str]:
        transfer = self._transfers.setdefault(association, Transfer(association.requestor.ae_title))
        try:
            self._intake.keep(content, transfer, announced)
        except NotKeptError as refusal:
            log.warning("Refused an object from %r: %s", transfer.caller, refusal)
            return refusal.status, str(refusal)
        except Exception as error:
            transfer.lost_some = True
            log.warning("Refused an object from %r: %s", transfer.caller, type(error).__name__)
            return Status.CANNOT_UNDERSTAND, ""
        return Status.SUCCESS, ""

    def _note_release(self, event: Any) -> None:
        """Before the release is confirmed, so that a sender that saw it end well is believed after a kill."""
        if isinstance(event.primitive, A_RELEASE):
            self._end(event.assoc, well=True)

    def _end(self, association: Association, *, well: bool) -> None:
        if transfer := self._transfers.pop(association, None):
            self._intake.end(transfer, well=well)


def _request(event: Event) -> Any:
    return event.assoc.requestor.primitive


def _log_rejection(event: Event) -> None:
    request, answer = _request(event), event.assoc.acceptor.primitive
    titles = request.calling_ae_title, event.assoc.requestor.address, request.called_ae_title
    log.warning("Rejected %r at %s, which called %r: %s", *titles, answer.reason_str if answer else "")
