"""Step 2: what people drew, carried onto the average, to place the labels by.

    python scripts/atlas/evidence.py DATA WORK

WORK/evidence.npz gets the share of training patients whose PTVs hold each place, and the share of two-readers scans
whose organs do. Those have no CT, so mandible, parotids, cord and brainstem alone lay them onto the average.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from averaging import GRID, share_of, spread_onto
from make_average import GUIDES, aligned, training_cases
from readers import read_reader

from neckline.geometry import Scan
from neckline.geometry.registration import Channels, registered
from neckline.geometry.resample import axial_grid
from neckline.geometry.warp import Warp, axes_mm
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.segment.alignment import PASSES
from neckline.segment.features import features

ORGANS = ("Glnd_Submand", "Eye", "Lens", "OpticNrv", "Cochlea", "SpinalCanal", "Brainstem")
LARYNX_TOP_MM = -38  # two-readers has no larynx or oesophagus, which share channels with organs above this


def treated_share(data, work, atlas):
    total = 0
    for case in training_cases(data, work)[:80]:
        folder = data / "openkbp" / "train" / f"p{case.name}"
        if (folder / "structures" / "PTV_5600.nii.gz").exists():
            drawn = read_structures(folder, read_ct(folder / "ct.nii.gz"))[0]
            grid, warp = case.features().grid, aligned(case, atlas, PASSES)[0]
            treated = sum(share_of(one, grid) for one in drawn if one.name.startswith("PTV"))
            total += spread_onto(GRID, warp, grid, [share_of_scan(case, grid), treated])
    total += total[:, :, ::-1]
    return total[..., 1] / (total[..., 0] + 1e-3)


def share_of_scan(case, grid):
    low, high = case.scanned.bounds_mm()[:, 2]
    heights = axes_mm(grid)[0][:, None, None]
    return np.broadcast_to((heights >= low) & (heights <= high), grid.shape)


def reader_shares(data, atlas):
    values, totals = atlas.values.copy(), defaultdict(int)
    values[..., 1:4] = 0
    values[axes_mm(GRID)[0] < LARYNX_TOP_MM, ..., 4:6] = 0
    guides, folders = Channels(values, GRID), sorted((data / "two-readers").glob("*/oncologist"))
    for folder in folders:
        organs = {
            name: one
            for name, one in read_reader(folder, ("Parotid_L", "Parotid_R", "SpinalCord")).items()
            if not one.is_empty
        }
        shift = np.mean([organs[name].centre_mm for name in ("Parotid_L", "Parotid_R")], axis=0) - [0, -3, 11]
        grid = axial_grid(GRID.bounds_mm() + shift, (2, 2, 2), (4, 4, 4))
        own = features(Scan(np.zeros(grid.shape, np.int16), grid), grid, grid, organs, GUIDES)
        own.values[..., 1:4] = 0
        own.values[axes_mm(grid)[0] < shift[2] - 150, ..., 0] = 0
        warp = registered(own, guides, Warp.shift(grid.bounds_mm(), -shift), PASSES[:4])
        for organ in ORGANS:
            masks = [share_of(one, grid) for name, one in organs.items() if name.startswith(organ)]
            totals[organ] += spread_onto(GRID, warp, grid, [np.ones(grid.shape), sum(masks, np.zeros(grid.shape))])
    both = {organ: total + total[:, :, ::-1] for organ, total in totals.items()}
    return {organ: total[..., 1] / (total[..., 0] + 1e-3) for organ, total in both.items()}


def main(data, work):
    atlas = Channels(np.load(work / "average.npz")["channels"], GRID)
    np.savez_compressed(work / "evidence.npz", **reader_shares(data, atlas), PTV=treated_share(data, work, atlas))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
