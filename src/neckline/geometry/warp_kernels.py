"""The hot loops of deformable registration. Triples run z, y, x, and positions are in voxels of the array sampled."""

import numpy as np

from neckline.geometry.compiled import compiled

CHANNELS = 8  # one machine vector. The first says how far the others are known
_F = np.float32


@compiled
def _cell(position: np.float32, size: int) -> tuple[int, np.float32]:
    """The lower neighbour and the share of the upper one; beyond the ends, the end itself."""
    position = np.minimum(np.maximum(position, _F(0)), _F(size - 1))
    lower = min(int(position), size - 2)
    return lower, _F(position - lower)


@compiled
def mismatch(
    fixed: np.ndarray, moving: np.ndarray, nodes: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Add one slice's gradient (3) and Gauss-Newton curvature (6) of the robust squared difference to its nodes.

    `nodes` holds positions in `moving`, and `rows` and `columns` are the slice's positions among the nodes.
    """
    line, sums = np.empty((nodes.shape[1], 3), _F), np.empty((nodes.shape[1], 9), _F)
    terms, flat = np.empty((4, CHANNELS), _F), moving.reshape(-1)
    along_y, along_z = moving.shape[2] * CHANNELS, moving.shape[1] * moving.shape[2] * CHANNELS
    for row in range(len(rows)):
        j, up = _cell(rows[row], nodes.shape[0])
        for i in range(len(line)):
            for axis in range(3):
                line[i, axis] = nodes[j, i, axis] * (1 - up) + nodes[j + 1, i, axis] * up
        sums[:] = 0
        for column in range(len(columns)):
            if fixed[row, column, 0] <= 0:
                continue
            i, share = _cell(columns[column], len(line))
            rest = _F(1) - share
            z, c = _cell(line[i, 0] * rest + line[i + 1, 0] * share, moving.shape[0])
            y, b = _cell(line[i, 1] * rest + line[i + 1, 1] * share, moving.shape[1])
            x, a = _cell(line[i, 2] * rest + line[i + 1, 2] * share, moving.shape[2])
            p00 = np.uint64(z * along_z + y * along_y + x * CHANNELS)
            p01, p10, p11 = p00 + np.uint64(along_y), p00 + np.uint64(along_z), p00 + np.uint64(along_z + along_y)
            for channel in range(CHANNELS):
                near, far = np.uint64(channel), np.uint64(channel + CHANNELS)
                d00, d01 = flat[p00 + far] - flat[p00 + near], flat[p01 + far] - flat[p01 + near]
                d10, d11 = flat[p10 + far] - flat[p10 + near], flat[p11 + far] - flat[p11 + near]
                v00, v10 = flat[p00 + near] + a * d00, flat[p10 + near] + a * d10
                e0, e1 = flat[p01 + near] + a * d01 - v00, flat[p11 + near] + a * d11 - v10
                v0, d0 = v00 + b * e0, d00 + b * (d01 - d00)
                terms[1, channel] = v10 + b * e1 - v0
                terms[0, channel] = v0 + c * terms[1, channel]
                terms[2, channel] = e0 + c * (e1 - e0)
                terms[3, channel] = d0 + c * (d10 + b * (d11 - d10) - d0)
            gz = gy = gx = zz = yy = xx = zy = zx = yx = squared = _F(0)
            for channel in range(1, CHANNELS):
                error = terms[0, channel] - fixed[row, column, channel]
                dz, dy, dx = terms[1, channel], terms[2, channel], terms[3, channel]
                gz, gy, gx, squared = gz + error * dz, gy + error * dy, gx + error * dx, squared + error * error
                zz, yy, xx, zy, zx, yx = (
                    zz + dz * dz,
                    yy + dy * dy,
                    xx + dx * dx,
                    zy + dz * dy,
                    zx + dz * dx,
                    yx + dy * dx,
                )
            weight = fixed[row, column, 0] * terms[0, 0] / (_F(1) + squared)
            for term, value in enumerate((gz, gy, gx, zz, yy, xx, zy, zx, yx)):
                sums[i, term] += value * weight * rest
                sums[i + 1, term] += value * weight * share
        for i in range(len(line)):
            for term in range(9):
                out[j, i, term] += sums[i, term] * (1 - up)
                out[j + 1, i, term] += sums[i, term] * up


@compiled
def pulled(field: np.ndarray, curvature: np.ndarray, stiffness: np.float32) -> np.ndarray:
    """Curvature times `field`, plus the force of a membrane between neighbouring nodes. Components come first."""
    out = np.empty_like(field)
    depth, rows, columns = field.shape[1:]
    for axis, (second, with_second, third, with_third) in enumerate(((1, 3, 2, 4), (0, 3, 2, 5), (0, 4, 1, 5))):
        for z in range(depth):
            for y in range(rows):
                here, result = field[axis, z, y], out[axis, z, y]
                below, above = field[axis, max(z - 1, 0), y], field[axis, min(z + 1, depth - 1), y]
                front, back = field[axis, z, max(y - 1, 0)], field[axis, z, min(y + 1, rows - 1)]
                for x in range(columns):
                    result[x] = (
                        curvature[axis, z, y, x] * here[x]
                        + curvature[with_second, z, y, x] * field[second, z, y, x]
                        + curvature[with_third, z, y, x] * field[third, z, y, x]
                        + stiffness * (_F(4) * here[x] - below[x] - above[x] - front[x] - back[x])
                    )
                for x in range(columns - 1):
                    result[x] += stiffness * (here[x] - here[x + 1])
                for x in range(columns - 1):
                    result[x + 1] += stiffness * (here[x + 1] - here[x])
    return out


@compiled
def _interpolated(values: np.ndarray, z: np.float32, y: np.float32, x: np.float32) -> np.float32:
    (k, c), (j, b), (i, a) = _cell(z, values.shape[0]), _cell(y, values.shape[1]), _cell(x, values.shape[2])
    total = _F(0)
    for slice_, far in ((k, _F(1) - c), (k + 1, c)):
        for row, weight in ((j, far * (_F(1) - b)), (j + 1, far * b)):
            total += weight * (values[slice_, row, i] * (_F(1) - a) + values[slice_, row, i + 1] * a)
    return total


@compiled
def sampled(values: np.ndarray, positions: np.ndarray, origins: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with `values` at the `positions` that the nodes hold, components first.

    Among the nodes, each slice of `out` starts at its row of `origins`, and its rows and columns take the two `steps`.
    """
    for k in range(out.shape[0]):
        for j in range(out.shape[1]):
            for i in range(out.shape[2]):
                z = origins[k, 0] + _F(j) * steps[0, 0] + _F(i) * steps[1, 0]
                y = origins[k, 1] + _F(j) * steps[0, 1] + _F(i) * steps[1, 1]
                x = origins[k, 2] + _F(j) * steps[0, 2] + _F(i) * steps[1, 2]
                out[k, j, i] = _interpolated(
                    values,
                    _interpolated(positions[0], z, y, x),
                    _interpolated(positions[1], z, y, x),
                    _interpolated(positions[2], z, y, x),
                )


@compiled
def halved(values: np.ndarray) -> np.ndarray:
    """The middle of three axes at half the resolution, with the weights 1, 3, 3, 1."""
    last = values.shape[1] - 1
    out = np.empty((values.shape[0], values.shape[1] // 2, values.shape[2]), _F)
    for outer in range(out.shape[0]):
        for at in range(out.shape[1]):
            before, after = max(2 * at - 1, 0), min(2 * at + 2, last)
            for inner in range(out.shape[2]):
                out[outer, at, inner] = _F(0.375) * (
                    values[outer, 2 * at, inner] + values[outer, 2 * at + 1, inner]
                ) + _F(0.125) * (values[outer, before, inner] + values[outer, after, inner])
    return out
