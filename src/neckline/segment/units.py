"""Refusing voxel values that cannot be those of a patient's CT."""

import numpy as np

from neckline.geometry import Scan
from neckline.outcome.errors import RefusedError

_SAMPLE_VOXELS = 400_000
_NECK_MM2 = 5000


def check_hounsfield(scan: Scan) -> None:
    """Windowed, unscaled and normalised images would give poor contours without any error."""
    step = max(round((scan.hu.size / _SAMPLE_VOXELS) ** (1 / 3)), 1)
    hu = scan.hu[::step, ::step, ::step]
    matter = int(np.count_nonzero(hu > -500)) + 1
    lacking = [
        name
        for name, low, high, least in (
            ("air near -1000", -1100, -800, 0.002),
            ("soft tissue near 0", -150, 150, 0.25),
            ("bone above 400", 401, 32767, 0.002),
        )
        if np.count_nonzero((hu >= low) & (hu <= high)) < least * matter
    ]
    if lacking:
        raise RefusedError(
            f"This is not a CT of a patient in Hounsfield units: its values run from {hu.min()} to {hu.max()}, with "
            f"too little {' or '.join(lacking)}. Export the planning CT again, without windowing or normalising it."
        )


def check_no_blank_slice(scan: Scan) -> None:
    """A blank slice cuts the patient in two, and every organ with it."""
    areas_mm2 = np.array([np.count_nonzero(plane > -500) for plane in scan.hu]) * scan.grid.pixel_area_mm2
    filled = np.flatnonzero(areas_mm2 > _NECK_MM2)
    blank = np.flatnonzero(areas_mm2 == 0)
    if filled.size and (between := blank[(blank > filled[0]) & (blank < filled[-1])]).size:
        raise RefusedError(
            f"Slice {between[0] + 1} of the CT is blank, between slices that are not. Export the CT again."
        )
