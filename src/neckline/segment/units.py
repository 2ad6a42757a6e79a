"""Refusing voxel values that are not Hounsfield units."""

import numpy as np

from neckline.geometry import Scan
from neckline.outcome.errors import RefusedError

_SAMPLE_VOXELS = 400_000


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
