"""Every estimate of one scan in three planes, on one sheet.

python scripts/atlas/gallery.py CT SHEET.jpg
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from neckline.anatomy.catalogue import entry, mirror_name, side
from neckline.geometry.boxes import grown
from neckline.geometry.resample import axial_grid, resampled
from neckline.io.ct import read_ct
from neckline.models.bundle import read_bundle
from neckline.report.planes import PLANES, middle_mm, window_for
from neckline.segment.anatomy import segment

PIXELS, COLUMNS, GAP = 124, 4, 6
COLOURS = {1: (60, 230, 255), 0: (255, 230, 40), -1: (255, 110, 200)}
WIDE_HU = (-600, 1100)


def tile(scan, structures, plane, window):
    """Through the middle of the first structure. The sagittal plane frames that one alone."""
    corners = np.concatenate([each.bounds_mm() for each in structures[: 1 if plane.across == 0 else 2]])
    width_mm = np.ptp(corners, axis=0)[[plane.rightwards, plane.downwards]].max() + 30
    bounds = (corners.min(axis=0) + corners.max(axis=0)) / 2 + np.array([[-0.5], [0.5]]) * width_mm
    bounds[:, plane.across] = middle_mm(structures[0])[plane.across]
    grid = axial_grid(bounds, (width_mm / (PIXELS - 1),) * 3)

    def flat(values, source, outside):
        found = resampled(values, source, grid, outside).squeeze(2 - plane.across)
        return found[::-1] if plane.downwards == 2 else found

    picture = np.interp(flat(scan.hu, scan.grid, -1000), window, (0, 255))[..., None].repeat(3, axis=2)
    for structure in structures:
        box = grown(structure.box, (1, 1, 1), scan.grid.shape)
        inside = flat(structure.mask_in(box), scan.grid.cropped(box), 0) > 0.5
        edge = (inside != np.roll(inside, 1, axis=0)) | (inside != np.roll(inside, 1, axis=1))
        picture[edge] = COLOURS[side(structure.name)]
    return Image.fromarray(picture.astype(np.uint8))


def main(ct, out):
    scan, bundle = read_ct(ct).scan, read_bundle()
    organs = segment(scan, [bundle], bundle.names).organs
    rows = []
    for name in (name for name in bundle.atlas.structures if side(name) >= 0):
        found = [organs[each].structure for each in dict.fromkeys([name, mirror_name(name)]) if organs[each].structure]
        rows += [(name.removesuffix("_L"), found)] if found else []
    width, height = 3 * PIXELS + GAP, PIXELS + GAP
    sheet = Image.new("RGB", (COLUMNS * width - GAP, -(-len(rows) // COLUMNS) * height - GAP), "white")
    for number, (title, structures) in enumerate(rows):
        left, top, name = number % COLUMNS * width, number // COLUMNS * height, structures[0].name
        is_bony = entry(name).tissue in ("aired bone", "sinus") or name.startswith(("Cochlea", "For_", "Petrous"))
        for place, plane in enumerate(PLANES):
            sheet.paste(
                tile(scan, structures, plane, WIDE_HU if is_bony else window_for(name)), (left + place * PIXELS, top)
            )
        ImageDraw.Draw(sheet).text(
            (left + 3, top + 1), title, "white", font_size=12, stroke_width=2, stroke_fill="black"
        )
    sheet.save(out, quality=82, subsampling=0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
