"""From stored numbers to whole Hounsfield units."""

import numpy as np

from neckline.geometry.scan import AIR_HU

_LIMITS = np.iinfo(np.int16)


def to_hu(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """One slice as int16: rounded, held at the limits rather than wrapped, and air where it is not a number."""
    if not (np.isfinite([slope, intercept]).all() and slope):
        raise ValueError("The rescale slope or intercept is impossible.")
    if _is_only_shifted(stored, slope, intercept):
        return np.add(stored, int(intercept), dtype=np.int16, casting="unsafe")
    values: np.ndarray = stored.astype(np.float32 if stored.itemsize <= 2 else np.float64)
    values *= slope
    values += intercept
    if stored.dtype.kind == "f":
        values[~np.isfinite(values)] = AIR_HU
    return np.clip(np.rint(values, out=values), _LIMITS.min, _LIMITS.max, out=values).astype(np.int16)


def _is_only_shifted(stored: np.ndarray, slope: float, intercept: float) -> bool:
    """As in nearly every CT, which then needs no pass in floating point."""
    if stored.dtype.kind not in "iu" or slope != 1 or intercept % 1 or abs(intercept) > _LIMITS.max or not stored.size:
        return False
    return int(stored.min()) + intercept >= _LIMITS.min and int(stored.max()) + intercept <= _LIMITS.max
