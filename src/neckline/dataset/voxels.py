"""One case's CT and masks in one file. Masks go by number, so the file holds no text at all."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from imagecodecs import zstd_decode, zstd_encode

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import box_shape
from neckline.io.arrays import open_arrays
from neckline.io.guards import check_shape, refusing

_DAMAGED = "A file in the data set's cache is missing or damaged. Run `neckline dataset` again to restore it."


def write_voxels(path: Path, scan: Scan, structures: Sequence[Structure]) -> None:
    grid = scan.grid
    # Low and high bytes apart: the high ones hardly change, and so compress well.
    planes = np.ascontiguousarray(scan.hu, dtype="<i2").view(np.uint8).reshape(-1, 2).T
    arrays = {
        "hu": _packed(planes),
        "origins_mm": grid.slice_origins_mm,
        "steps_mm": np.stack([grid.row_step_mm, grid.column_step_mm]),
        "shape": np.array(grid.shape),
        "boxes": np.array([[(part.start, part.stop) for part in each.box] for each in structures], dtype=int),
        **{f"mask{number}": _packed(np.packbits(each.mask)) for number, each in enumerate(structures)},
    }
    with path.open("wb") as stream:
        np.savez(stream, **arrays)  # type: ignore[arg-type]


def read_voxels(path: Path, numbers: Mapping[str, Sequence[int]]) -> tuple[Scan, dict[str, Structure]]:
    """Under each name, the union of the masks with those numbers."""
    with refusing(_DAMAGED), open_arrays(path) as stored:
        shape = stored["shape"].tolist()
        check_shape(shape, "A cached CT")
        grid = Grid(stored["origins_mm"], stored["steps_mm"][0], stored["steps_mm"][1], shape[1], shape[2])
        low, high = _unpacked(stored["hu"], 2 * math.prod(shape)).reshape(2, -1)
        hu = np.stack([low, high], axis=1).view("<i2").reshape(shape)
        boxes = [tuple(slice(*ends) for ends in box) for box in stored["boxes"].tolist()]

        def mask(number: int) -> Structure:
            size = box_shape(boxes[number])
            if (count := math.prod(size)) > hu.size:
                raise ValueError("A mask is larger than its scan.")
            bits = np.unpackbits(_unpacked(stored[f"mask{number}"], -(-count // 8)), count=count)
            return Structure.from_mask("", grid, bits.view(bool).reshape(size), boxes[number])

        return Scan(hu, grid), {name: _union(name, grid, list(map(mask, own))) for name, own in numbers.items()}


def _union(name: str, grid: Grid, parts: list[Structure]) -> Structure:
    return Structure.union(name, parts) if parts else Structure.empty(name, grid)


def _packed(values: np.ndarray) -> np.ndarray:
    return np.frombuffer(zstd_encode(values.tobytes(), level=1), dtype=np.uint8)


def _unpacked(packed: np.ndarray, size: int) -> np.ndarray:
    values = np.frombuffer(zstd_decode(packed.tobytes(), out=size + 1), dtype=np.uint8)
    return values.reshape(size)
