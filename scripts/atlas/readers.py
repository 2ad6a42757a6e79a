"""How large people draw each organ, and where: ranges to hold an atlas against.

    python scripts/atlas/readers.py TWO_READERS_FOLDER ranges.pkl

The folder holds SCAN/READER/ORGAN.nrrd, from Nikolov et al. 2021 (CC BY 4.0). A quantity is `volume_cc`, or the offset
of the organ's centre from a landmark's in LPS, such as `z_from_brainstem_mm` or `x_from_mandible_mm`. The canal's
length follows the scan, so it has each of these for its top 100 mm too, with the prefix `top_`.
"""

import argparse
import pickle
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import mirror_name, side
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure
from neckline.geometry.boxes import box_start
from neckline.io.formats import stem
from neckline.io.masks import mask_files, read_masks

Key = tuple[str, str]  # a standard name and a quantity
Range = tuple[float, float, float]  # lowest, median, highest

CANAL = "SpinalCanal"
CANAL_TOP_MM = 100.0
ORGANS = ("Brain", CANAL, *(f"{o}_{s}" for o in ("Eye", "Lens", "OpticNrv", "Cochlea", "Glnd_Submand") for s in "LR"))
LANDMARKS = {"brainstem": "Brainstem", "mandible": "Bone_Mandible"}


def measures(structures: dict[str, Structure]) -> dict[Key, float]:
    """Organs that are missing or empty are left out, and so are offsets from such a landmark."""
    drawn = {name: structure for name, structure in structures.items() if not structure.is_empty}
    landmarks = {word: drawn[name].centre_mm for word, name in LANDMARKS.items() if name in drawn}
    parts = {(name, ""): (drawn[name].volume_cc, drawn[name].centre_mm) for name in ORGANS if name in drawn}
    if CANAL in drawn and (top := _top(drawn[CANAL], CANAL_TOP_MM)):
        parts[CANAL, "top_"] = top
    found = {}
    for (name, prefix), (volume_cc, centre_mm) in parts.items():
        found[name, f"{prefix}volume_cc"] = volume_cc
        for word, landmark_mm in landmarks.items():
            for axis, offset_mm in zip("xyz", centre_mm - landmark_mm, strict=True):
                found[name, f"{prefix}{axis}_from_{word}_mm"] = float(offset_mm)
    return found


def reader_ranges(folder: Path) -> dict[Key, Range]:
    """Over all scans and readers, under the keys of `measures`. A brain that the scan cuts off does not count."""
    readers = sorted(Path(folder).glob("*/*/"))
    return pooled_ranges(measures(_without_cut_brain(read_reader(reader))) for reader in readers)


def pooled_ranges(measured: Iterable[dict[Key, float]]) -> dict[Key, Range]:
    """Each value of a paired organ also counts, mirrored in x, for the other side."""
    values = defaultdict(list)
    for found in measured:
        for (name, quantity), value in found.items():
            values[name, quantity].append(value)
            if side(name):
                values[mirror_name(name), quantity].append(-value if quantity.startswith("x_") else value)
    return {key: (min(pool), float(np.median(pool)), max(pool)) for key, pool in values.items()}


def read_reader(folder: Path, others: Iterable[str] = ()) -> dict[str, Structure]:
    """One reader's organs and landmarks on one scan. These readers call the globe "Orbit"."""
    matcher = NameMatcher()
    files = {matcher.match(stem(file).replace("Orbit", "Eye")): file for file in mask_files(folder)}
    return {
        name: read_masks(file)[0] for name, file in files.items() if name in (*ORGANS, *LANDMARKS.values(), *others)
    }


def _without_cut_brain(structures: dict[str, Structure]) -> dict[str, Structure]:
    brain = structures["Brain"]
    is_cut = brain.box[0].start == 0 or brain.box[0].stop == brain.grid.shape[0]
    return {name: structure for name, structure in structures.items() if not (is_cut and structure is brain)}


def _top(structure: Structure, length_mm: float) -> tuple[float, np.ndarray] | None:
    """Volume and centre of the top part, or None if the structure is shorter. The slice that is cut counts in part."""
    grid = structure.grid
    indices = np.argwhere(structure.mask) + box_start(structure.box)
    points, thicknesses = grid.to_patient(indices), grid.thicknesses_mm[indices[:, 0]]
    upper_faces = points[:, 2] + thicknesses / 2
    cut = upper_faces.max() - length_mm
    if (upper_faces - thicknesses).min() > cut + 1e-6:
        return None
    heights = np.clip(upper_faces - cut, 0, thicknesses)
    points[:, 2] = upper_faces - heights / 2
    return float(heights.sum()) * grid.pixel_area_mm2 / 1000, np.average(points, axis=0, weights=heights)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the organs that two readers drew.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path, help="the pickle to write")
    arguments = parser.parse_args()
    ranges = reader_ranges(arguments.folder)
    arguments.output.write_bytes(pickle.dumps(ranges))
    for (name, quantity), values in sorted(ranges.items()):
        if side(name) >= 0:
            print(f"{name:16}{quantity:26}", *(f"{value:9.2f}" for value in values))


if __name__ == "__main__":
    main()
