"""Reading a DICOM CT series into a scan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import iter_pixels

from neckline.geometry import Grid, Scan
from neckline.geometry.scan import AIR_HU
from neckline.io.dicom_codecs import can_decode, plugin_for
from neckline.io.dicom_files import read_whole, text
from neckline.io.dicom_frames import Frame, by_position
from neckline.io.dicom_survey import damaged_slice, find_stack
from neckline.io.files import File
from neckline.io.guards import check_shape
from neckline.io.hounsfield import to_hu
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.threads import cores

_DENSEST_HU = 3071  # the top of the usual 12-bit scale
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)


@dataclass(frozen=True, eq=False, repr=False)
class DicomSeries:
    """What a structure set needs in order to point at its CT, in the order of the grid's slices."""

    headers: tuple[Dataset, ...]
    frame_numbers: tuple[int | None, ...]  # from 1 within a multi-frame file; None for a classic slice

    @property
    def series_uid(self) -> str:
        return text(self.headers[0], "SeriesInstanceUID")

    @property
    def frame_of_reference_uid(self) -> str:
        return text(self.headers[0], "FrameOfReferenceUID")

    @property
    def missing_uids(self) -> list[str]:
        """The keywords of those that a reference needs and that are absent or, for slices, not distinct."""
        shared = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
        missing = [keyword for keyword in shared if not text(self.headers[0], keyword)]
        instances = [text(header, "SOPInstanceUID") for header in self.headers]
        distinct = len(set(zip(instances, self.frame_numbers, strict=True))) == len(instances)
        return missing if all(instances) and distinct else [*missing, "SOPInstanceUID"]


def read_series(files: Sequence[File], series: str | None) -> tuple[Scan, DicomSeries, list[Finding]]:
    frames, strays = find_stack(files, series)
    positions = by_position(frames)
    slices = [at_position[0] for at_position in positions]
    check_shape((len(slices), *slices[0].shape), "The CT")
    _check_pixel_format(frames)
    grid = slices[0].grid([frame.origin_mm for frame in slices])
    hu = _read_slices(slices, files)
    _check_repeats_are_copies(positions, hu, files)
    numbers = tuple(frame.index + 1 if frame.is_one_of_many else None for frame in slices)
    dicom = DicomSeries(tuple(frame.header for frame in slices), numbers)
    left_out = strays + len(frames) - len(slices)
    return Scan(hu, grid), dicom, _spacing_findings(grid) + _image_findings(slices[0].header, left_out)


def _check_pixel_format(frames: Sequence[Frame]) -> None:
    for syntax in {frame.header.file_meta.TransferSyntaxUID for frame in frames}:
        if not can_decode(syntax):
            raise RefusedError(f"The CT is compressed in a way that cannot be read ({syntax}). Export it uncompressed.")
    if any(frame.header.get("SamplesPerPixel", 1) != 1 for frame in frames):
        raise RefusedError("The series holds colour pictures, not CT values. Give the original CT series.")


def _read_slices(slices: Sequence[Frame], files: Sequence[File]) -> np.ndarray:
    hu = np.empty((len(slices), *slices[0].shape), dtype=np.int16)
    per_file = defaultdict(list)
    for frame, target in zip(slices, hu, strict=True):
        per_file[frame.file].append((frame, target))
    # Uncompressed slices are mostly header parsing, which threads only slow down.
    compressed = slices[0].header.file_meta.TransferSyntaxUID.is_compressed
    pool = ThreadPoolExecutor(min(cores(), 8) if compressed else 1)
    try:
        for file, job in [(file, pool.submit(_read_file, file, wanted)) for file, wanted in per_file.items()]:
            if (error := job.exception()) is not None:
                raise RefusedError(damaged_slice(file, files)) from error
    finally:
        pool.shutdown(cancel_futures=True)
    return hu


def _read_file(file: File, wanted: list[tuple[Frame, np.ndarray]]) -> None:
    dataset = read_whole(file)
    planes = iter_pixels(dataset, indices=[frame.index for frame, _ in wanted], decoding_plugin=plugin_for(dataset))
    for (frame, target), stored in zip(wanted, planes, strict=True):
        rescale = frame.group("PixelValueTransformationSequence")
        slope, intercept = text(rescale, "RescaleSlope") or 1, text(rescale, "RescaleIntercept") or 0
        target[:] = to_hu(stored, float(slope), float(intercept))
        _blank_padding(target, stored, dataset)


def _blank_padding(hu: np.ndarray, stored: np.ndarray, dataset: Dataset) -> None:
    """Outside its field of view a scanner stores a marker, which is no measurement."""
    values = [dataset.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if isinstance(values[0], int):
        # Through the pixels' own type: a signed marker is often written as unsigned.
        limits = np.array([value for value in values if isinstance(value, int)]).astype(stored.dtype)
        padding = (stored >= limits.min()) & (stored <= limits.max())
        # Some exports name a marker that is also a tissue's value, such as 0 for water. That stays.
        hu[padding & ((hu < AIR_HU) | (hu >= _DENSEST_HU))] = AIR_HU


def _check_repeats_are_copies(positions: list[list[Frame]], hu: np.ndarray, files: Sequence[File]) -> None:
    for (first, *repeats), plane in zip(positions, hu, strict=True):
        for repeat in repeats:
            same_place = np.abs(repeat.origin_mm - first.origin_mm).max() < 0.05
            if not (same_place and np.array_equal(_read_slices([repeat], files)[0], plane)):
                raise RefusedError(
                    "The CT series holds different images at the same position, as several phases or "
                    "reconstructions do. Export a single one."
                )


def _spacing_findings(grid: Grid) -> list[Finding]:
    findings = []
    steps = np.diff(grid.positions_mm)
    beside = np.pad(steps, 1)
    is_gap = (steps > 1.5 * np.maximum(beside[:-2], beside[2:])) & (len(steps) > 1)
    if is_gap.any():
        widest = np.where(is_gap, steps, 0).argmax()
        message = (
            f"Slices seem to be missing from the CT in {is_gap.sum()} place(s); the widest gap is {steps[widest]:.1f} "
            f"mm, after z = {grid.slice_origins_mm[widest, 2]:.1f} mm. Check that the export is complete."
        )
        findings.append(Finding(Severity.CHECK, "ct-gap", message))
    elif np.ptp(steps) > 0.1 * np.median(steps):
        message = (
            f"The CT's slices are {steps.min():.2f} to {steps.max():.2f} mm apart. Each keeps its own position; "
            "check that none is missing."
        )
        findings.append(Finding(Severity.CHECK, "ct-uneven", message))
    direction = grid.affine[:3, 0] / np.linalg.norm(grid.affine[:3, 0])
    if (tilt := np.degrees(np.arccos(min(direction @ grid.normal, 1)))) > 0.1:
        message = f"The gantry was tilted by {tilt:.1f} degrees. Contours lie on the tilted slices."
        findings.append(Finding(Severity.NOTE, "ct-tilted", message))
    return findings


def _image_findings(header: Dataset, left_out: int) -> list[Finding]:
    findings = []
    if left_out:
        message = f"{left_out} repeated slice(s) or scout view(s) in the CT series were left out."
        findings.append(Finding(Severity.NOTE, "ct-images-left-out", message))
    stated = text(header, "LossyImageCompression")
    if stated == "01" or (not stated and header.file_meta.TransferSyntaxUID in _LOSSY_SYNTAXES):
        findings.append(Finding(Severity.NOTE, "ct-lossy", "The CT was compressed with loss of detail."))
    return findings
