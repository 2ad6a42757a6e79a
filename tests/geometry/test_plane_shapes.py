import numpy as np
import pytest
import shapely
from scipy import ndimage

from neckline.geometry.plane_shapes import bridged, chaikin, polygon_mask

SQUARE = np.array([[0.0, 0], [4, 0], [4, 4], [0, 4]])


def test_chaikin_cuts_corners_at_a_quarter():
    assert chaikin(SQUARE, 1)[:3].tolist() == [[1, 0], [3, 0], [4, 1]]
    assert np.array_equal(chaikin(SQUARE[[0, 1, 2, 3, 0]], 2), chaikin(SQUARE, 2))
    assert shapely.Polygon(chaikin(SQUARE, 6)).area == pytest.approx(16 * 5 / 6, abs=0.01)


def test_a_polygon_holds_the_centres_on_its_edges_either_way_round():
    triangle, y, x = np.array([[0, 0], [4, 0], [0, 2]]) * 0.7, np.arange(-1, 4) * 0.7, np.arange(-1, 7) * 0.7
    mask = polygon_mask(triangle, y, x)
    assert mask.sum(axis=1).tolist() == [0, 5, 3, 1, 0]
    assert np.array_equal(polygon_mask(triangle * [-1, 1] + 100.1, y + 100.1, 100.1 - x), mask)


def test_crossed_distant_and_degenerate_polygons():
    axis = np.arange(5.0)
    assert polygon_mask(SQUARE[[0, 2, 1, 3]], axis, axis).sum() == 17
    assert not polygon_mask(SQUARE + 50, axis, axis).any()
    assert not polygon_mask(SQUARE[:2], axis, axis).any()
    assert polygon_mask(SQUARE[[0, 1, 0]], axis, axis).sum() == 5


@pytest.mark.parametrize(("apart", "islands"), [(8, 1), (11, 2)])
def test_only_near_islands_join_and_only_within_their_slice(apart, islands):
    mask = np.zeros((2, 20, 20 + apart), bool)
    mask[0, :, :10] = mask[0, :, -10:] = True
    result = bridged(mask, (3, 1, 1), 10)
    assert ndimage.label(result[0])[1] == islands
    assert not result[1].any()


@pytest.mark.parametrize("seed", range(8))
def test_bridging_is_a_closing_that_adds_mirrors_and_is_monotone(seed):
    rng = np.random.default_rng(seed)
    spacing, gap = rng.uniform(0.7, 3, 3), rng.uniform(0, 20)
    noise = ndimage.gaussian_filter(rng.normal(size=(2, 40, 45)), (0, 2, 2))
    mask = noise > 0.15
    result = bridged(mask, spacing, gap)
    assert (result >= mask).all()
    assert (bridged(noise > 0.12, spacing, gap) >= result).all()
    assert np.array_equal(bridged(mask[..., ::-1], spacing, gap)[..., ::-1], result)
    disc = np.hypot(*(np.mgrid[-15:16, -15:16] * spacing[1:, None, None])) <= gap / 2
    assert np.array_equal(result[0], ndimage.binary_closing(np.pad(mask[0], 16), disc)[16:-16, 16:-16])


def test_nothing_stays_nothing():
    assert not bridged(np.zeros((2, 3, 3), bool), (1, 1, 1), 10).any()
