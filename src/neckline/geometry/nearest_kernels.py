"""The hot loops of `nearest`: a separable distance transform whose sources and queries lie on different lattices."""

import numpy as np

from neckline.geometry.compiled import compiled

NONE_MM = 1e6  # the offset where there is no source


@compiled
def nearest_offsets(
    mask: np.ndarray, corners: np.ndarray, steps: np.ndarray, heights: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """(height, row, column, 3): the way from each query to the nearest voxel of `mask`, along the same three axes.

    `corners` holds where each slice of the mask begins, and `steps` its row and column spacing. The three lists of
    query positions are rising.
    """
    along = _along_rows(mask, corners[:, 2], steps[1], columns)
    found = np.empty((len(heights), len(rows), len(columns), 3), np.float32)
    longest = max(mask.shape[0], mask.shape[1], len(heights), len(rows)) + 1
    places, costs, work = np.empty(longest), np.empty(longest), np.empty((2, longest))
    kept, winners = np.empty(longest, np.int64), np.empty(longest, np.int64)
    in_plane = np.empty((len(rows), mask.shape[0], 2), np.float32)
    for column in range(len(columns)):
        for number in range(mask.shape[0]):
            line = along[column, number]
            for row in range(mask.shape[1]):
                places[row], costs[row] = corners[number, 1] + row * steps[0], line[row] ** 2
            is_empty = _lowest_parabolas(places, costs[: mask.shape[1]], rows, kept, work, winners)
            for row in range(len(rows)):
                in_plane[row, number, 0] = 0 if is_empty else places[winners[row]] - rows[row]
                in_plane[row, number, 1] = NONE_MM if is_empty else line[winners[row]]
        places[: mask.shape[0]] = corners[:, 0]
        for row in range(len(rows)):
            for number in range(mask.shape[0]):
                costs[number] = in_plane[row, number, 0] ** 2 + in_plane[row, number, 1] ** 2
            is_empty = _lowest_parabolas(places, costs[: mask.shape[0]], heights, kept, work, winners)
            for height in range(len(heights)):
                winner = 0 if is_empty else winners[height]
                found[height, row, column, 0] = places[winner] - heights[height]
                found[height, row, column, 1] = in_plane[row, winner, 0]
                found[height, row, column, 2] = in_plane[row, winner, 1]
    return found


@compiled
def _along_rows(mask: np.ndarray, starts: np.ndarray, step: float, columns: np.ndarray) -> np.ndarray:
    """(column, slice, row): the way to the nearest voxel within one row of the mask."""
    found = np.full((len(columns), mask.shape[0], mask.shape[1]), NONE_MM, np.float32)
    places = np.empty(mask.shape[2] + 1)
    for number in range(mask.shape[0]):
        for row in range(mask.shape[1]):
            count = 0
            for column in range(mask.shape[2]):
                places[count] = starts[number] + column * step
                count += mask[number, row, column]
            at = 0
            for column in range(len(columns) if count else 0):
                while at + 1 < count and places[at] + places[at + 1] < 2 * columns[column]:
                    at += 1
                found[column, number, row] = places[at] - columns[column]
    return found


@compiled
def _lowest_parabolas(
    places: np.ndarray, costs: np.ndarray, queries: np.ndarray, kept: np.ndarray, work: np.ndarray, winners: np.ndarray
) -> bool:
    """For each query, the source with the least cost plus squared distance (Felzenszwalb and Huttenlocher 2012).

    True if there is no source.
    """
    count = 0
    for source in range(len(costs)):
        if costs[source] > NONE_MM**2 / 2:
            continue
        height, start = costs[source] + places[source] ** 2, -1e30
        while count:
            start = (height - work[1, count - 1]) / (2 * (places[source] - places[kept[count - 1]]))
            if start > work[0, count - 1]:
                break
            count -= 1
        kept[count], work[0, count], work[1, count] = source, start, height
        count += 1
    at = 0
    for query in range(len(queries) if count else 0):
        while at + 1 < count and work[0, at + 1] < queries[query]:
            at += 1
        winners[query] = kept[at]
    return count == 0
