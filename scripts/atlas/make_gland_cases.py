"""Step 4: model-labelled cases for the network that finds the submandibular glands.

    python scripts/atlas/make_gland_cases.py DATA WORK

The atlas takes a large node behind a gland for the gland. So its glands are used as labels only on sides without gross
disease, and made-up nodes that push the tissue aside are then put there.
"""

import sys
from pathlib import Path

import numpy as np
from averaging import share_of
from make_average import training_cases
from scipy import ndimage

from neckline.geometry import Origin, Scan, Structure, StructureSet
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.warp import indices_in, points_mm
from neckline.io.ct import read_ct, write_scan
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
from neckline.models.bundle import read_bundle
from neckline.segment.estimates import estimate
from neckline.segment.organs import Organ, Status
from neckline.segment.placing import placed

BLOCK_MM = np.array([[-95, -95, -90], [95, 55, 35]])
SPACING_MM = (2.5, 3, 3)
VARIANTS = 6
MOST_DISEASE = 0.3  # the share of level II in the high-dose PTV
USUAL_CC = (4.5, 13.5)


def healthy_glands(case, folder, atlas):
    ct = read_ct(folder / "ct.nii.gz")
    drawn, whole = read_structures(folder, ct)[0], ct.scan.grid.whole
    disease = drawn["PTV_7000"].mask_in(whole) if "PTV_7000" in drawn else np.zeros(ct.scan.hu.shape)
    known = {name: Organ(name, Status.CONTOURED, organ) for name, organ in case.organs.items()}
    on_case = placed(atlas, case.patient, case.scanned, case.organs, case.shift_mm)
    for end in "LR":
        gland, level = estimate(ct.scan, on_case, [f"Glnd_Submand_{end}", f"LN_Neck_II_{end}"], known)
        if gland.structure and level.structure and gland.misfit < 1 and gland.structure.box[0].start > 0:
            share = disease[level.structure.mask_in(whole)].mean()
            if share < MOST_DISEASE and USUAL_CC[0] < gland.structure.volume_cc < USUAL_CC[1]:
                yield gland.structure


def varied(hu, grid, glands, random):
    """Each gland with another size and value, and most with a node or two against them."""
    own = points_mm(grid)
    free = np.clip(ndimage.distance_transform_edt(hu < 250, grid.spacing_mm) / 7, 0, 1)  # bone does not give way
    sources, nodes = own.copy(), []
    for gland in glands.values():
        inside = own[:, gland > 0.5]
        centre, outwards = inside.mean(axis=1), np.sign(inside[2].mean() - own[2].mean())
        offsets = own - centre[:, None, None, None]
        sources += offsets * random.uniform(-0.1, 0.4) * np.exp(-((offsets / 22) ** 2).sum(axis=0)) * free
        for _ in range(random.choice(3, p=[0.2, 0.6, 0.2])):
            radius, axes = random.uniform(7, 21), np.array([random.uniform(1, 1.6), 1, random.uniform(0.8, 1.1)])
            behind = inside[1].max() - centre[1] + random.uniform(-2, 10)
            at = centre + np.array([random.uniform(-16, 10), behind, outwards * random.uniform(0, 13)])
            offsets = own - at[:, None, None, None]
            reach = np.linalg.norm(offsets / axes[:, None, None, None], axis=0) + 1e-3
            pushed = 1 - np.sqrt(np.maximum(reach**2 - radius**2, 0)) / reach
            sources -= offsets * pushed * np.exp(-((reach / (3 * radius)) ** 2)) * ndimage.gaussian_filter(free, 1)
            nodes.append((np.clip((radius - reach) / 3 + 0.5, 0, 1) * (free > 0.3), reach / radius))
    indices = indices_in(grid, sources)
    glands = {name: ndimage.map_coordinates(gland, indices, order=1) for name, gland in glands.items()}
    hu = ndimage.map_coordinates(hu, indices, order=1, mode="nearest")
    hu += random.uniform(-35, 55) * (random.random() < 0.6) * sum(glands.values()) * (hu > -30)
    for node, reach in nodes:
        necrosis = random.uniform(0, 35) * (random.random() < 0.3) * np.clip(3 - 4 * reach, 0, 1)
        noise = ndimage.gaussian_filter(random.normal(0, random.uniform(5, 30), hu.shape), 0.6)
        node = node * (hu > -400)
        hu += node * (random.uniform(30, 75) - necrosis + noise - hu)
        glands = {name: gland * (1 - node) for name, gland in glands.items()}
    return hu, glands


def write_case(folder, hu, grid, glands):
    folder.mkdir(parents=True)
    write_scan(Scan(hu.round().astype(np.int16), grid), folder / "ct.nii.gz")
    masks = [Structure.from_mask(name, grid, gland > 0.5, origin=Origin.ESTIMATED) for name, gland in glands.items()]
    write_structures(StructureSet(grid, tuple(masks)), read_ct(folder / "ct.nii.gz"), folder, StructureFormat.NIFTI)


def main(data, work):
    atlas, random = read_bundle().atlas, np.random.default_rng(0)
    for case in training_cases(data, work):
        folder = data / "openkbp" / "train" / f"p{case.name}"
        if folder.exists() and (healthy := list(healthy_glands(case, folder, atlas))):
            grid = axial_grid(np.clip(BLOCK_MM + case.shift_mm, *case.patient.grid.bounds_mm()), SPACING_MM)
            hu = resampled(case.patient.hu, case.patient.grid, grid, -1024)
            glands = {gland.name: share_of(gland, grid) for gland in healthy}
            for number in range(VARIANTS):
                one_hu, one = varied(hu, grid, glands, random) if number else (hu, glands)
                write_case(work / "glands" / f"{case.name}-{number}", one_hu, grid, one)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
