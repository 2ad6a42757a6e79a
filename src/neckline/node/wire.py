"""What pynetdicom leaves open about a connection: TLS, time limits, size limits and speed."""

import logging
import socket
import ssl
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.events import Event

from neckline import __version__
from neckline.node.config import Config, Tls
from neckline.outcome.errors import RefusedError

log = logging.getLogger(__name__)

IMPLEMENTATION_UID = "2.25.22632309525685516267270817761106193127"
IMPLEMENTATION_NAME = f"NECKLINE_{__version__}"[:16]
MOST_PDU_BYTES = 2**20
_FRAMING = 1.01  # the headers of PDUs, on top of an object's own bytes


def application(config: Config) -> AE:
    entity = AE(config.ae_title)
    entity.implementation_class_uid, entity.implementation_version_name = IMPLEMENTATION_UID, IMPLEMENTATION_NAME
    entity.maximum_pdu_size = MOST_PDU_BYTES
    entity.acse_timeout = entity.dimse_timeout = config.limits.network_seconds
    entity.network_timeout = entity.connection_timeout = config.limits.network_seconds
    return entity


def tls_context(tls: Tls, *, server: bool) -> ssl.SSLContext:
    """Both sides show a certificate."""
    try:
        context = ssl.create_default_context(
            ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH, cafile=tls.trusted
        )
        context.load_cert_chain(tls.certificate, tls.key, password="")  # or OpenSSL would wait at a prompt
    except OSError as error:
        raise RefusedError(
            f"Cannot load the files of [tls]: {error.strerror}. Give PEM files, and a key without a password."
        ) from error
    context.verify_mode, context.minimum_version = ssl.CERT_REQUIRED, ssl.TLSVersion.TLSv1_2
    return context


def guard_connection(event: Event, config: Config) -> None:
    """For EVT_CONN_OPEN. Left alone, pynetdicom waits for ever within a PDU and takes a message of any size."""
    transport: Any = event.assoc.dul.socket
    transport.socket.settimeout(config.limits.network_seconds)
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    reader = _Reader(transport.socket, config.limits.object_mb * 1e6 * _FRAMING + 2**16)
    transport.recv = reader.read
    event.assoc.bind(evt.EVT_DIMSE_SENT, reader.answered)


class _Reader:
    """Reads a PDU in one piece, where pynetdicom takes 4 KB at a time."""

    def __init__(self, connection: socket.socket, most_bytes: float) -> None:
        self._connection, self._most_bytes, self._unanswered = connection, most_bytes, 0

    def answered(self, event: Event) -> None:
        self._unanswered = 0

    def read(self, count: int) -> bytearray:
        """Less than was asked for makes pynetdicom close the connection."""
        self._unanswered += count
        if count > 2 * MOST_PDU_BYTES or self._unanswered > self._most_bytes:
            log.warning("Closed a connection that sent more than the limit object_mb, or than its agreed PDU size")
            return bytearray()
        content, done = bytearray(count), 0
        while done < count:
            self._acknowledge_at_once()
            if not (more := self._connection.recv_into(memoryview(content)[done:])):
                return content[:done]
            done += more
        return content

    def _acknowledge_at_once(self) -> None:
        """A sender with Nagle's algorithm on, as DCMTK's are, would otherwise stall for 40 ms on every object."""
        if option := getattr(socket, "TCP_QUICKACK", None):  # Linux only
            self._connection.setsockopt(socket.IPPROTO_TCP, option, True)
