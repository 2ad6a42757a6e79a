"""A few numbers per slice that tell whether a structure was edited, and from which its outline cannot be rebuilt."""

from dataclasses import dataclass

import numpy as np

from neckline.geometry.structure import Structure

# How much area a slice may gain or lose when its outline is merely written anew, in squares of a pixel or 1 mm.
# Cut corners cost a fixed amount, and pixels that flip at random add up as the root of the outline's length.
# Along a straight edge, they flip together.
_CORNERS, _PER_ROOT_OF_EDGE, _PER_EDGE = 3.0, 0.4, 0.06
_MOST_SHARE = 0.25  # of the whole volume: in a tiny structure, every slice is within that allowance
# An export treats all slices alike, so most of them show how rough it was, and one that stands out was edited.
_STANDING_OUT, _TIMES_THE_USUAL, _LEAST_SLICES = 4.0, 4.0, 4
_HEIGHT, _EDGE, _AREA, _CENTRE, _SPREAD = 0, 1, 2, slice(3, 5), slice(5, 8)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    slices: np.ndarray  # for each with voxels: height, length of edge, area, centre (2) and covariance (3), in mm

    @classmethod
    def of(cls, structure: Structure) -> "Fingerprint":
        grid, rows = structure.grid, []
        _, row_mm, column_mm = grid.spacing_mm
        y, x = (np.arange(part.start, part.stop) * grid.spacing_mm[1 + n] for n, part in enumerate(structure.box[1:]))
        for height, plane in zip(grid.positions_mm[structure.box[0]], structure.mask, strict=True):
            if count := np.count_nonzero(plane):
                down, across = (np.count_nonzero(np.diff(np.pad(plane, 1), axis=axis)) for axis in (0, 1))
                by_row, by_column = plane.sum(axis=1) / count, plane.sum(axis=0) / count
                centre = by_row @ y, by_column @ x
                dy, dx = y - centre[0], x - centre[1]
                spread = by_row @ dy**2, by_column @ dx**2, dy @ plane @ dx / count
                rows.append([height, down * column_mm + across * row_mm, count * grid.pixel_area_mm2, *centre, *spread])
        return cls(np.reshape(rows, (-1, 8)))

    def fits(self, other: "Fingerprint", heights_mm: np.ndarray, pixel_mm: float) -> bool:
        """Whether both are of one shape, on a scan with those slices and pixels."""
        ours, theirs = self.slices[:, _AREA].sum(), other.slices[:, _AREA].sum()
        if not ours or abs(ours - theirs) > _MOST_SHARE * ours:
            return False
        both = np.stack([self._on(heights_mm), other._on(heights_mm)])
        changed_mm2, unit_mm = _least_change_mm2(both, pixel_mm), max(pixel_mm, 1)
        edges = both[0, :, _EDGE] / unit_mm
        allowed_mm2 = unit_mm**2 * (_CORNERS + _PER_ROOT_OF_EDGE * np.sqrt(edges) + _PER_EDGE * edges)
        if len(ordered := np.sort(changed_mm2[both[..., _AREA].any(axis=0)])) >= _LEAST_SLICES:
            usual_mm2 = ordered[-1 - max(1, len(ordered) // 5)]
            allowed_mm2 = np.minimum(allowed_mm2, unit_mm**2 * _STANDING_OUT + _TIMES_THE_USUAL * usual_mm2)
        return bool((changed_mm2 <= allowed_mm2).all() and changed_mm2.sum() <= _MOST_SHARE * ours)

    def _on(self, heights_mm: np.ndarray) -> np.ndarray:
        table = np.zeros((len(heights_mm), 8))
        table[np.abs(heights_mm[:, None] - self.slices[:, _HEIGHT]).argmin(axis=0)] = self.slices
        return table


def _least_change_mm2(both: np.ndarray, pixel_mm: float) -> np.ndarray:
    """For each slice, about the area to add or remove at the rim that turns one's moments into the other's."""
    areas, larger = both[..., _AREA, None], both[both[..., _AREA].argmax(axis=0), np.arange(both.shape[1])]
    yy, xx, _ = larger[:, _SPREAD].T
    reach_mm = 2 * np.sqrt(np.stack([yy, xx], axis=1)) + pixel_mm
    y, x = np.moveaxis((both[..., _CENTRE] - larger[:, _CENTRE]) / reach_mm, -1, 0)
    spread = both[..., _SPREAD] / (reach_mm[:, [0, 1, 0]] * reach_mm[:, [0, 1, 1]])
    shares = np.stack([np.ones_like(y), y, x, y * y, x * x, y * x], axis=-1)
    shares[..., 3:] += spread
    first, second = areas * shares
    return np.abs(first - second).max(axis=1)
