"""A pydicom decoding plug-in for the JPEG family. imagecodecs releases the interpreter lock, so threads help."""

import struct
from typing import Any

from pydicom import Dataset, uid
from pydicom.pixels import get_decoder

_PLUGIN = "neckline"
_CODECS = {
    uid.JPEGBaseline8Bit: "jpeg8_decode",
    uid.JPEGExtended12Bit: "jpeg8_decode",
    uid.JPEGLossless: "jpeg8_decode",
    uid.JPEGLosslessSV1: "jpeg8_decode",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "jpeg2k_decode"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"),
}
_JPEG_2000_SIZE = b"\xff\x4f\xff\x51"  # the markers SOC and SIZ
_END_OF_IMAGE = b"\xff\xd9"


def plugin_for(dataset: Dataset) -> str:
    """The `decoding_plugin` to ask pydicom for."""
    return _PLUGIN if dataset.file_meta.TransferSyntaxUID in _CODECS else ""


def can_decode(syntax: str) -> bool:
    return syntax in _CODECS or syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless)


def is_available(syntax: str) -> bool:
    """Called by pydicom."""
    return syntax in _CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    import imagecodecs

    # The codecs fill in what a cut-off stream lacks, without an error.
    if _END_OF_IMAGE not in encoded.rstrip(b"\x00")[-8:]:
        raise ValueError("The compressed frame is cut short.")
    codec, count = _CODECS[runner.transfer_syntax], runner.rows * runner.columns
    # A stream states its own size. The other codecs refuse too small a buffer, but JPEG 2000's decodes first.
    if codec == "jpeg2k_decode":
        right, bottom, left, top = struct.unpack_from(">4L", encoded, encoded.index(_JPEG_2000_SIZE) + 8)
        if (right - left) * (bottom - top) > count:
            raise ValueError("The compressed frame is larger than its header states.")
    pixels = getattr(imagecodecs, codec)(encoded, out=bytearray(4 * count))
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError("The compressed frame has another size than its header states.")
    return pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
