import numpy as np
import pytest
from io_phantoms import GRID, TURNS, grid_at, hook, in_order, scan_on, tilted, whole

from neckline.geometry import Grid, Scan, Structure
from neckline.study.rating_view import blind_contour, shown_scan


def shown(scan, structure):
    picture = shown_scan(scan)
    contour = blind_contour(structure, picture.grid)
    mask = np.zeros(contour.scan_shape, dtype=bool)
    mask[tuple(slice(at, at + size) for at, size in zip(contour.start, contour.mask.shape, strict=True))] = contour.mask
    return picture, mask


def test_however_a_scan_is_stored_it_is_shown_upright_with_its_own_voxels():
    for axes, flipped in TURNS:
        hu, grid = in_order(scan_on().hu, axes, flipped)
        picture, mask = shown(
            Scan(hu, grid), Structure.from_mask("Hook", grid, in_order(whole(hook()), axes, flipped)[0])
        )
        assert np.array_equal(picture.hu, scan_on().hu)
        assert np.array_equal(mask, whole(hook()))
        assert picture.grid.matches(GRID)


@pytest.mark.parametrize(
    "bent", [lambda grid: tilted(grid), lambda grid: grid_at(np.cumsum([1] * 20 + [2] * 10), grid)]
)
def test_a_tilted_or_uneven_scan_keeps_its_contour_on_the_anatomy(bent):
    grid = bent(Grid.axial((30, 40, 40), (1, 1, 1)))
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    ball = Structure.from_mask("Ball", grid, np.linalg.norm(points - grid.to_patient([17, 22, 12]), axis=-1) < 8)
    picture, mask = shown(Scan(whole(ball).astype(np.int16) * 1000, grid), ball)
    assert 2 * (mask & (picture.hu >= 500)).sum() / (mask.sum() + (picture.hu >= 500).sum()) > 0.95
    assert Structure.from_mask("Ball", picture.grid, mask).centre_mm == pytest.approx(ball.centre_mm, abs=0.5)
    assert picture.grid.is_regular
