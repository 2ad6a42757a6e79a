"""Answering C-STORE in the thread that reads the connection.

Left alone, pynetdicom hands each request to a second thread and the answer back, and both sleep between looks.
"""

import select
import struct
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from typing import Any

from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import P_DATA

from neckline.node.blanks import EMPTY_PREAMBLE

Keep = Callable[[Association, bytes, tuple[str, str]], tuple[int, str]]
"""From a whole DICOM file and its announced class and instance, to a status and a comment."""

_WAIT_SECONDS, _TRANSFERRING = 0.005, "Sta6"
_C_STORE_RESPONSE, _NO_DATA_SET = 0x8001, 0x0101
_PDV_HEADER_BYTES = 6


def answer_at_once(event: Event, keep: Keep) -> None:
    """For EVT_CONN_OPEN."""
    link: Any = event.assoc.dul
    look = link._is_transport_event

    def wait_and_look() -> bool:
        if link.state_machine.current_state == _TRANSFERRING and link.event_queue.empty() and not link.socket.ready:
            with suppress(OSError, ValueError, TypeError):  # it was closed, which the look finds too
                select.select([link.socket.socket], [], [], _WAIT_SECONDS)
        return look()

    link._is_transport_event, event.assoc.dimse.msg_queue = wait_and_look, _Requests(event.assoc, keep)


class _Requests(Queue[Any]):
    """All but a well-formed C-STORE goes on to pynetdicom."""

    def __init__(self, association: Association, keep: Keep) -> None:
        super().__init__()
        self._association: Any = association
        self._keep = keep

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        association, (number, request) = self._association, item
        context = association._accepted_cx.get(number)
        if not (context and isinstance(request, C_STORE) and request.is_valid_request):
            super().put(item, block, timeout)
            return
        association.dul._idle_timer.stop()  # a slow disk is not a silent peer
        announced = str(request.AffectedSOPClassUID), str(request.AffectedSOPInstanceUID)
        assert request.DataSet is not None and request.MessageID is not None
        content = _file_start(*announced, context.transfer_syntax[0]) + request.DataSet.getvalue()
        self._send(number, _response(*announced, request.MessageID, *self._keep(association, content, announced)))
        association.dul._idle_timer.restart()

    def _send(self, context: int, command: bytes) -> None:
        association = self._association
        evt.trigger(association, evt.EVT_DIMSE_SENT, {"message": None})
        step = max((association.dimse.maximum_pdu_size or 2**16) - _PDV_HEADER_BYTES, 1)
        for start in range(0, len(command), step):
            data, control = P_DATA(), b"\x03" if start + step >= len(command) else b"\x01"
            data.presentation_data_value_list.append((context, control + command[start : start + step]))
            association.dul.send_pdu(data)


# These two are encoded here, since pydicom takes longer over them than the disk does over a slice.


def _file_start(sop_class: str, instance: str, syntax: str) -> bytes:
    """PS3.10 7.1, in Explicit VR Little Endian."""
    uids = {0x02: sop_class, 0x03: instance, 0x10: syntax, 0x12: PYNETDICOM_IMPLEMENTATION_UID}
    meta = struct.pack("<HH2sHL2B", 2, 1, b"OB", 0, 2, 0, 1)
    for element, value in uids.items():
        meta += struct.pack("<HH2sH", 2, element, b"UI", len(_even(value))) + _even(value)
    return EMPTY_PREAMBLE + b"DICM" + struct.pack("<HH2sHL", 2, 0, b"UL", 4, len(meta)) + meta


def _response(sop_class: str, instance: str, message: int, status: int, comment: str) -> bytes:
    """PS3.7 table 9.3-2, in Implicit VR Little Endian."""
    numbers = {0x0100: _C_STORE_RESPONSE, 0x0120: message, 0x0800: _NO_DATA_SET, 0x0900: status}
    values = {0x0002: _even(sop_class), **{element: struct.pack("<H", each) for element, each in numbers.items()}}
    values |= {0x0902: _even(comment[:64], b" "), 0x1000: _even(instance)}
    command = b"".join(struct.pack("<HHL", 0, element, len(each)) + each for element, each in values.items() if each)
    return struct.pack("<HHLL", 0, 0, 4, len(command)) + command


def _even(value: str, padding: bytes = b"\x00") -> bytes:
    return value.encode("ascii", "replace") + padding * (len(value) % 2)
