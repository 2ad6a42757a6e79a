"""From stored numbers to whole Hounsfield units."""

import numpy as np

from neckline.geometry.scan import AIR_HU

_LIMITS = np.iinfo(np.int16)


def to_hu(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """One slice as int16: rounded, held at the limits rather than wrapped, and air where it is not a number."""
    if not (np.isfinite([slope, intercept]).all() and slope):
        raise ValueError("The rescale slope or intercept is impossible.")
    values: np.ndarray = stored.astype(np.float32 if stored.itemsize <= 2 else np.float64)
    values *= slope
    values += intercept
    if stored.dtype.kind == "f":
        values[~np.isfinite(values)] = AIR_HU
    return np.clip(np.rint(values, out=values), _LIMITS.min, _LIMITS.max, out=values).astype(np.int16)
