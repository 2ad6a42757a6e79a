"""Structures from label maps, 3D Slicer segmentations and folders of masks."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neckline.geometry import Origin, Structure
from neckline.geometry.boxes import bounding_box, box_shape
from neckline.geometry.structure import Colour
from neckline.io.files import entries
from neckline.io.formats import is_volume, stem
from neckline.io.guards import MAX_STRUCTURES, check_count, refusing
from neckline.io.names import name_of_file, unmarked
from neckline.io.volumes import Volume, read_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.threads import in_threads


def mask_files(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder) if is_volume(entry) and stem(entry).lower() not in ("ct", "dose")]


def read_masks(path: Path) -> list[Structure]:
    """From one file or a folder of them. Each structure is on the grid of its own file, so no CT is needed."""
    paths = mask_files(path) if path.is_dir() else [path]
    check_count(len(paths), "The folder")

    def read(file: Path) -> list[Structure]:
        what = f"The mask {stem(file)}" if path.is_dir() else "The mask file"
        volume = read_volume(file, what)
        with refusing(f"{what} describes its segments wrongly. Save it again."):
            segments = list(_slicer_segments(volume))
        return segments or _labelled(volume, name_of_file(stem(file)), what, alone=len(paths) == 1)

    # Also around the threads: each of them swaps the process's warning filters, and they finish in any order.
    with refusing("The masks cannot be read. Export or copy them again."):
        return [structure for found in in_threads(read, paths) for structure in found]


def origin_note(structure: Structure) -> str:
    """Goes into a mask's header, where `read_masks` finds it again."""
    return f"neckline {structure.origin}"


def _labelled(volume: Volume, name: str, what: str, *, alone: bool) -> list[Structure]:
    """A structure per label and layer. One alone takes the file's name."""
    note = str(volume.notes.get("content", ""))
    origin = next((origin for origin in Origin if note == f"neckline {origin}"), Origin.DRAWN)
    found = []
    for layer, stored in enumerate(volume.layers, start=1):
        box = volume.grid.whole if volume.intercept else bounding_box(stored)
        labels, values = _labels(stored[box], volume, what) if min(box_shape(box)) else (stored[box], [])
        for value in values or [1]:
            number = "_".join(map(str, [layer] * (len(volume.layers) > 1) + [value] * (len(values) > 1)))
            own_name, own_origin = unmarked(f"{'Label' if alone else name}_{number}" if number else name, origin)
            found.append(Structure.from_mask(own_name, volume.grid, labels == value, box, origin=own_origin))
        check_count(len(found), what)
    return found


def _labels(stored: np.ndarray, volume: Volume, what: str) -> tuple[np.ndarray, list[int]]:
    """Whole numbers, and those that occur besides 0. Probabilities count from one half."""
    labels = stored
    if stored.dtype.kind == "f" or (volume.slope, volume.intercept) != (1, 0):
        values = np.nan_to_num(stored.astype(np.float32)) * np.float32(volume.slope) + np.float32(volume.intercept)
        labels = np.floor(values + 0.5)
        if values.max() > 1.01 and np.abs(labels - values).max() > 0.01:
            raise _not_labels(what)
    if labels.min() < 0:
        raise _not_labels(what)
    present = [1] if labels.max() == 1 else np.unique(labels[labels != 0])
    if len(present) > MAX_STRUCTURES:
        raise _not_labels(what)
    return labels, [int(value) for value in present]


def _not_labels(what: str) -> RefusedError:
    return RefusedError(f"{what} holds an image, not labels. Give a mask or label map: whole numbers, 0 for outside.")


def _slicer_segments(volume: Volume) -> Iterator[Structure]:
    numbers = sorted({int(found[1]) for key in volume.notes if (found := re.fullmatch(r"Segment(\d+)_ID", key))})
    check_count(len(numbers), "The segmentation")
    for number in numbers:
        prefix = f"Segment{number}_"
        segment = {key.removeprefix(prefix): value for key, value in volume.notes.items() if key.startswith(prefix)}
        # Before segments shared layers, each had its own, with any value for inside.
        layer = volume.layers[int(segment.get("Layer", 0 if "LabelValue" in segment else number))]
        mask = layer == int(segment["LabelValue"]) if "LabelValue" in segment else layer != 0
        name, origin = unmarked(segment.get("Name") or segment["ID"], Origin.DRAWN)
        yield Structure.from_mask(name, volume.grid, mask, origin=origin, colour=_colour(segment))


def _colour(segment: Mapping[str, Any]) -> Colour | None:
    shares = (segment.get("Color") or segment.get("DefaultColor") or "").split()
    if len(shares) != 3:
        return None
    red, green, blue = (round(255 * min(max(float(share), 0), 1)) for share in shares)
    return red, green, blue
