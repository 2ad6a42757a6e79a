"""From a SEG of all structures joined to one with a segment for each.

highdicom takes overlapping segments only as an array of the whole scan for each: 50 GB for 150 in a whole body.
"""

import numpy as np
from pydicom import Dataset

from neckline.geometry import Structure, StructureSet
from neckline.io.dicom_series import DicomSeries


def divide_frames(joined: Dataset, structures: StructureSet, ct: DicomSeries, count: int) -> None:
    """`count` is that of the joined voxels. With none, all frames are kept, since a SEG must have one."""
    grid, planes = structures.grid, list(joined.PerFrameFunctionalGroupsSequence)
    slices = _slices_of(planes, ct)
    frames, packed, rest = [], bytearray(), np.empty(0, dtype=bool)
    for number, structure in enumerate(structures, start=1):
        for at in np.flatnonzero(_is_drawn(structure)[slices] | (count == 0)).tolist():
            frames.append(_frame(planes[at], number))
            # Frames follow each other bit by bit, and need not end with a byte.
            bits = np.append(rest, structure.mask_in((slice(slices[at], slices[at] + 1), *grid.whole[1:])))
            whole, rest = np.split(bits, [len(bits) // 8 * 8])
            packed += np.packbits(whole, bitorder="little").data
    packed += np.packbits(rest, bitorder="little").data
    joined.PerFrameFunctionalGroupsSequence, joined.NumberOfFrames = frames, len(frames)
    joined.PixelData = bytes(packed) + bytes(len(packed) % 2)
    joined.SegmentsOverlap = "YES" if sum(np.count_nonzero(each.mask) for each in structures) > count else "NO"
    joined.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    joined.pop("DimensionOrganizationType", None)  # "3D" is for one stack of frames


def _slices_of(planes: list[Dataset], ct: DicomSeries) -> list[int]:
    own = zip(ct.headers, ct.frame_numbers, strict=True)
    slices = {(header.SOPInstanceUID, frame): at for at, (header, frame) in enumerate(own)}
    sources = (plane.DerivationImageSequence[0].SourceImageSequence[0] for plane in planes)
    return [slices[source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")] for source in sources]


def _is_drawn(structure: Structure) -> np.ndarray:
    drawn = np.zeros(structure.grid.shape[0], dtype=bool)
    drawn[structure.box[0]] = structure.mask.any(axis=(1, 2))
    return drawn


def _frame(plane: Dataset, number: int) -> Dataset:
    frame, segment, content = Dataset(), Dataset(), Dataset()
    segment.ReferencedSegmentNumber = number
    content.update(plane.FrameContentSequence[0])
    content.add_new("DimensionIndexValues", "UL", [number, *content.DimensionIndexValues[1:]])
    frame.update(plane)
    frame.add_new("SegmentIdentificationSequence", "SQ", [segment])
    frame.add_new("FrameContentSequence", "SQ", [content])
    return frame
