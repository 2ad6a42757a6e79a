"""The made-up neck that the small nnU-Nets in `nnunet_models` were trained and tested on. Needs NumPy alone.

A change here needs `scripts/nnunet` run again.
"""

import numpy as np

LABELS = {"background": 0, "gland_left": 1, "gland_right": 2, "bone": 3, "airway": 4}
# Centre and radii in mm, towards superior, posterior and left, and HU.
_BODY = (0, 0, 0), (90, 37, 41), 30
_PARTS = (
    ((5, -3, 23), (20, 14, 12), 190),
    ((-6, 2, -24), (17, 12, 13), -130),
    ((0, 20, 2), (27, 11, 12), 520),
    ((2, -18, -3), (30, 11, 10), -950),
)
# Shape, spacing in mm, and where the neck lies from the middle.
TEST_SCANS = {
    "fine": ((52, 78, 76), (1.5, 1.1, 1.2), (0, 0, 0)),  # resampled along every axis
    "thick": ((11, 88, 170), (3.5, 1.0, 1.0), (0, 0, 38)),  # slice by slice; padded; some windows hold only air
    "sagittal": ((66, 80, 26), (1.0, 1.1, 3.6), (0, 0, 0)),  # coarse from right to left; has a border of zeros
}


def neck(shape, spacing_mm, centre_mm=(0, 0, 0), seed=0):
    """HU and labels, with axes towards superior, posterior and left."""
    random = np.random.RandomState(seed)  # unlike the newer generators, its stream is fixed for good
    axes = zip(shape, spacing_mm, centre_mm, strict=True)
    places = np.ix_(*((np.arange(size) - (size - 1) / 2) * step - centre for size, step, centre in axes))
    hu, labels = np.full(shape, -1000.0), np.zeros(shape, np.uint8)
    for label, (centre, radii, value) in enumerate((_BODY, *_PARTS)):
        centre, radii = centre + random.uniform(-1.5, 1.5, 3), radii * random.uniform(0.92, 1.08, 3)
        reach = np.sqrt(sum(((at - c) / r) ** 2 for at, c, r in zip(places, centre, radii, strict=True)))
        hu += (value - hu) * np.clip(0.5 + (1 - reach) * radii.min() / 2, 0, 1)
        labels[reach < 1] = label
    return np.round(hu + random.normal(0, 15, shape)).astype(np.int16), labels


def held_out(name):
    """HU and spacing."""
    shape, spacing_mm, centre_mm = TEST_SCANS[name]
    hu, _ = neck(shape, spacing_mm, centre_mm, seed=100)
    if name == "sagittal":
        hu[:3], hu[:, -2:] = 0, 0
    return hu, spacing_mm
