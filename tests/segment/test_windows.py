from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from neckline.geometry.splines import resized, spline_weights
from neckline.segment.windows import Axis, blended_planes, window_starts


def triples(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


def test_windows_are_spread_as_nnunet_documents():
    assert window_starts(110, 64, 0.5) == [0, 23, 46]
    assert window_starts(64, 64, 0.5) == [0]
    assert window_starts(59, 64, 0.5) == [-2]


@given(triples(1, 9), triples(1, 14), st.sampled_from([0, 1, 3]), st.booleans())
def test_resizing_is_scipys_zoom(shape, new_shape, order, align_edges):
    values = np.random.default_rng(0).normal(size=shape)
    expected = ndimage.zoom(values, np.divide(new_shape, shape), order=order, mode="nearest", grid_mode=align_edges)
    assert np.allclose(resized(values, dict(enumerate(new_shape)), order, align_edges), expected, atol=1e-4)


@given(triples(1, 14), triples(1, 18), triples(1, 7), st.sampled_from([0.5, 0.8, 1]), st.sampled_from([0, 1]))
def test_blending_by_slabs_equals_blending_the_whole_and_then_resampling(shape, wanted, window, step, order):
    def scores_at(starts):
        return np.random.default_rng([start + 9 for start in starts]).normal(size=(2, *window)).astype(np.float32)

    def scorer(windows):
        return ((spans, scores_at([span.voxels.start for span in spans])) for spans in windows)

    impulse = np.zeros(window)
    impulse[tuple(size // 2 for size in window)] = 1
    bell = ndimage.gaussian_filter(impulse, np.divide(window, 8), mode="constant")
    sums, weights = np.zeros((2, *np.add(shape, 18))), np.zeros(np.add(shape, 18))
    for starts in product(*(window_starts(n, w, step if w > 1 else 1) for n, w in zip(shape, window, strict=True))):
        box = tuple(slice(start + 9, start + 9 + size) for start, size in zip(starts, window, strict=True))
        sums[:, *box] += scores_at(starts) * bell
        weights[box] += bell
    whole = sums[:, 9:-9, 9:-9, 9:-9] / weights[9:-9, 9:-9, 9:-9]
    expected = [resized(output, dict(enumerate(wanted)), order) for output in whole]

    axes = [Axis(spline_weights(n, new, order), w, step) for n, new, w in zip(shape, wanted, window, strict=True)]
    assert np.allclose(np.stack(list(blended_planes(axes, 2, scorer)), axis=1), expected, atol=1e-4)
