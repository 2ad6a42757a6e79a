"""How much the built-in model's contours change when a scan is made hard.

    python benchmarks/robustness.py CT... [--only HARDSHIP...]

Each result is held against that of the unchanged scan, moved and cut alike. This shows consistency, not accuracy.
A contour has "gone wrong" if it is missing or its Dice is under 0.7; one under 2 cc, if its centre is over 4 mm away.
It did so "silently" if no check or problem names it. Findings on the whole scan are in the last column.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.io.ct import read_ct
from neckline.models.bundle import read_bundle
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import segment

BUNDLE = read_bundle()
ORGANS = BUNDLE.description.names
PAIRED = ["Glnd_Submand", "Eye", "Lens", "OpticNrv", "Cochlea", *(f"LN_Neck_{n}" for n in ("IB", "II", "III", "IVA"))]
ESTIMATES = ["Brain", "OpticChiasm", "Cavity_Oral", *(f"{name}_{side}" for name in PAIRED for side in "LR")]
NAMES = [*ORGANS, *ESTIMATES]


@dataclass
class Case:
    scan: Scan  # axial
    bits: np.ndarray  # one bit per name, for the contours expected in it

    def __getitem__(self, name):
        return Structure.from_mask(name, self.scan.grid, self.bits & (1 << NAMES.index(name)) > 0)

    def with_hu(self, hu):
        return Case(Scan(hu.clip(AIR_HU, 30000).astype(np.int16), self.scan.grid), self.bits)

    def axes_mm(self):
        """x, y and z, shaped to broadcast."""
        grid = self.scan.grid
        steps = zip(np.ogrid[grid.whole], grid.spacing_mm, grid.slice_origins_mm[0, ::-1], strict=True)
        return [(index * step + start).astype(np.float32) for index, step, start in steps][::-1]


def unchanged(scan):
    """Cut to the head and neck, with pixels of at least 1 mm."""
    centre = segment(scan, [BUNDLE], ["Bone_Mandible"]).known["Bone_Mandible"].centre_mm
    bounds = np.clip(centre + np.array([[-190, -110, -190], [190, 190, 170]]), *scan.grid.bounds_mm())
    grid = axial_grid(bounds, tuple(np.maximum(scan.grid.spacing_mm, (2, 1, 1))))
    scan = Scan(resampled(scan.hu, scan.grid, grid, AIR_HU).astype(np.int16), grid).cropped(
        (slice(1, grid.shape[0] - 1), *grid.whole[1:])
    )
    bits = np.zeros(scan.grid.shape, np.uint32)
    for name, structure in segment(scan, [BUNDLE], NAMES).known.items():
        if name in NAMES:
            bits[structure.box][structure.mask] |= 1 << NAMES.index(name)
    return Case(scan, bits)


def turned(case, axis, degrees):
    """The head turns whole, the shoulders stay, and the neck bends between them."""
    grid, pivot = case.scan.grid, case["Parotid_L"].centre_mm / 2 + case["Parotid_R"].centre_mm / 2 + (0, 10, -40)
    hu, bits = np.empty_like(case.scan.hu), np.empty_like(case.bits)
    plane = grid.to_patient(np.moveaxis(np.indices((1, *grid.shape[1:])), 0, -1))[0] - grid.slice_origins_mm[0]
    for number, origin in enumerate(grid.slice_origins_mm):
        share = np.clip((origin[2] - pivot[2] + 110) / 90, 0, 1)
        turn = Rotation.from_euler(axis, degrees * share, degrees=True).as_matrix()
        points = (plane + origin - pivot) @ turn + pivot - grid.slice_origins_mm[0]
        indices = np.moveaxis(points[..., ::-1] / grid.spacing_mm, -1, 0)
        ndimage.map_coordinates(case.scan.hu, indices, hu[number], order=1, cval=AIR_HU)
        ndimage.map_coordinates(case.bits, indices, bits[number], order=0)
    return Case(Scan(hu, grid), bits)


def metal(case):
    """Six crowns, with the streaks that beam hardening and photon starvation leave after filtered back-projection."""
    jaw, (x, y, z) = case["Bone_Mandible"].points_mm(), case.axes_mm()
    chin = jaw[jaw[:, 1] < jaw[:, 1].min() + 15]
    x, y = x[0] - chin[:, 0].mean(), y[0] - chin[:, 1].min()
    crowns = [(side * across, back) for side in (-1, 1) for across, back in ((17, 16), (23, 28), (26, 40))]
    rays, random, streaks = np.arange(-400, 400.0), np.random.default_rng(0), np.zeros(case.bits.shape[1:])
    for angle in np.linspace(0, np.pi, 240, endpoint=False):
        cos, sin = np.cos(angle), np.sin(angle)
        path_mm = sum(2 * np.sqrt(np.maximum(4.5**2 - (rays - a * cos - b * sin) ** 2, 0)) for a, b in crowns)
        error = -150 * np.maximum(path_mm - 9, 0) ** 2 + 500 * path_mm * random.normal(size=rays.size)
        filtered = np.fft.irfft(np.fft.rfft(ndimage.gaussian_filter1d(error, 0.7)) * np.fft.rfftfreq(rays.size))
        streaks += np.interp(x * cos + y * sin, rays, filtered) * np.pi / 240
    streaks += sum(20000 * (np.hypot(x - a, y - b) < 4.5) for a, b in crowns)
    return case.with_hu(case.scan.hu + streaks.astype(np.float32) * (np.abs(z - chin[:, 2].max() - 5) < 8))


def contrast(case):
    """Both jugular chains hold a vessel of 350 HU; low on the left, it is full of undiluted agent."""
    hu, (x, y, _) = case.scan.hu.astype(np.float32), case.axes_mm()
    for name in (f"LN_Neck_{level}_{side}" for level in ("II", "III", "IVA") for side in "LR"):
        points = case[name].points_mm()
        for height in np.unique(points[:, 2]):
            centre = points[points[:, 2] == height].mean(axis=0)
            plane = hu[round(case.scan.grid.to_index(centre)[0])]
            inside = np.clip(6 - np.hypot(x[0] - centre[0], y[0] - centre[1]), 0, 1)
            plane += inside * ((1500 if name == "LN_Neck_IVA_L" else 350) - plane)
    return case.with_hu(hu)


def noisy(case):
    noise = ndimage.gaussian_filter(
        np.random.default_rng(0).standard_normal(case.bits.shape, np.float32), (0, 0.6, 0.6)
    )
    return case.with_hu(case.scan.hu + noise * (60 / noise.std()))


def thick(case, slice_mm):
    own = case.scan.grid
    slices = int(np.ptp(own.positions_mm) / slice_mm)
    grid = Grid.axial((slices, *own.shape[1:]), (slice_mm, *own.spacing_mm[1:]), own.slice_origins_mm[1])
    hu = resampled(case.scan.hu, own, grid, AIR_HU, (0.8 * slice_mm, 0, 0)).astype(np.int16)
    return Case(Scan(hu, grid), case.bits[own.to_index(grid.slice_origins_mm)[:, 0].round().astype(int)])


def narrow(case, through):
    """A reconstruction circle that cuts the shoulders, and if asked passes through a structure."""
    own, centre = case.scan.grid, case["Parotid_L"].centre_mm / 2 + case["Parotid_R"].centre_mm / 2
    half = round(125 / own.spacing_mm[2])
    if through:
        centre[0] = case[through].centre_mm[0] - 120
    _, row, column = own.to_index(centre).round().astype(int)
    window = np.s_[:, row : row + 2 * half, column : column + 2 * half]
    hu, bits = (
        np.pad(values, ((0, 0), (half, half), (half, half)))[window] for values in (case.scan.hu - AIR_HU, case.bits)
    )
    seen = np.hypot(*(np.indices(hu.shape[1:]) - half + 0.5)) < half
    grid = Grid.axial(hu.shape, own.spacing_mm, own.to_patient([0, row - half, column - half]))
    return Case(Scan((hu * seen + AIR_HU).astype(np.int16), grid), bits * seen)


def cut(case, through, keep):
    middle = round(case.scan.grid.to_index(case[through].centre_mm)[0])
    box = (slice(0, middle) if keep == "below" else slice(middle, len(case.bits)), *case.scan.grid.whole[1:])
    return Case(case.scan.cropped(box), case.bits[box])


HARDSHIPS = {
    "metal": metal,
    "contrast": contrast,
    "noise": noisy,
    **{
        f"{name}-{abs(degrees)}": partial(turned, axis=axis, degrees=degrees)
        for name, axis, sign in (("chin-down", "x", 1), ("chin-up", "x", -1), ("lean", "y", 1), ("turn", "z", 1))
        for degrees in (12 * sign, 25 * sign)
    },
    "slices-5": partial(thick, slice_mm=5),
    "slices-7": partial(thick, slice_mm=7),
    "no-shoulders": partial(narrow, through=None),
    "cut-parotid": partial(narrow, through="Parotid_L"),
    "cut-above": partial(cut, through="Parotid_L", keep="below"),
    "cut-below": partial(cut, through="Bone_Mandible", keep="above"),
}


def judged(case, anatomy):
    """The Dice of each expected contour, and those that went wrong."""
    dices, wrong, known = {}, [], anatomy.known
    for name in NAMES:
        if (expected := case[name]).is_empty:
            continue
        found = known.get(name)
        shared = np.count_nonzero(expected.mask & found.mask_in(expected.box)) if found else 0
        dices[name] = 2 * shared / (expected.mask.sum() + (found.mask.sum() if found else 0))
        if found and expected.volume_cc < 2:
            wrong += [name] * bool(np.linalg.norm(found.centre_mm - expected.centre_mm) > 4)
        elif dices[name] < 0.7:
            wrong.append(name)
    return dices, wrong


def row(case, anatomy):
    dices, wrong = judged(case, anatomy)
    flagged = {finding.structure for finding in anatomy.findings if finding.severity != "note"}
    organs, estimates = ([dices[name] for name in names if name in dices] for names in (ORGANS, ESTIMATES))
    lists = (", ".join(f"{n} {dices[n]:.2f}" for n in wrong if (n in flagged) == told) for told in (True, False))
    general = ", ".join(
        finding.code for finding in anatomy.findings if finding.structure not in NAMES and finding.severity != "note"
    )
    return f"{np.mean(organs):.3f} | {min(organs):.2f} | {np.mean(estimates):.3f} | {' | '.join(lists)} | {general}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scans", type=Path, nargs="+", metavar="CT")
    parser.add_argument("--only", nargs="+", choices=HARDSHIPS, default=list(HARDSHIPS))
    arguments = parser.parse_args()
    for path in arguments.scans:
        print(f"\n{path.name}\n\n| Hardship | Organs | Lowest | Estimates | Gone wrong | Silently | Other findings |")
        print(f"{'|---' * 7}|")
        plain = unchanged(read_ct(path).scan)
        for name in arguments.only:
            case = HARDSHIPS[name](plain)
            try:
                print(f"| {name} | {row(case, segment(case.scan, [BUNDLE], NAMES))} |", flush=True)
            except RefusedError:
                print(f"| {name} | refused |")


if __name__ == "__main__":
    main()
