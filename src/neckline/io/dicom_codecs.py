"""A pydicom decoding plug-in for the JPEG family. imagecodecs releases the interpreter lock, so threads help."""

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
    pixels = getattr(imagecodecs, _CODECS[runner.transfer_syntax])(encoded)
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError("The compressed frame has another size than its header states.")
    return pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
