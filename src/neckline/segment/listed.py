"""One imported model's structures in one scan, as its listing makes them from the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import entry, side
from neckline.geometry import Box, Origin, Scan, Structure
from neckline.geometry.boxes import EMPTY_BOX, box_start, enclosing, overlap, shifted
from neckline.geometry.morphology import holes_in_plane, pieces
from neckline.geometry.upright import Upright
from neckline.models.listed import ListedModel
from neckline.models.listing import Crop, Listing, Part
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.segment.cleaning import clean
from neckline.segment.dividing import divided_at, floor_mm, left_and_right
from neckline.segment.label_map import label_map
from neckline.segment.reference import Reference

_HEAD_AND_NECK = ("Skull", "Brain", "Brainstem", "Bone_Mandible", "Parotid_L", "Parotid_R", "SpinalCord", "Esophagus")
_AIR_MM = 20  # around the patient, so that the skin is not at the edge
_SPECK_SHARE = 0.05  # of the least usual volume


@dataclass(frozen=True, eq=False)
class Drawing:
    box: Box  # where the model ran
    structures: dict[str, Structure]  # none is empty
    divisions: dict[str, str]  # how each divided one was divided


def landmarks(listing: Listing) -> list[str]:
    """The built-in model's structures that are needed to run it."""
    guides = [part.down_to or part.below or "" for part in listing.structures.values()]
    return [*(listing.crop.around or _HEAD_AND_NECK), *filter(None, guides)]


def region(crop: Crop, reference: Reference) -> Box:
    """Empty if the structures that it lies around are all beyond the scan."""
    names, grid = crop.around or _HEAD_AND_NECK, reference.body.grid
    if reference.is_beyond_scan(names):
        return EMPTY_BOX
    if not (found := reference.among(names)):
        crop, found = Crop(), list(reference.structures.values())
    corners, outwards = np.concatenate([each.bounds_mm() for each in found]), np.array([[-1], [1]])
    block = np.stack([corners.min(axis=0), corners.max(axis=0)]) + outwards * crop.margin_mm
    return overlap(grid.box_around(block), grid.box_around(reference.body.bounds_mm() + outwards * _AIR_MM))


def draw(
    scan: Scan, model: ListedModel, reference: Reference, supplied: Mapping[str, Structure], progress: Progress
) -> Drawing:
    listing, box = model.listing, region(model.listing.crop, reference)
    if box == EMPTY_BOX:
        return Drawing(box, {}, {})
    try:
        labels = np.array(label_map(scan, model.imported, box, progress=progress))
    except RefusedError as error:
        raise RefusedError(f"'{model.name}' cannot run. {error} `--model built-in` does without it.") from error
    clean(Upright.of(scan.grid).view(labels), listing.clean_up, listing.ids)
    boxes = dict(enumerate(ndimage.find_objects(labels), start=1))
    structures: dict[str, Structure] = {}
    divisions = {}
    # The divided ones come last, since the model's own may place their planes.
    for name, part in sorted(listing.structures.items(), key=lambda item: item[1].is_divided):
        ids = [listing.ids[label] for label in part.labels]
        if not (held := [boxes[id] for id in ids if boxes.get(id)]):
            continue
        mask, at = np.isin(labels[enclosing(held)], ids), shifted(enclosing(held), box_start(box))
        structure = Structure.from_mask(name, scan.grid, mask, at, origin=Origin.PREDICTED)
        if part.is_divided:
            guides = {**reference.structures, **structures, **supplied}
            structure, divisions[name] = _divided(structure, part, guides, reference)
        if not structure.is_empty:
            structure = _tidied(structure, part, listing.clean_up.least_piece_share)
        if structure.volume_cc > _SPECK_SHARE * (entry(name).volume_cc or (0,))[0]:
            structures[name] = structure
    return Drawing(box, {name: structures[name] for name in listing.structures if name in structures}, divisions)


def _divided(
    whole: Structure, part: Part, guides: Mapping[str, Structure], reference: Reference
) -> tuple[Structure, str]:
    """A part is an estimate if its edge is. Without that edge there is no part."""
    nothing, how = Structure.empty(whole.name, whole.grid), []
    if part.own_side:
        if not (midline := reference.predicted_midline or reference.midline):
            return nothing, ""
        origin = Origin.PREDICTED if reference.predicted_midline else Origin.ESTIMATED
        whole = left_and_right(whole, midline, origin)[side(whole.name) < 0]
        how.append(f"at the {'' if reference.predicted_midline else 'estimated '}midline")
    if (name := part.down_to or part.below) and not whole.is_empty:
        if not (guide := guides.get(name)):
            return nothing, ""
        is_estimate = guide.origin is Origin.ESTIMATED
        origin = Origin.ESTIMATED if is_estimate else whole.origin
        whole = divided_at(whole, [whole.name] * 2, [floor_mm(guide)], origin)[bool(part.below)]
        how.append(f"where {'the estimated ' * is_estimate}{name} ends")
    return whole, " and ".join(how)


def _tidied(structure: Structure, part: Part, least_piece_share: float) -> Structure:
    upright = Upright.of(structure.grid)
    mask = upright.view(structure.mask)
    if least_piece_share and not entry(structure.name).is_parted:
        numbers, sizes = pieces(mask, diagonal=True)
        mask = mask & (sizes >= least_piece_share * sizes.max())[numbers]
    if part.fill_holes:
        mask = mask | holes_in_plane(mask)
    return with_mask(structure, upright.stored(mask))


def with_mask(structure: Structure, mask: np.ndarray) -> Structure:
    """Another mask of its box."""
    return replace(Structure.from_mask(structure.name, structure.grid, mask, structure.box), origin=structure.origin)
