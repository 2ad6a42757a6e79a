"""From one of the atlas's shapes to a structure that follows the image and its neighbours."""

from dataclasses import replace

import numpy as np

from neckline.anatomy.catalogue import entry
from neckline.geometry import Origin, Scan, Structure
from neckline.geometry.boxes import EMPTY_BOX, bounding_box, box_start, grown, overlap, shifted
from neckline.geometry.fields import HAIR, softened
from neckline.geometry.grid import Box
from neckline.geometry.morphology import holes_in_plane, pieces
from neckline.geometry.outlines import structure_from_field
from neckline.geometry.upright import Upright
from neckline.models.atlas import FAR_MM, Rule, Shape
from neckline.segment.organs import Organ, Status
from neckline.segment.placing import PlacedAtlas
from neckline.segment.search import brightest_shift_mm
from neckline.segment.tissues import AIR_EDGE_HU, bone_mask, image_vote

_PIECE_SHARE = 0.1  # of the largest piece
_SPECK_CC = 0.03
_HOLE_MM2 = 400
_NEAR_BONE_MM = 4
_TINY_MM = 8  # thinner structures can fall between the voxels of a coarse scan


class Drafter:
    """A field is the depth inside a structure in millimetres, in a box of the scan, seen upright."""

    def __init__(self, scan: Scan, placed: PlacedAtlas, given: dict[str, Structure], outlined: set[str]) -> None:
        self._scan, self._placed, self._given, self._outlined = scan, placed, given, outlined
        self._upright = Upright.of(scan.grid)
        self._spacing_mm = self._upright.spacing_mm(scan.grid)
        self._skeleton = placed.atlas.shape(placed.atlas.rules.skeleton)
        self.drawn = dict(given)

    def organ(self, name: str) -> Organ:
        rule, grid = self._placed.atlas.structures[name], self._scan.grid
        depth, box = self._depth(name, rule, self._placed.atlas.shape(rule.shape or name))
        if box == EMPTY_BOX:
            return Organ(name, Status.OUTSIDE_SCAN)
        field = self._upright.stored(self._field(name, rule, depth, box))
        if name in self._outlined:
            structure = structure_from_field(name, grid, field, box)
        else:
            structure = Structure.from_mask(name, grid, field > 0, box)
        if structure.is_empty:
            at_end = any(part.start == 0 or part.stop == size for part, size in zip(box, grid.shape, strict=True))
            return Organ(name, Status.OUTSIDE_SCAN if at_end else Status.NOT_FOUND)
        misfit = self._placed.misfit_around(structure) / self._placed.atlas.usual_misfit(name)
        structure = replace(structure, origin=Origin.ESTIMATED)
        return Organ(name, Status.CONTOURED, structure, at_model_limit=True, misfit=misfit, surrogate=rule.surrogate)

    def _depth(self, name: str, rule: Rule, shape: Shape) -> tuple[np.ndarray, Box]:
        """The shape as the warp alone places it, between its planes, in a tight box."""
        grid = self._scan.grid
        box = overlap(self._placed.box(name, shape, grid), self._between_planes(name, rule))
        if box == EMPTY_BOX:
            return np.empty(0), box
        if rule.search_mm:
            shift_mm = brightest_shift_mm(name, shape, rule, self._placed, self._scan)
            shape = replace(shape, grid=replace(shape.grid, slice_origins_mm=shape.grid.slice_origins_mm + shift_mm))
            box = self._placed.box(name, shape, grid)
        depth = self._placed.depth_mm(name, shape, grid.cropped(box))
        if 2 * shape.depth_mm.max() < _TINY_MM and -self._spacing_mm.max() / 2 < depth.max() <= 0:
            depth += HAIR - depth.max()
        if not depth.size or depth.max() <= 0:
            return np.empty(0), EMPTY_BOX
        near = grown(bounding_box(depth > -rule.reach_mm), (2, 2, 2), depth.shape)
        return self._upright.view(depth[near]), shifted(near, box_start(box))

    def _between_planes(self, name: str, rule: Rule) -> Box:
        """Whole slices, so that levels meet without a gap or an overlap."""
        grid, axis = self._scan.grid, self._upright.axes[0]
        low = self._placed.height_mm(name, rule.above, self._given) if rule.above else -np.inf
        high = self._placed.height_mm(name, rule.below, self._given) if rule.below else np.inf
        start, stop = np.searchsorted(self._upright.heights_mm(grid), [low, high]).tolist()
        if axis in self._upright.flipped:
            start, stop = grid.shape[axis] - stop, grid.shape[axis] - start
        return tuple(slice(start, stop) if each == axis else whole for each, whole in enumerate(grid.whole))

    def _field(self, name: str, rule: Rule, depth: np.ndarray, box: Box) -> np.ndarray:
        tissue, hu = entry(name).tissue, self._upright.view(self._scan.hu[box])
        field = (
            depth + rule.reach_mm * image_vote(tissue, hu, depth, self._spacing_mm) if rule.reach_mm else depth.copy()
        )
        self._fill_holes(field, depth)
        for held in (self.drawn[other] for other in rule.holds if other in self.drawn):
            np.maximum(field, self._field_of(held, box), out=field)
        if tissue == "air":
            np.minimum(field, self._edge(AIR_EDGE_HU - hu.astype(np.float32)), out=field)
        if tissue == "space":
            np.minimum(field, self._soft_tissue(hu, box), out=field)
        for other in (self.drawn[other] for other in rule.clear_of if other in self.drawn):
            if (shared := overlap(grown(other.box, (0, 3, 3), self._scan.grid.shape), box)) != EMPTY_BOX:
                part = self._upright.view(self._upright.stored(field)[shifted(shared, -box_start(box))])
                np.minimum(part, -self._field_of(other, shared), out=part)
        if tissue == "space":
            self._drop_slivers(field)
        self._drop_strays(field, entry(name).is_parted)
        return field

    def _soft_tissue(self, hu: np.ndarray, box: Box) -> np.ndarray:
        near = self._upright.view(self._placed.depth_mm("", self._skeleton, self._scan.grid.cropped(box)))
        bone = bone_mask(hu, near > -_NEAR_BONE_MM, self._spacing_mm)
        return self._edge(np.where(bone, np.float32(-100), hu - np.float32(AIR_EDGE_HU)))

    def _edge(self, above_hu: np.ndarray) -> np.ndarray:
        return FAR_MM * softened(np.clip(above_hu / 100, -1, 1), self._spacing_mm)

    def _field_of(self, structure: Structure, box: Box) -> np.ndarray:
        return FAR_MM * softened(self._upright.view(structure.mask_in(box)), self._spacing_mm)

    def _fill_holes(self, field: np.ndarray, depth: np.ndarray) -> None:
        """Marrow, vessels and streaks that the image punched out of what the atlas holds to be solid."""
        if (holes := holes_in_plane(field > 0)).any():
            labels, sizes = pieces(holes, in_plane=True)
            outside = np.bincount(labels[holes & (depth <= 0)], minlength=len(sizes))
            filled = (sizes * np.prod(self._spacing_mm[1:]) < _HOLE_MM2) & (outside < 0.7 * sizes)
            field[holes & filled[labels]] = HAIR

    def _drop_slivers(self, field: np.ndarray) -> None:
        """What is left of a level on the far side of a muscle that was cut out of it."""
        labels, sizes = pieces(field > 0, in_plane=True)
        on_slice = np.count_nonzero(labels, axis=(1, 2))[:, None, None]
        field[(labels > 0) & (sizes[labels] < _PIECE_SHARE * on_slice)] = -HAIR

    def _drop_strays(self, field: np.ndarray, may_be_parted: bool) -> None:
        labels, sizes = pieces(field > 0, diagonal=True)
        least = _PIECE_SHARE * sizes.max()
        least = min(least, _SPECK_CC * 1000 / np.prod(self._spacing_mm)) if may_be_parted else least
        if (sizes[1:] < least).any():
            field[(labels > 0) & (sizes < least)[labels]] = -HAIR
