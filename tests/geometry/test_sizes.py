from dataclasses import replace

import numpy as np
import pytest

from neckline.geometry import Grid, Structure
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.sizes import longest_diameter_mm, sphere_diameter_mm


def test_a_block_measures_its_diagonal():
    block = Structure.from_mask(
        "", Grid.axial((9, 30, 30), (3, 1, 0.5)), np.ones((4, 4, 6), bool), np.s_[2:6, 1:5, 3:9]
    )
    assert longest_diameter_mm(block) == pytest.approx(13)
    assert sphere_diameter_mm(block) == pytest.approx((144 * 6 / np.pi) ** (1 / 3))


def test_outlines_reach_halfway_to_uneven_neighbours():
    grid = Grid([[0, 0, z] for z in (0, 2, 24)], [0, 1, 0], [1, 0, 0], 20, 20)
    triangle = structure_from_outlines("", grid, [np.array([[1.2, 1.2, 2], [4.2, 1.2, 2], [1.2, 5.2, 2]])])
    assert longest_diameter_mm(triangle) == pytest.approx(13)


@pytest.mark.parametrize("slice_mm", [1, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_ball_is_not_under_measured(seed, slice_mm):
    grid = Grid.axial((50 // slice_mm, 50, 50), (slice_mm, 1, 1))
    x, y, z = np.random.default_rng(seed).uniform(22, 27, 3)
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    radii = [(np.sqrt(225 - (at - z) ** 2), at) for at in grid.positions_mm if abs(at - z) < 15]
    rings = [np.c_[x + r * np.cos(angles), y + r * np.sin(angles), np.full(60, at)] for r, at in radii]
    ball = structure_from_outlines("", grid, rings)
    assert 30 <= longest_diameter_mm(ball) <= 30 + slice_mm
    assert 30 <= longest_diameter_mm(replace(ball, outlines=None)) <= 31 + slice_mm
    assert sphere_diameter_mm(ball) == pytest.approx(30, abs=0.3)


def test_one_voxel_and_none():
    grid = Grid.axial((1, 1, 1), (2, 2, 1))
    assert longest_diameter_mm(Structure.from_mask("", grid, np.ones((1, 1, 1), bool))) == pytest.approx(3)
    assert longest_diameter_mm(Structure.empty("", grid)) == sphere_diameter_mm(Structure.empty("", grid)) == 0
