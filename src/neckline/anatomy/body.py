"""The patient without couch, mask or head rest, on a coarse grid."""

import numpy as np

from neckline.anatomy.catalogue import BODY
from neckline.anatomy.equipment import bare_lumps, boards
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import bounding_box, grown
from neckline.geometry.morphology import dilated_in_plane, eroded_in_plane, holes_in_plane, opened_in_plane, pieces
from neckline.geometry.regrid import upright
from neckline.geometry.resample import resampled
from neckline.geometry.scan import AIR_HU

PIXEL_MM = 2.0
METAL_HU = 3000  # the usual scale ends about here; blurred, higher values would swamp their neighbours
_SOLID_HU = -250  # below fat; a mask's thin shell averages out lower still
_FLESH_HU = -130
_REGROWTH_MM = 20  # ears and nostrils are as thin as a shell, and reach this far from solid tissue
_LIMB_CC = 150


def rough_body(scan: Scan) -> Structure:
    """Good to about 2 mm. Lungs, airways and sinuses are inside."""
    grid = _coarse_grid(scan.grid)
    hu = resampled(scan.hu, scan.grid, grid, AIR_HU, blur_mm=(0, PIXEL_MM, PIXEL_MM))
    box = grown(bounding_box(hu > _SOLID_HU), (0, 4, 4), grid.shape)
    hu = hu[box]
    solid, voxel_cc = hu > _SOLID_HU, float(np.prod(grid.spacing_mm)) / 1000
    if solid.any():
        solid &= ~(boards(solid, PIXEL_MM) | bare_lumps(hu, voxel_cc))
        solid = _patient(solid, hu, voxel_cc)
    return Structure.from_mask(BODY, grid, solid, box)


def _coarse_grid(grid: Grid) -> Grid:
    """Upright and centred on the scan. It keeps any tilt of the scan's own axes, which makes resampling quick."""
    own = upright(grid)
    factors = PIXEL_MM / own.spacing_mm
    factors[0] = np.ceil(factors[0] - 0.1)  # whole slices
    last = np.array(own.shape) - 1
    shape = np.ceil(np.round(last / factors, 3)).astype(int) + 1
    scaling = np.diag([*factors, 1.0])
    scaling[:3, 3] = (last - (shape - 1) * factors) / 2
    return Grid.from_affine(own.affine @ scaling, shape.tolist())


def _patient(solid: np.ndarray, hu: np.ndarray, voxel_cc: float) -> np.ndarray:
    # Opening cuts shells, straps and wires. What survives is the patient, and some lumps of equipment.
    labels, sizes = pieces(opened_in_plane(solid, 2))
    tissue = np.bincount(labels[(hu > -150) & (hu < 90)], minlength=len(sizes))
    fat = np.bincount(labels[(hu > -150) & (hu < -40)], minlength=len(sizes))
    tissue[0] = 0
    # An arm that enters the scan apart from the trunk is large, mostly soft and partly fat; plastic is not.
    keep = (sizes * voxel_cc > _LIMB_CC) & (tissue > 0.6 * sizes) & (fat > 0.15 * sizes)
    keep[tissue.argmax()] = tissue.any()
    body = keep[labels]
    fleshy = opened_in_plane(solid, 1)
    for _ in range(round(_REGROWTH_MM / PIXEL_MM)):
        body |= dilated_in_plane(body) & fleshy
    body |= dilated_in_plane(body) & solid & (hu > _FLESH_HU)
    return _with_cavities(body)


def _with_cavities(body: np.ndarray) -> np.ndarray:
    """The nose and mouth open forwards, so only coronal planes enclose them. Narrow openings count as shut."""
    for axes, steps in (((0, 1, 2), 1), ((1, 0, 2), 1), ((0, 1, 2), 2)):
        planes = body.transpose(axes)
        sealed = dilated_in_plane(planes, steps)
        planes |= eroded_in_plane(sealed | holes_in_plane(sealed), steps)
    return body


def patient_only(scan: Scan, body: Structure) -> Scan:
    """The scan cut to the patient, with air in place of everything around: what the networks learn from and see."""
    box = scan.grid.box_around(body.bounds_mm() + np.array([[-3], [3]]) * PIXEL_MM)
    patient, around = scan.cropped(box), grown(body.box, (0, 3, 3), body.grid.shape)
    inside = resampled(dilated_in_plane(body.mask_in(around)), body.grid.cropped(around), patient.grid, 0) > 0.5
    return Scan(np.where(inside, patient.hu.clip(max=METAL_HU), np.int16(AIR_HU)), patient.grid)
