"""Cases with real anatomy, made-up tumours, and a target drawn by a known rule. It shares no code with the learner."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from neckline.geometry import Scan, Structure
from neckline.geometry.regrid import moved, upright_scan
from neckline.geometry.resample import axial_grid, resampled
from neckline.io.ct import read_ct
from neckline.io.volumes import write_scan, write_volume
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import segment

# In mm: (caudal, cranial), (front, back), (towards the other side, outwards).
PRIMARY_MARGINS = np.array([(14, 8), (12, 5), (6, 10)])
NODE_MARGINS = np.array([(10, 10), (4, 7), (4, 7)])
AIR_HU, BONE_HU = -400, 200
_LANDMARKS = ["Cavity_Oral", "LN_Neck_II_L", "LN_Neck_II_R"]


def plant(ct: Path, folder: Path, number: int, pixel_mm: float | None = None) -> bool:
    """Write one case; two in three have a node. False if the scan is too short to hold it."""
    scan, random = upright_scan(read_ct(ct).scan), np.random.default_rng(number)
    known = segment(scan, [read_bundle()], _LANDMARKS).known
    if not set(_LANDMARKS) <= known.keys():
        return False
    mouth_mm, (low_mm, high_mm) = known["Cavity_Oral"].centre_mm, scan.grid.bounds_mm()[:, 2]
    if not low_mm + 80 < mouth_mm[2] < high_mm - 40:
        return False
    if pixel_mm:
        grid = axial_grid(scan.grid.bounds_mm(), (scan.grid.spacing_mm[0], pixel_mm, pixel_mm))
        scan = Scan(resampled(scan.hu, scan.grid, grid, -1024, interpolation="lanczos").astype(np.int16), grid)
    sign = random.choice([1, -1])
    primary = _lump(scan, mouth_mm + random.normal([sign * 13, 27, -10], 4), random.uniform(8, 17, 3))
    masks, target = {"GTVp": primary}, _expanded(scan, primary, PRIMARY_MARGINS, sign)
    if number % 3:
        level = moved(known[f"LN_Neck_II_{'L' if sign > 0 else 'R'}"], scan.grid)
        masks["GTVn"] = _lump(scan, level.centre_mm + random.normal(0, [2, 3, 7]), random.uniform(7, 13, 3))
        target |= _expanded(scan, masks["GTVn"], NODE_MARGINS, sign)
    (folder / "structures").mkdir(parents=True)
    write_scan(scan, folder / "ct.nii.gz")
    for name, mask in (masks | {"CTV_High": target}).items():
        write_volume(mask.view(np.uint8), scan.grid, folder / "structures" / f"{name}.nii.gz")
    return True


def _is_soft(scan: Scan) -> np.ndarray:
    return (scan.hu > AIR_HU) & (scan.hu < BONE_HU)


def _lump(scan: Scan, centre_mm: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
    """The largest piece of soft tissue in an ellipsoid."""
    box, mask = scan.grid.box_around(centre_mm + np.outer([-1, 1], radii_mm)), np.zeros(scan.grid.shape, bool)
    points = Structure.from_mask("", scan.grid, ~mask[box], box).points_mm()
    inside = (np.linalg.norm((points - centre_mm) / radii_mm, axis=1) < 1).reshape(mask[box].shape)
    labels, _ = ndimage.label(inside & _is_soft(scan.cropped(box)))
    mask[box] = labels == np.bincount(labels[labels > 0]).argmax()
    return mask


def _expanded(scan: Scan, tumour: np.ndarray, margins_mm: np.ndarray, sign: int) -> np.ndarray:
    """By a lopsided ellipsoid, through soft tissue only."""
    margins_mm = np.array([*margins_mm[:2], margins_mm[2, ::sign]])
    reach = np.ceil(margins_mm.max(axis=1) / scan.grid.spacing_mm).astype(int)
    steps = (np.arange(-far, far + 1) * mm for far, mm in zip(reach, scan.grid.spacing_mm, strict=True))
    shares = [np.where(mm < 0, mm / back, mm / ahead) ** 2 for mm, (back, ahead) in zip(steps, margins_mm, strict=True)]
    element = shares[0][:, None, None] + shares[1][:, None] + shares[2] <= 1
    (box,) = ndimage.find_objects(tumour.view(np.uint8))
    box = tuple(slice(max(part.start - far, 0), part.stop + far) for part, far in zip(box, reach, strict=True))
    allowed, grown = ndimage.binary_dilation(tumour[box], element) & _is_soft(scan)[box], np.zeros_like(tumour)
    grown[box] = ndimage.binary_propagation(tumour[box], mask=allowed)
    return grown
