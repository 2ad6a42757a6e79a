import numpy as np
import pytest
from scipy import ndimage

from neckline.geometry import Grid
from neckline.geometry.registration import CHANNELS, Channels, Pass, registered
from neckline.geometry.resample import resampled
from neckline.geometry.warp import Warp, points_mm

GRID = Grid.axial((32, 40, 36), (2, 2, 2), (-35, -39, 100))
PASSES = [Pass(1, 24, 0.02, 8), Pass(0, 10, 0.02, 8)]
STILL = Warp.shift(GRID.bounds_mm(), np.zeros(3))
INNER = (slice(None), *[slice(6, -6)] * 3)


def texture(seed):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(*GRID.shape, CHANNELS)), (3, 3, 3, 0))
    values *= 0.3 / values.std()
    values[..., 0] = 1
    return Channels(values.astype(np.float32), GRID)


def bend(seed):
    nodes = Grid.axial((4, 4, 4), (26, 26, 26), (-39, -39, 92))
    return Warp(nodes, points_mm(nodes) + np.random.default_rng(seed).uniform(-4, 4, (3, 4, 4, 4)).astype(np.float32))


def bent(image, warp):
    return Channels(np.stack([warp.pull(image.values[..., at], GRID, GRID) for at in range(CHANNELS)], axis=-1), GRID)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_bend_is_recovered(seed):
    found = registered(bent(texture(seed), bend(seed)), texture(seed), STILL, PASSES)
    errors_mm = np.linalg.norm((found.on(GRID).targets_mm - bend(seed).on(GRID).targets_mm)[INNER], axis=0)
    assert errors_mm.mean() < 0.3


def test_mirrored_images_give_the_mirrored_warp():
    fixed, moving = bent(texture(4), bend(4)), texture(4)
    mirrored = [Channels(image.values[:, :, ::-1].copy(), GRID) for image in (fixed, moving)]
    plain, other = registered(fixed, moving, STILL, PASSES), registered(*mirrored, STILL, PASSES)
    assert np.abs(other.targets_mm[..., ::-1] * np.reshape([1, 1, -1], (3, 1, 1, 1)) - plain.targets_mm).max() < 0.05


def test_voxels_without_weight_do_not_pull():
    fixed = texture(5)
    fixed.values[:16], fixed.values[:16, ..., 0] = texture(6).values[:16], 0
    found = registered(fixed, texture(5), STILL, PASSES[1:])
    assert np.abs(found.targets_mm - points_mm(found.nodes)).max() < 0.01


def test_a_shift_pulls_what_resampling_finds_on_any_grid():
    values, by_mm = texture(7).values[..., 1], np.array([3.0, -2.0, 1.5])
    origins = np.array([[20, -20 + 0.3 * z, 115 + z] for z in (0, 2, 5, 9, 14)], float)
    steps = np.array([0, 1.5, 0.2]), np.array([-1.2, 0, 0])
    pulled = Warp.shift(GRID.bounds_mm(), by_mm).pull(values, GRID, Grid(origins, *steps, 20, 25))
    assert np.abs(pulled - resampled(values, GRID, Grid(origins + by_mm, *steps, 20, 25), 0)).max() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_point_comes_back_from_where_it_went(seed):
    warp, point = bend(seed).on(Grid.axial((14, 14, 14), (6, 6, 6), (-39, -39, 92))), np.array([4.0, -7.0, 131.0])
    assert np.abs(warp.source_mm(warp.target_mm(point)) - point).max() < 0.3


def test_the_box_that_reaches_a_block_holds_all_that_goes_there():
    warp = bend(8).on(Grid.axial((14, 14, 14), (6, 6, 6), (-39, -39, 92)))
    block = np.array([[-3, 2, 125], [4, 5, 134]])
    targets = np.moveaxis(warp.on(GRID).targets_mm[::-1], 0, -1)
    inside = ((targets >= block[0]) & (targets <= block[1])).all(axis=-1)
    assert 0 < inside.sum() == inside[warp.box_reaching(block + np.array([[-3], [3]]), GRID)].sum()
