import numpy as np
import pytest

from neckline.geometry import Grid
from neckline.geometry.resample import interpolation_weights, resampled


@pytest.mark.parametrize("interpolation", ["linear", "lanczos", "nearest"])
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("step", "width"), [(0.3713, 1), (2.9137, 4.5), (61.31, 1)])
def test_a_long_axis_gives_what_one_matrix_for_all_of_it_gives(interpolation, axis, step, width):
    def along(value, other):
        return [value if at == axis else other for at in range(3)]

    values, indices = np.random.default_rng(axis).normal(size=along(200, 3)), np.arange(-0.3, 199.4, step)
    source = Grid.axial(values.shape, (1, 1, 1))
    target = Grid.axial(along(len(indices), 3), along(step, 1), along(indices[0], 0)[::-1])
    weights = interpolation_weights(indices, 200, width, interpolation)
    expected = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
    assert resampled(values, source, target, 0, along(width, 0), interpolation) == pytest.approx(expected, abs=1e-5)
