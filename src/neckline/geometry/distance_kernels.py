"""The hot loops of `distance`."""

import numpy as np

from neckline.geometry.compiled import compiled

_TILE = 16  # pixels each way that share one short list of sides


@compiled
def nearest_side_squared(sides: np.ndarray, steps: np.ndarray, limit: float, squares: np.ndarray) -> None:
    """Lowers each pixel of `squares` to its squared distance from the nearest side, where that is within `limit`.

    A side is (u, v, span u, span v, 1 / length squared). A row adds `steps[0]` to u and `steps[1]` to v, a column
    `steps[2]` to v.
    """
    zero, one = np.float32(0), np.float32(1)
    apart = np.empty(len(sides), np.float32)
    us, vs, best = np.empty(_TILE**2, np.float32), np.empty(_TILE**2, np.float32), np.empty(_TILE**2, np.float32)
    half = (_TILE - 1) / 2
    radius = half * np.sqrt(steps[0] ** 2 + (abs(steps[1]) + steps[2]) ** 2)
    for pixel in range(_TILE**2):
        row, column = pixel // _TILE - half, pixel % _TILE - half
        us[pixel], vs[pixel] = row * steps[0], row * steps[1] + column * steps[2]
    for top in range(0, squares.shape[0], _TILE):
        for left in range(0, squares.shape[1], _TILE):
            u = np.float32((top + half) * steps[0])
            v = np.float32((top + half) * steps[1] + (left + half) * steps[2])
            least = np.float32(1e9)
            for side in range(len(sides)):
                du, dv, su, sv = u - sides[side, 0], v - sides[side, 1], sides[side, 2], sides[side, 3]
                along = min(max((du * su + dv * sv) * sides[side, 4], zero), one)
                apart[side] = np.sqrt((du - along * su) ** 2 + (dv - along * sv) ** 2)
                least = min(least, apart[side])
            if least > limit + radius:
                continue
            for pixel in range(_TILE**2):
                best[pixel] = 1e18
            for side in range(len(sides)):
                if apart[side] > min(least + radius, limit) + radius:  # cannot be nearest anywhere in the tile
                    continue
                ou, ov, su, sv = u - sides[side, 0], v - sides[side, 1], sides[side, 2], sides[side, 3]
                inverse = sides[side, 4]
                for pixel in range(_TILE**2):
                    du, dv = us[pixel] + ou, vs[pixel] + ov
                    along = min(max((du * su + dv * sv) * inverse, zero), one)
                    du, dv = du - along * su, dv - along * sv
                    best[pixel] = min(best[pixel], du * du + dv * dv)
            for row in range(top, min(top + _TILE, squares.shape[0])):
                for column in range(left, min(left + _TILE, squares.shape[1])):
                    squares[row, column] = min(squares[row, column], best[(row - top) * _TILE + column - left])


@compiled
def nearest_slab_squared(
    plane: np.ndarray, starts: np.ndarray, gaps: np.ndarray, limit: float, signs: np.ndarray, squares: np.ndarray
) -> None:
    """Lowers each slice of `squares` to its squared distance from one slab, or where `signs` is -1 from what it lacks.

    `plane` is the slab's signed distance in plane. Each slice lies `gaps` from the slab's face, with its first pixel
    over the fractional (row, column) of `plane` in `starts`.
    """
    zero = np.float32(0)
    for number in range(len(gaps)):
        if gaps[number] >= limit:
            continue
        gap = np.float32(gaps[number] ** 2)
        top, left = int(starts[number, 0]), int(starts[number, 1])
        down, right = np.float32(starts[number, 0] - top), np.float32(starts[number, 1] - left)
        for row in range(squares.shape[1]):
            upper, lower = plane[top + row, left:], plane[top + row + 1, left:]
            sign, best = signs[number, row], squares[number, row]
            for column in range(len(best)):
                first = upper[column] + right * (upper[column + 1] - upper[column])
                second = lower[column] + right * (lower[column + 1] - lower[column])
                across = max((first + down * (second - first)) * np.float32(sign[column]), zero)
                best[column] = min(best[column], across * across + gap)
