import numpy as np
import pytest

from neckline.io.hounsfield import to_hu


@pytest.mark.parametrize("kind", ["u1", "<u2", ">u2", "<i2", "<i4"])
@pytest.mark.parametrize("intercept", [0, -1024, -32767, 5, -40_000])
@pytest.mark.parametrize("highest", [4096, 40_000, 70_000])
def test_whole_numbers_are_shifted_and_held_at_the_limits(kind, intercept, highest):
    stored = np.random.default_rng(0).integers(-highest * ("i" in kind), highest, (6, 7)).astype(kind)
    hu = to_hu(stored, 1.0, float(intercept))
    assert hu.dtype == np.int16
    assert np.array_equal(hu, np.clip(stored.astype(int) + intercept, -32768, 32767))
