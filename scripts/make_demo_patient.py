"""Make the demo patient: the average of many aligned training scans, so that no one person's scan ships.

    pip install SimpleITK
    python scripts/make_demo_patient.py DATA/openkbp/train

The scans that reach from the brain into the chest are aligned by their organs, then registered again and again to their
own average. Each also enters mirrored. Every slice kept is the mean of at least 30 patients.
"""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

from neckline.anatomy.body import patient_only, rough_body
from neckline.geometry import Grid, Scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.io.cases import find_cases
from neckline.io.ct import read_ct, write_scan
from neckline.io.structures import read_structures
from neckline.segment.landmarks import landmark_mm
from neckline.workflows.demo import DEMO_PATIENT

LEAST_PATIENTS = 30
MOST_PATIENTS = 48
ANCHORS = ("Parotid_L", "Parotid_R", "SpinalCord")
BLOCK_MM = np.array([[-255, -140, -200], [255, 170, 135]])
COARSE, FINE = axial_grid(BLOCK_MM, (3.5, 3.5, 3.5)), axial_grid(BLOCK_MM, (2.5, 1.5, 1.5))
ROUNDS = 3
LOWEST_MM = -140  # below this, patients differ too much for the average to look like one


def centred_scans(folder):
    """Long scans, moved so that the mean of their anchors lies at the origin."""
    for case in find_cases(folder):
        ct = read_ct(case.ct)
        structures = read_structures(case.structures, ct)[0]
        if all(name in structures for name in ANCHORS):
            centre = np.mean([landmark_mm(structures[name]) for name in ANCHORS], axis=0)
            scan = patient_only(ct.scan, rough_body(ct.scan))
            low, high = scan.grid.bounds_mm() - centre
            if low[2] < -170 and high[2] > 85 and high[0] - low[0] > 380:
                grid = scan.grid
                yield Scan(
                    scan.hu,
                    Grid(grid.slice_origins_mm - centre, grid.row_step_mm, grid.column_step_mm, *grid.shape[1:]),
                )


def as_image(values, grid):
    image = sitk.GetImageFromArray(values.astype(np.float32))
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.slice_origins_mm[0].tolist())
    return image


def displacement(fixed, moving):
    """Demons from coarse to fine. Where either image ends, both are given the same values, so nothing pulls."""
    fixed, moving = np.where(np.isnan(fixed), moving, fixed), np.where(np.isnan(moving), fixed, moving)
    fixed, moving = (
        as_image(np.interp(np.nan_to_num(hu, nan=AIR_HU), [-900, -150, 100, 700], [0, 400, 700, 1000]), COARSE)
        for hu in (fixed, moving)
    )
    field = None
    for shrink, iterations in ((4, 60), (2, 40), (1, 12)):
        small_fixed, small_moving = (sitk.BinShrink(image, [shrink] * 3) for image in (fixed, moving))
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(iterations)
        demons.SetStandardDeviations(1.3)
        start = [sitk.Resample(field, small_fixed, useNearestNeighborExtrapolator=True)] if field else []
        field = demons.Execute(small_fixed, small_moving, *start)
    return field


def warped(scan, field, grid):
    moving = as_image(resampled(scan.hu, scan.grid, grid, AIR_HU), grid)
    inside = as_image(np.broadcast_to(_covered(scan, grid)[:, None, None], grid.shape), grid)
    transform = sitk.DisplacementFieldTransform(sitk.Image(field)) if field else sitk.Transform()
    hu = sitk.GetArrayFromImage(sitk.Resample(moving, transform, defaultPixelValue=AIR_HU))
    seen = sitk.GetArrayFromImage(sitk.Resample(inside, transform, useNearestNeighborExtrapolator=True)) > 0.99
    return np.where(seen, hu, np.nan)


def _covered(scan, grid):
    low, high = scan.grid.bounds_mm()[:, 2]
    return (grid.positions_mm >= low) & (grid.positions_mm <= high)


def average(scans, fields, grid):
    """The mean with its mirror image, and the number of patients in each voxel."""
    total, count = np.zeros(grid.shape), np.zeros(grid.shape)
    for scan, field in zip(scans, fields, strict=True):
        hu = warped(scan, field, grid)
        total, count = total + np.nan_to_num(hu), count + ~np.isnan(hu)
    with np.errstate(invalid="ignore"):
        return (total + total[..., ::-1]) / (count + count[..., ::-1]), count


def main(folder):
    scans = sorted(centred_scans(folder), key=lambda scan: -scan.grid.bounds_mm()[1, 2])[:MOST_PATIENTS]
    fields = [None] * len(scans)
    for number in range(ROUNDS):
        print(f"Round {number + 1} of {ROUNDS}, {len(scans)} patients", flush=True)
        target = average(scans, fields, COARSE)[0]
        fields = [displacement(target, warped(scan, None, COARSE)) for scan in scans]
    hu, count = average(scans, fields, FINE)
    kept = np.flatnonzero(np.where(hu < -900, len(scans), count).min(axis=(1, 2)) >= LEAST_PATIENTS)
    box = (slice(int(kept[0]), int(kept[-1]) + 1), *FINE.whole[1:])
    hu = np.nan_to_num(hu[box], nan=AIR_HU)
    hu += 0.6 * (hu.clip(-150, None) - ndimage.gaussian_filter(hu.clip(-150, None), (0.8, 1.6, 1.6)))  # averaging blurs
    hu = np.where(hu < -900, -1000, np.round(hu / 4) * 4)
    scan = Scan(hu.astype(np.int16), FINE.cropped(box))
    lowest = int(np.searchsorted(scan.grid.positions_mm, LOWEST_MM))
    write_scan(scan.cropped((slice(lowest, len(hu)), *scan.grid.whole[1:])), DEMO_PATIENT)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
