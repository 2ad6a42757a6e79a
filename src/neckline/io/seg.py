"""Reading a DICOM SEG a frame at a time: binary, fractional or label map."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from neckline.geometry import Grid, Origin, Structure
from neckline.geometry.boxes import bounding_box, box_shape, box_start, enclosing, shifted
from neckline.geometry.structure import Colour
from neckline.io.dicom_codecs import plugin_for
from neckline.io.dicom_files import text
from neckline.io.dicom_frames import Frame, frames_of
from neckline.io.files import File
from neckline.io.guards import check_count, check_shape
from neckline.io.names import unmarked
from neckline.outcome.errors import RefusedError

_Patch = tuple[tuple[slice, ...], np.ndarray]  # a part of one slice, and its mask
_ON_PLANE = 0.1  # of a voxel


def read_segments(file: File, dataset: Dataset, ct_grid: Grid | None) -> list[Structure]:
    """On the SEG's own grid. It may omit empty frames, and a CT tells where those would be."""
    check_count(len(dataset.SegmentSequence), "The segmentation")
    frames = frames_of(file, dataset)
    grid, slices = _grid_of(frames, ct_grid)
    patches: dict[int, list[_Patch]] = defaultdict(list)
    for frame, number, pixels in zip(frames, slices, _pixels(dataset, frames), strict=True):
        for segment, mask in _masks(frame, pixels):
            if mask.any():
                _, rows, columns = bounding_box(mask[None])
                patches[segment].append(((slice(number, number + 1), rows, columns), mask[rows, columns].copy()))
    described = {int(item.SegmentNumber): item for item in dataset.SegmentSequence}
    if patches.keys() - described.keys():
        raise ValueError("A segment has no description.")
    is_map = dataset.SegmentationType == "LABELMAP"
    return [
        _structure(item, patches[n], grid) for n, item in described.items() if not is_map or n != _background(dataset)
    ]


def _background(dataset: Dataset) -> int:
    return int(dataset.get("PixelPaddingValue") or 0)


def _grid_of(frames: Sequence[Frame], ct_grid: Grid | None) -> tuple[Grid, list[int]]:
    """A grid that holds every frame, and the slice of each."""
    first, origins = frames[0], np.array([frame.origin_mm for frame in frames])
    stated = abs(float(first.group("PixelMeasuresSequence").get("SpacingBetweenSlices") or 0))
    like_ct = ct_grid and abs(first.normal @ ct_grid.normal) > 0.9999 and stated < 1.4 * ct_grid.thicknesses_mm.max()
    ct_grid = ct_grid or first.grid([first.origin_mm])
    if all(first.stacks_with(frame) for frame in frames):
        for candidate in [_on_ct_slices, _on_even_slices] if like_ct else [_on_even_slices]:
            grid = candidate(first, origins, ct_grid, stated)
            indices = grid.to_index(origins)
            slices = np.clip(np.rint(indices[:, 0]), 0, grid.shape[0] - 1).astype(int)
            if np.abs(indices - np.outer(slices, [1, 0, 0])).max() < _ON_PLANE:
                check_shape(grid.shape, "The segmentation")
                return grid, slices.tolist()
    raise RefusedError("The SEG's frames do not form one stack of slices. Export it on the grid of its CT.")


def _on_ct_slices(first: Frame, origins: np.ndarray, ct_grid: Grid, stated_mm: float) -> Grid:
    offset = origins[0] - ct_grid.to_patient([np.rint(ct_grid.to_index(origins[0])[0]), 0, 0])
    offset -= ct_grid.normal * (offset @ ct_grid.normal)
    return first.grid(ct_grid.slice_origins_mm + offset, ct_grid.lone_slice_mm)


def _on_even_slices(first: Frame, origins: np.ndarray, ct_grid: Grid, stated_mm: float) -> Grid:
    heights = origins @ first.normal
    gaps = np.diff(np.sort(heights))
    thickness = float(first.group("PixelMeasuresSequence").get("SliceThickness") or ct_grid.spacing_mm[0])
    step = stated_mm or min(gaps[gaps > 0.01], default=thickness)
    count = round(np.ptp(heights) / step) + 1
    check_shape((count, *first.shape), "The segmentation")
    return first.grid(np.linspace(origins[heights.argmin()], origins[heights.argmax()], count), step)


def _pixels(dataset: Dataset, frames: Sequence[Frame]) -> Iterator[np.ndarray]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(dataset, raw=True, decoding_plugin=plugin_for(dataset))
        return
    # One-bit frames follow each other without padding, so most begin within a byte.
    packed, size = np.frombuffer(dataset.PixelData, dtype=np.uint8), dataset.Rows * dataset.Columns
    for frame in frames:
        start, skipped = divmod(frame.index * size, 8)
        bits = np.unpackbits(packed[start : start + size // 8 + 2], bitorder="little")
        yield bits[skipped : skipped + size].reshape(frame.shape)


def _masks(frame: Frame, pixels: np.ndarray) -> list[tuple[int, np.ndarray]]:
    dataset = frame.header
    if dataset.SegmentationType == "LABELMAP":
        return [(int(value), pixels == value) for value in np.unique(pixels[pixels != _background(dataset)])]
    half = int(dataset.MaximumFractionalValue) / 2 if dataset.SegmentationType == "FRACTIONAL" else 0.5
    return [(int(frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber), pixels >= half)]


def _structure(item: Dataset, patches: list[_Patch], grid: Grid) -> Structure:
    held = enclosing(box for box, _ in patches) or (slice(0, 1),) * 3
    mask = np.zeros(box_shape(held), dtype=bool)
    for box, patch in patches:
        mask[shifted(box, -box_start(held))] |= patch
    origin = Origin.PREDICTED if text(item, "SegmentAlgorithmType") == "AUTOMATIC" else Origin.DRAWN
    name, origin = unmarked(text(item, "SegmentLabel") or f"Segment_{item.SegmentNumber}", origin)
    return Structure.from_mask(name, grid, mask, held, origin=origin, colour=_colour(item))


def _colour(item: Dataset) -> Colour | None:
    if not item.get("RecommendedDisplayCIELabValue"):
        return None
    from highdicom.color import CIELabColor

    return CIELabColor.from_dicom_value(item.RecommendedDisplayCIELabValue).to_rgb(clip=True)
