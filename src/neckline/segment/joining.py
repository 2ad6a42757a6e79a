"""Making structures from different models fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from neckline.anatomy.catalogue import entry
from neckline.geometry import Structure
from neckline.geometry.boxes import grown
from neckline.geometry.fields import softened
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.upright import Upright
from neckline.segment.dividing import divided_at, floor_mm
from neckline.segment.listed import with_mask
from neckline.segment.organs import Organ, Status
from neckline.segment.reference import Reference


def finished(organ: Organ, clear_of: Sequence[str], organs: Mapping[str, Organ]) -> Organ:
    """An imported structure without its neighbours, whoever drew them, and with smooth outlines."""
    assert organ.structure is not None
    mask = organ.structure.mask
    for name in clear_of:
        if other := organs[name].structure:
            mask = mask & ~other.mask_in(organ.structure.box)
    if not mask.any():
        return Organ(organ.name, Status.NOT_FOUND)
    return replace(organ, structure=_outlined(with_mask(organ.structure, mask)))


def closing_gaps(organs: Mapping[str, Organ], reference: Reference) -> dict[str, Organ]:
    """Where an imported brainstem ends above the built-in one, the built-in cord takes the slices between."""
    closed = {}
    for name, organ in organs.items():
        above = organs.get(entry(name).joins or "")
        if not (above and above.structure and above.source and organ.structure):
            continue
        own = reference.structures.get(above.name)
        if own and own is not above.structure and organ.structure is reference.structures.get(name):
            _, between = divided_at(own, [name] * 2, [floor_mm(above.structure)], own.origin)
            if not between.is_empty:
                joined = replace(Structure.union(name, [organ.structure, between]), origin=organ.structure.origin)
                closed[name] = replace(organ, structure=_outlined(joined))
    return closed


def _outlined(structure: Structure) -> Structure:
    """The same voxels, without the steps of their edges."""
    grid, upright = structure.grid, Upright.of(structure.grid)
    box = grown(structure.box, (1, 3, 3), grid.shape)
    field = upright.stored(softened(upright.view(structure.mask_in(box)), upright.spacing_mm(grid)))
    return structure_from_field(structure.name, grid, field, box, origin=structure.origin)
