"""An atlas as it lies on one patient: its shapes, its planes, and how well it fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neckline.anatomy.catalogue import side
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.boxes import box_shape
from neckline.geometry.grid import Box
from neckline.geometry.registration import Channels
from neckline.geometry.warp import Warp
from neckline.models.atlas import FAR_MM, Atlas, Plane, Shape
from neckline.segment.alignment import aligned, misfit_map, patient_features
from neckline.segment.features import TISSUE_CHANNELS
from neckline.segment.posture import Posture

_LEAST_APART_MM = 6
_MIDDLE_MM = 6  # a plane is read from the middle of a bone: the hyoid's body, not its horns


@dataclass(frozen=True, eq=False)
class PlacedAtlas:
    atlas: Atlas
    warp: Warp
    misfit: np.ndarray  # NaN beyond the scan
    misfit_grid: Grid

    def warp_for(self, name: str) -> Warp:
        """The atlas holds the left side only, so the right is found in its mirror image."""
        return self._mirrored if side(name) < 0 else self.warp

    def box(self, name: str, shape: Shape, grid: Grid) -> Box:
        return self.warp_for(name).box_reaching(shape.grid.bounds_mm(), grid)

    def depth_mm(self, name: str, shape: Shape, grid: Grid) -> np.ndarray:
        return self.warp_for(name).pull(shape.depth_mm, shape.grid, grid)

    def height_mm(self, name: str, plane: str, known: Mapping[str, Structure]) -> float:
        """z of a plane, on the side of the structure `name`."""
        rule = self.atlas.rules.planes[plane]
        ceiling = self.height_mm(name, rule.under, known) - _LEAST_APART_MM if rule.under else np.inf
        return min(self._own_height_mm(name, rule, known), ceiling)

    def misfit_around(self, structure: Structure) -> float:
        """The mean in its box and a little beyond."""
        box = self.misfit_grid.box_around(structure.bounds_mm() + np.array([[-1], [1]]) * FAR_MM)
        seen = self.misfit[box][~np.isnan(self.misfit[box])] if all(box_shape(box)) else np.empty(0)
        return float(seen.mean()) if seen.size else 0.0

    def _own_height_mm(self, name: str, plane: Plane, known: Mapping[str, Structure]) -> float:
        x, _, z = self.warp_for(name).source_mm(plane.at_mm)
        if bone := known.get(plane.top_of or plane.bottom_of or ""):
            points = bone.points_mm()
            off_mm = np.abs(points[:, 0] - x)
            heights, half = points[off_mm <= off_mm.min() + _MIDDLE_MM, 2], bone.grid.spacing_mm.min() / 2
            z = heights.max() + half if plane.top_of else heights.min() - half
        return float(z + plane.above_mm)

    @cached_property
    def _mirrored(self) -> Warp:
        return Warp(self.warp.nodes, self.warp.targets_mm * np.array([1, 1, -1], np.float32)[:, None, None, None])


def placed(
    atlas: Atlas,
    patient: Scan,
    scanned: Grid,
    guides: Mapping[str, Structure],
    shift_mm: np.ndarray,
    posture: Posture | None = None,
) -> PlacedAtlas:
    """`guides` are the organs of the atlas's own bundle, and `shift_mm` and `posture` are how it found the neck."""
    average = Channels(*atlas.channels())
    for channel, group in enumerate(atlas.rules.guides, start=1 + TISSUE_CHANNELS):
        if not guides.keys() & set(group):
            average.values[..., channel] = 0
    own = patient_features(patient, scanned, guides, shift_mm, average.grid, atlas.rules.guides, posture)
    warp = aligned(own, average, shift_mm, posture)
    return PlacedAtlas(atlas, warp, misfit_map(own, average, warp), own.at(1).grid)
