"""One model's organs in one scan."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import entry
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import bounding_box, grown
from neckline.geometry.morphology import pieces
from neckline.models.bundle import Bundle, Output
from neckline.segment.fit import as_predicted, fitted
from neckline.segment.junctions import meet_on_planes
from neckline.segment.locate import Location
from neckline.segment.predict import predict

_LEAST_SHARE = 0.02  # of the usual volume; less is noise
_PIECE_SHARE = 0.08  # of the largest piece
_MISPLACED = 1.5  # times the usual range


class Status(StrEnum):
    CONTOURED = "contoured"
    SUPPLIED = "supplied"
    OUTSIDE_SCAN = "outside the scan"
    NOT_FOUND = "not found"
    WITHHELD = "withheld"


@dataclass(frozen=True, eq=False)
class Organ:
    name: str
    status: Status
    structure: Structure | None = None  # only if contoured
    agreement: float = 1.0  # Dice between the network's view of the scan and of its mirror image
    at_model_limit: bool = False  # it reaches the end of the region in which the model may draw
    misfit: float = 0.0  # between the atlas and the image around it; nearly all training scans stay below 1
    surrogate: bool = False
    source: str | None = None  # the name of the model that drew it


def find_organs(scan: Scan, patient: Scan, bundle: Bundle, location: Location, names: list[str]) -> list[Organ]:
    """`patient` is the scan without its surroundings. The structures lie on the grid of `scan`."""
    description, extent = bundle.description, patient.grid.bounds_mm()
    region = np.clip(location.bounds_mm, *extent)
    prediction = predict(patient, region, bundle, stage=-1)
    probabilities = dict(zip(description.names, prediction.probabilities, strict=True))
    if description.largest_component:
        for name, probability in probabilities.items():
            probability[~_plausible(name, probability > 0.5)] = 0
    heights = meet_on_planes(probabilities, prediction.grid)
    organs = []
    for output, agreement in zip(description.outputs, prediction.agreement, strict=True):
        if (name := output.name) not in names:
            continue
        if description.fit_to_image:
            structure = fitted(name, probabilities[name], prediction.grid, scan, description.blur_mm, heights[name])
        else:
            structure = as_predicted(name, probabilities[name], prediction.grid, scan, heights[name])
        if (status := _status(structure, output, location, scan.grid.bounds_mm())) is not Status.CONTOURED:
            organs.append(Organ(name, status))
            continue
        at_limit = extent[0, 2] + 5 < structure.bounds_mm()[0, 2] < region[0, 2] + 5
        structure = replace(structure, origin=Origin(output.origin))
        organs.append(Organ(name, status, structure, float(agreement), bool(at_limit)))
    return organs


def find_details(scan: Scan, patient: Scan, bundle: Bundle, location: Location) -> list[Organ]:
    """What the further network of the bundle's atlas draws, if it has one."""
    if not (bundle.detail and bundle.atlas and bundle.atlas.rules.detail):
        return []
    near = location.nearby(np.array(bundle.atlas.rules.detail.at_mm), bundle.detail.description)
    region = np.clip(near.bounds_mm, *patient.grid.bounds_mm())
    if np.ptp(region, axis=0).min() == 0:
        return [Organ(name, Status.OUTSIDE_SCAN) for name in bundle.detail.names]
    return find_organs(scan, patient, bundle.detail, near, bundle.detail.names)


def _plausible(name: str, mask: np.ndarray) -> np.ndarray:
    """The largest piece with its fringe. Surgery and the scan's edge part bones and long organs: those keep more."""
    if not mask.any():
        return mask
    box = grown(bounding_box(mask), (3, 3, 3), mask.shape)
    labels, sizes = pieces(mask[box], diagonal=True)
    may_be_parted = entry(name).runs_on or entry(name).tissue == "bone"
    kept = (sizes >= sizes.max() * (_PIECE_SHARE if may_be_parted else 1))[labels]
    mask[box] = ndimage.maximum_filter(kept, size=7) & (kept | (labels == 0))
    return mask


def _status(structure: Structure, output: Output, location: Location, extent_mm: np.ndarray) -> Status:
    if structure.volume_cc <= _LEAST_SHARE * output.volume_cc:
        expected_mm = location.shift_mm + output.landmark_mm
        inside = (expected_mm > extent_mm[0] + output.spread_mm) & (expected_mm < extent_mm[1] - output.spread_mm)
        return Status.NOT_FOUND if inside.all() else Status.OUTSIDE_SCAN
    misplaced = location.is_on_wrong_side(structure) or location.misplacement(output, structure) > _MISPLACED
    return Status.WITHHELD if misplaced else Status.CONTOURED
