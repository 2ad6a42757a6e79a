"""One patient's contours exactly as they were measured, in one file."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neckline.geometry import Grid, Structure
from neckline.geometry.boxes import box_shape
from neckline.io.arrays import open_arrays
from neckline.io.guards import check_shape
from neckline.outcome.whole import replacing


def contour_sha256(structure: Structure) -> str:
    """Of its shape and place in the patient; not of its name, its colour or the extent of its grid."""
    digest = hashlib.sha256(ascii(structure.mask.shape).encode() + np.packbits(structure.mask).tobytes())
    if not structure.is_empty:
        own = structure.grid.cropped(structure.box)
        for points in (own.slice_origins_mm, own.row_step_mm, own.column_step_mm, *(structure.outlines or ())):
            digest.update(np.rint(points * 1000).astype("<i8").tobytes())
    return digest.hexdigest()


def write_contours(path: Path, contours: Mapping[str, Structure]) -> None:
    """`contours` is keyed by `contour_sha256`."""
    arrays: dict[str, Any] = {}
    for key, structure in contours.items():
        grid, box = structure.grid, structure.box
        arrays[f"{key}.grid"] = np.vstack(
            [
                (grid.rows, grid.columns, grid.lone_slice_mm),
                grid.row_step_mm,
                grid.column_step_mm,
                grid.slice_origins_mm,
            ]
        )
        arrays[f"{key}.box"] = [(part.start, part.stop) for part in box]
        arrays[f"{key}.mask"] = np.packbits(structure.mask)
        if structure.outlines:
            arrays[f"{key}.points"] = np.concatenate(structure.outlines)
            arrays[f"{key}.ends"] = np.cumsum([len(outline) for outline in structure.outlines])
    with replacing(path) as beside:
        np.savez_compressed(beside, **arrays)


def read_contour(path: Path, key: str, name: str) -> Structure:
    with open_arrays(path) as arrays:
        stored = arrays[f"{key}.grid"]
        grid = Grid(stored[3:], stored[1], stored[2], int(stored[0, 0]), int(stored[0, 1]), float(stored[0, 2]))
        box = tuple(slice(*ends) for ends in arrays[f"{key}.box"].tolist())
        shape = box_shape(box)
        check_shape([size or 1 for size in shape], "A stored contour")
        mask = np.unpackbits(arrays[f"{key}.mask"], count=int(np.prod(shape))).reshape(shape).view(bool)
        outlines = None
        if f"{key}.points" in arrays:
            outlines = tuple(np.split(arrays[f"{key}.points"], arrays[f"{key}.ends"][:-1]))
    return Structure(name, grid, box, mask, outlines)
