"""Recognising and opening DICOM files, with or without a preamble."""

import io
import zlib
from collections.abc import Callable
from typing import IO, Any, BinaryIO

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial
from pydicom.multival import MultiValue

from neckline.io.files import File
from neckline.io.formats import VOLUME_SUFFIXES
from neckline.io.guards import MAX_FILE_BYTES
from neckline.outcome.errors import RefusedError

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
SEG_CLASSES = (uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")  # the second is for label maps
STRUCTURE_CLASSES = (uid.RTStructureSetStorage, *SEG_CLASSES)

_FIRST_GROUPS = (b"\x00\x00", b"\x02\x00", b"\x08\x00", b"\x00\x08")  # how a file without a preamble can begin
_IDENTITY = (
    "SOPClassUID",
    "SOPInstanceUID",
    "ImageType",
    "Modality",
    "PatientID",
    "StudyInstanceUID",
    "SeriesInstanceUID",
)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_AT_ONCE_BYTES = 2**23
_BLANK_BYTES = 2**16  # more than any writer pads a file with


class _Capped(io.BufferedReader):
    """pydicom asks for as many bytes as an element states, and Python sets that much memory aside."""

    def __init__(self, file: File) -> None:
        super().__init__(file.open())  # type: ignore[arg-type]
        self._size = file.size

    @property
    def name(self) -> str:
        """pydicom asks for it, and a stream in memory has none."""
        return getattr(self.raw, "name", "")

    def read(self, size: int | None = -1) -> bytes:
        return super().read(self._size if size and size > self._size else size)


def read_identity(file: File) -> Dataset:
    """What the file is and whose, even if it is cut short. Empty if it is not DICOM or cannot be parsed."""
    try:
        dataset = _read(file, lambda tag: tag > 0x0020000E)
        for keyword in _IDENTITY:
            text(dataset, keyword)  # pydicom parses a value on first use, so let it fail here
        return dataset
    except Exception:
        return Dataset()


def read_header(file: File) -> Dataset:
    """All but the pixels and, of a structure set, the ROIs. Empty if the file is not DICOM."""
    return _complete(_read(file, lambda tag: tag >= 0x7FE00008 or tag >> 16 == 0x3006))


def read_whole(file: File) -> Dataset:
    return _complete(_read(file, None))


def _complete(dataset: Dataset) -> Dataset:
    """Raises if the file ends early, which pydicom lets pass."""
    for element in dataset.values():
        if isinstance(element, RawDataElement) and len(element.value or b"") < element.length < _UNDEFINED_LENGTH:
            raise EOFError(f"The file ends within {element.tag}.")
        if element.tag >> 16 == 0x3006 and isinstance(element.value, bytes) and element.value.endswith(bytes(16)):
            raise EOFError(f"The file is blank from within {element.tag}.")
    return dataset


def sop_class(dataset: Dataset) -> str:
    meta = getattr(dataset, "file_meta", Dataset())
    return text(meta, "MediaStorageSOPClassUID") if "SOPInstanceUID" not in dataset else text(dataset, "SOPClassUID")


def is_ct_slice(dataset: Dataset) -> bool:
    is_ct = sop_class(dataset) in CT_CLASSES and text(dataset, "Modality") in ("CT", "C", "")  # or cut short there
    return is_ct and "LOCALIZER" not in text(dataset, "ImageType")


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as it was written; empty if absent."""
    value: Any = dataset.get(keyword)
    if value is None:
        return ""
    return ("\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)).strip()


def _read(file: File, stop_at: Callable[[int], bool] | None) -> Dataset:
    if not file.size or file.path.name.lower().endswith(VOLUME_SUFFIXES):
        return Dataset()
    with _opened(file, at_once=stop_at is None and file.size < _AT_ONCE_BYTES) as stream:
        start = stream.read(1024)
        if start[128:132] != b"DICM" and (start[:2] not in _FIRST_GROUPS or not any(start[:8])):
            return Dataset()
        if file.size > MAX_FILE_BYTES or _inflates_too_far(stream, start):
            raise RefusedError(f"A DICOM file is over {MAX_FILE_BYTES / 1e9:.1f} GB. Move it out of the input.")
        if _is_blank(stream, start, file.size, is_read_whole=stop_at is None):
            raise EOFError("The file was never filled.")
        stream.seek(0)

        def stop_when(tag: int, *_: object) -> bool:
            return not tag or (stop_at is not None and stop_at(int(tag)))  # only zeros follow a tag of zero

        dataset = read_partial(stream, stop_when, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    dataset.buffer = None  # or a header would keep its whole inflated file alive
    return dataset


def _opened(file: File, *, at_once: bool) -> BinaryIO:
    """Bytes in memory need no cap, which costs a call in Python for each of pydicom's many small reads."""
    if not at_once:
        return _Capped(file)
    with file.open() as stream:
        return io.BytesIO(stream.read(file.size))


def _meta_end(start: bytes) -> int | None:
    """As the file states it."""
    return 144 + int.from_bytes(start[140:144], "little") if start[128:138] == b"DICM\x02\x00\x00\x00UL" else None


def _is_blank(stream: IO[bytes], start: bytes, size: int, *, is_read_whole: bool) -> bool:
    """A copy that broke off leaves zeros, of which pydicom would make an element or an item for every eight."""
    if start[128:132] == b"DICM" and start[_meta_end(start) or 132 :].startswith(bytes(16)):
        return True
    if not is_read_whole or size < _BLANK_BYTES or uid.RTStructureSetStorage.encode() not in start[:256]:
        return False
    stream.seek(size - _BLANK_BYTES)
    return stream.read(_BLANK_BYTES) == bytes(_BLANK_BYTES)


def _inflates_too_far(stream: IO[bytes], start: bytes) -> bool:
    """pydicom inflates a deflated file in one go, so measure it first, a piece at a time."""
    deflated = uid.DeflatedExplicitVRLittleEndian
    if deflated.encode() not in start and uid.ImplicitVRLittleEndian.encode() in start:  # how the others begin
        return False
    stream.seek(132 if start[128:132] == b"DICM" else 0)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)  # type: ignore[arg-type]
    if meta.get("TransferSyntaxUID") != deflated:
        return False
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while size <= MAX_FILE_BYTES and (packed := stream.read(2**15)):
        size += len(inflater.decompress(packed))
    return size > MAX_FILE_BYTES
