"""Outlines for finished masks: exact along margins, smooth elsewhere, and nested between voxel centres too."""

from collections.abc import Mapping

import numpy as np

from neckline.geometry import Origin, Structure
from neckline.geometry.boxes import bounding_box, box_start, grown, shifted
from neckline.geometry.fields import softened
from neckline.geometry.outlines import structure_from_field
from neckline.targets.canvas import TIE_MM, Canvas
from neckline.targets.margins import Expansion
from neckline.targets.protocol import Dose
from neckline.targets.results import CTV_NAMES, doses_within


def outlined_targets(
    masks: Mapping[Dose, np.ndarray], margins: list[Expansion], canvas: Canvas, origins: Mapping[Dose, Origin]
) -> dict[Dose, Structure]:
    fields: dict[Dose, np.ndarray] = {}
    targets, pixel_mm = {}, float(canvas.spacing_mm[1:].max())
    for dose, mask in masks.items():
        field = np.full(canvas.shape, -2 * pixel_mm, np.float32)
        box = grown(bounding_box(mask), (0, 3, 3), mask.shape)
        inside, part = mask[box], field[box]
        part[:] = softened(inside, canvas.spacing_mm) * pixel_mm
        if own := [margin for margin in margins if margin.rule.to in doses_within(dose)]:
            exact = np.max([margin.rule.mm + TIE_MM - margin.distance_mm[box] for margin in own], axis=0)
            np.copyto(part, exact, where=(np.abs(exact) < 1.5 * pixel_mm) & ((exact > 0) == inside))
            tumour = -np.min([margin.tumour_mm[box] for margin in own], axis=0)
            np.maximum(part, tumour, out=part, where=np.abs(tumour) < 1.5 * pixel_mm)
        for inner in (fields[each] for each in doses_within(dose) if each in fields):
            np.maximum(part, inner[box], out=part)
        fields[dose], stored = field, canvas.stored(field)
        near = grown(bounding_box(stored > 0), (1, 1, 1), stored.shape)
        where = shifted(near, box_start(canvas.box))
        targets[dose] = structure_from_field(CTV_NAMES[dose], canvas.grid, stored[near], where, origin=origins[dose])
    return targets
