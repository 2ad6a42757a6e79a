"""A made-up T3 N1 nasopharyngeal tumour for the demo patient, whose coordinates are fixed."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry import Grid, Structure, StructureSet
from neckline.geometry.boxes import box_shape, box_start
from neckline.geometry.outlines import structure_from_field

Lobe = tuple[tuple[float, float, float], tuple[float, float, float]]  # centre and radii in mm, along x, y and z

LABEL = "MADE-UP TUMOUR"
# From the left wall of the nasopharynx up and back into the clivus.
_PRIMARY: list[Lobe] = [((7, -13, 29), (15, 10, 12)), ((5, -5, 39), (9, 10, 9))]
_NODE: list[Lobe] = [((38, 0, -22), (8, 9, 13))]
_AUDITED_MARGIN_MM = 10
_BLEND_MM = 1.5


def demo_tumour(grid: Grid) -> StructureSet:
    """The two GTVs, and a plain CTV around them with which to try an audit."""
    return StructureSet(
        grid,
        (
            _lobed("GTVp", "GTV", grid, _PRIMARY),
            _lobed("GTVn", "GTV", grid, _NODE),
            _lobed("CTV_MadeUp", "CTV", grid, _PRIMARY + _NODE, _AUDITED_MARGIN_MM),
        ),
    )


def _lobed(name: str, kind: str, grid: Grid, lobes: Sequence[Lobe], margin_mm: float = 0) -> Structure:
    centres, radii = np.array(lobes).transpose(1, 0, 2)
    radii = radii + margin_mm
    box = grid.box_around(np.stack([(centres - radii).min(axis=0) - 5, (centres + radii).max(axis=0) + 5]))
    points_mm = grid.to_patient(np.moveaxis(np.indices(box_shape(box)), 0, -1) + box_start(box))
    depths_mm = (1 - np.linalg.norm((points_mm[..., None, :] - centres) / radii, axis=-1)) * radii.min(axis=1)
    # A soft maximum leaves no crease where two lobes meet.
    field = _BLEND_MM * np.logaddexp.reduce(depths_mm / _BLEND_MM, axis=-1)
    return structure_from_field(name, grid, field, box, kind=kind)
