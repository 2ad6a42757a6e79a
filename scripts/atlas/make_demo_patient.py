"""Make the demo patient: an average with shoulders, so that no one person's scan ships.

python scripts/atlas/make_demo_patient.py DATA WORK
"""

import sys
from pathlib import Path

import numpy as np
from averaging import GRID, compressed, mean_hu, samples, spread_onto
from make_average import aligned, training_cases
from scipy import ndimage

from neckline.geometry import Scan
from neckline.geometry.registration import Channels
from neckline.geometry.resample import axial_grid
from neckline.io.ct import write_scan
from neckline.segment.alignment import PASSES
from neckline.workflows.demo import DEMO_PATIENT

BLOCK_MM = np.array([[-255, -135, -165], [255, 165, 165]])
DEMO = axial_grid(BLOCK_MM, (2.5, 1.25, 1.25))
PATIENTS = 80
HIGHEST_MM = 135  # of what is averaged
CROWN_FLATNESS = 2.7


def with_made_up_crown(scan):
    """Only a few scans reach the vertex. So that none shows, a dome is spun from the highest slice that many hold."""
    hu, spacing = scan.hu.copy(), scan.grid.spacing_mm
    top = int(np.searchsorted(scan.grid.positions_mm, HIGHEST_MM, side="right")) - 1
    centre = np.reshape(ndimage.center_of_mass(hu[top] > -500), (2, 1, 1))
    offsets = np.indices(hu.shape[1:]) - centre
    spread = offsets[:, hu[top] > -500].std(axis=1).reshape(2, 1, 1)  # a head is longer than it is wide
    radii = np.linalg.norm(offsets / spread * spread.mean(), axis=0) + 1e-6
    for number in range(top + 1, len(hu)):
        rise = (number - top) * spacing[0] / spacing[1] * CROWN_FLATNESS
        hu[number] = ndimage.map_coordinates(
            hu[top], centre + offsets * np.hypot(radii, rise) / radii, order=1, cval=-1000
        )
    return Scan(hu, scan.grid)


def main(data, work):
    atlas, total = Channels(np.load(work / "average.npz")["channels"], GRID), 0
    for case in training_cases(data, work)[:PATIENTS]:
        wide = axial_grid(BLOCK_MM + case.shift_mm + [[-30], [30]], (6, 6, 6))
        warp = aligned(case, atlas, PASSES)[0].on(wide)
        hu, grid = samples(case, warp)
        total += spread_onto(DEMO, warp, grid, [np.ones_like(hu), compressed(hu)])
    total = ndimage.gaussian_filter(total + total[:, :, ::-1], (0, 0.6, 0.6, 0))
    hu = mean_hu(total[..., 0], total[..., 1])
    scan = Scan(np.where(hu < -700, -1000, np.round(hu / 4) * 4).astype(np.int16), DEMO)
    write_scan(with_made_up_crown(scan), DEMO_PATIENT)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
