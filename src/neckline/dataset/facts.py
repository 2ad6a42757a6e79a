"""The few numbers per contour from which states and suspects are worked out, so that a rerun opens no scan."""

import hashlib
import re
from dataclasses import dataclass

import numpy as np

from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import box_start

_COUNTED_HU = (-1000, 1500)  # fillings would outweigh the rest
_AUTOMATIC_NAME = re.compile(r"(?<![a-z])(ai|auto|dl|dlc|abas|atlas|limbus|mvision)(?![a-z])", re.I)


@dataclass(frozen=True)
class Contour:
    number: int  # in the cache file
    name: str  # the clinic's, without the patient's
    origin: str
    volume_cc: float = 0
    was_empty: bool = False  # in the archive; others without a volume lie outside the patient or the scan
    sha256: str = ""
    left_mm: float = 0  # of its centre, from the middle of the body at that height
    y_mm: float = 0
    z_mm: float = 0
    low_mm: float = 0  # from the scan's lowest slice
    high_mm: float = 0
    cut_off: bool = False  # by either end of the scan
    slices: int = 0  # from its first to its last
    skipped: int = 0
    bluntness: float = 0  # the area of its larger end, as a share of its largest slice
    mean_hu: float = 0
    unedited: bool = False  # still what neckline proposed


@dataclass(frozen=True)
class CaseFacts:
    ct_sha256: str
    shape: list[int]
    spacing_mm: list[float]
    contours: list[Contour]
    notes: list[str]
    keys: list[str] | None = None  # of its CT in a record of proposals
    records: list[str] | None = None  # the files of that record which it was held against


def measured(number: int, structure: Structure, scan: Scan, body: Structure, *, automatic: bool) -> Contour:
    """Of a structure on an upright scan."""
    origin = structure.origin
    if origin is Origin.DRAWN and (automatic or _AUTOMATIC_NAME.search(structure.name)):
        origin = Origin.PREDICTED
    if structure.is_empty:
        return Contour(number, structure.name, str(origin))
    grid, span = structure.grid, structure.box[0]
    areas, (x_mm, y_mm, z_mm) = structure.mask.sum(axis=(1, 2)), _centre_mm(structure)
    heights = grid.positions_mm - grid.positions_mm[0]
    return Contour(
        number,
        structure.name,
        str(origin),
        volume_cc=structure.volume_cc,
        sha256=hashlib.sha256(ascii(structure.box).encode() + np.packbits(structure.mask).tobytes()).hexdigest()[:16],
        left_mm=x_mm - _middle_mm(body, [x_mm, y_mm, z_mm]),
        y_mm=y_mm,
        z_mm=z_mm,
        low_mm=float(heights[span.start]),
        high_mm=float(heights[span.stop - 1]),
        cut_off=span.start == 0 or span.stop == grid.shape[0],
        slices=len(areas),
        skipped=int(np.count_nonzero(areas == 0)),
        bluntness=float(max(areas[0], areas[-1]) / areas.max()),
        mean_hu=float(scan.hu[structure.box][structure.mask].clip(*_COUNTED_HU).mean()),
    )


def _centre_mm(structure: Structure) -> list[float]:
    """From its three profiles: listing the voxels of a body outline would take a gigabyte."""
    profiles = (structure.mask.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    middle = [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]
    return structure.grid.to_patient(middle + box_start(structure.box)).tolist()


def _middle_mm(body: Structure, point_mm: list[float]) -> float:
    filled = np.flatnonzero(body.mask.any(axis=(1, 2))) + body.box[0].start
    number = int(filled[np.abs(filled - body.grid.to_index(point_mm)[0]).argmin()])
    box = (slice(number, number + 1), *body.box[1:])
    return _centre_mm(Structure.from_mask("", body.grid, body.mask_in(box), box))[0]
