"""One case as a network sees it: a row of features for each lattice point near the tumour."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import BODY
from neckline.geometry import Grid, Structure
from neckline.geometry.distance import box_with_margin
from neckline.geometry.nearest import Vectors, lattice_in, vectors_to
from neckline.geometry.resample import resampled
from neckline.geometry.scan import AIR_HU
from neckline.geometry.upright import Upright
from neckline.models.perceptron import Perceptron
from neckline.targets.case import Case
from neckline.targets.learned.encoding import COLUMNS, about_anatomy, as_angles, as_blurred, as_unit
from neckline.targets.learned.settings import (
    BLURRED,
    BONE,
    NODES,
    PRIMARY,
    TUMOUR,
    Features,
    Shaping,
    mirrored_map,
    parts_of,
)
from neckline.targets.protocol import AIR, AIR_BELOW_HU

BONE_ABOVE_HU = 250
_BEYOND_SKIN_MM = 10


class Scene:
    """`is_whole` says that the model knows one tumour, and does not tell nodes from the primary."""

    def __init__(self, case: Case, settings: Features, *, is_whole: bool) -> None:
        self._case, self._settings, self._is_whole = case, settings, is_whole
        grid = case.scan.grid
        self.tumour = Structure.union(TUMOUR, case.gtvs.all)
        self.box = box_with_margin(grid, self.tumour.box, settings.reach_mm)
        self.lattice = lattice_in(grid, self.box, settings.finest_mm)
        self.region = np.ones(self.lattice.shape, bool)
        self.region[self.region] = self.vectors(self.tumour).distance_mm <= settings.reach_mm
        if BODY in case.anatomy:
            self.region[self.region] = self.vectors(case.anatomy[BODY]).distance_mm <= _BEYOND_SKIN_MM
        self._inputs: dict[bool, np.ndarray] = {}

    def vectors(self, structure: Structure) -> Vectors:
        return vectors_to(structure, self.lattice, self.region)

    def inputs(self, *, mirror: bool) -> np.ndarray:
        """With `mirror`, a point on the patient's right is shown as its mirror image, so both sides learn as one."""
        if mirror not in self._inputs:
            self._inputs[mirror] = self._rows(mirror)
        return self._inputs[mirror]

    def probability(self, network: Perceptron, shaping: Shaping, *, mirror: bool) -> np.ndarray:
        """On the lattice. Opening and closing grey values gives what they would give for the mask of any threshold."""
        values = np.zeros(self.lattice.shape, np.float32)
        values[self.region] = network.probabilities(self.inputs(mirror=mirror))
        stored = np.argsort(Upright.of(self.lattice).axes)
        sigmas = np.array(shaping.sigma_mm)[stored] / self.lattice.spacing_mm
        values = ndimage.gaussian_filter(values, sigmas, mode="nearest", truncate=3)
        for step in shaping.then:
            size = 2 * np.rint(np.array(step.radius_mm)[stored] / self.lattice.spacing_mm).astype(int) + 1
            values = (ndimage.grey_closing if step.do == "close" else ndimage.grey_opening)(
                values, size, mode="nearest"
            )
        return values.clip(0, 1) * self.region

    def on(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        return resampled(values, self.lattice, grid, 0)

    def structure(self, name: str) -> Structure | None:
        """What a map measures to; None if the case has none of it."""
        case = self._case
        if name in (AIR, BONE):
            hu = case.scan.hu[self.box]
            mask = hu < AIR_BELOW_HU if name == AIR else hu > BONE_ABOVE_HU
            parts = [Structure.from_mask(name, case.scan.grid, mask, self.box)]
        elif name == TUMOUR or (name == PRIMARY and self._is_whole):
            parts = [self.tumour]
        elif name in (PRIMARY, NODES):
            parts = [] if self._is_whole else case.lesions(name)
        else:
            parts = [case.anatomy[part] for part in parts_of(name) if part in case.anatomy]
        parts = [part for part in parts if not part.is_empty]
        return Structure.union(name, parts) if len(parts) > 1 else next(iter(parts), None)

    @cached_property
    def _points_mm(self) -> np.ndarray:
        return self.lattice.to_patient(np.argwhere(self.region))

    @cached_property
    def _offsets_mm(self) -> np.ndarray:
        return self._case.midline.offset_mm(self._points_mm)

    def _rows(self, mirror: bool) -> np.ndarray:
        """A view of an array that is stored by column."""
        maps, width = self._settings.maps, COLUMNS[self._settings.encoding]
        if not mirror:
            columns = np.empty((len(about_anatomy(self._settings)), np.count_nonzero(self.region)), np.float32)
            for column, values in zip(columns, self._columns(), strict=True):
                column[:] = values
            return columns.T
        plain, is_right = self.inputs(mirror=False).T, self._offsets_mm < 0
        columns = plain.copy()
        for number, name in enumerate(maps):
            other = maps.index(mirrored_map(name)) * width
            for at in range(width):
                np.multiply(plain[other + at], -1 if at == 1 else 1, out=columns[number * width + at], where=is_right)
        return columns.T

    def _columns(self) -> Iterator[np.ndarray | float]:
        for name in self._settings.maps:
            structure = self.structure(BLURRED.get(name, name))
            if name in BLURRED:
                yield from as_blurred(structure, self.lattice, self.region)
            else:
                vectors = self.vectors(structure) if structure else None
                is_unit = self._settings.encoding == "unit"
                yield from as_unit(vectors, self._case.scan.grid) if is_unit else as_angles(vectors)
        if self._settings.context:
            yield from self._context()

    def _context(self) -> Iterator[np.ndarray | float]:
        """None of it changes in a mirror."""
        scan, (_, y, z), tumour_mm = self._case.scan, self._points_mm.T, self.tumour.points_mm()
        offsets_mm, is_left = self._case.midline.offset_mm(tumour_mm), self._offsets_mm >= 0
        left_mm, right_mm = offsets_mm.max(), -offsets_mm.min()
        yield np.arcsinh(resampled(scan.hu, scan.grid, self.lattice, AIR_HU)[self.region].clip(-1000, 1000) / 100)
        yield self.tumour.volume_cc ** (1 / 3)
        yield np.abs(self._offsets_mm)
        yield from (z - tumour_mm[:, 2].max(), z - tumour_mm[:, 2].min(), y - tumour_mm[:, 1].mean())
        yield from (np.where(is_left, left_mm, right_mm), np.where(is_left, right_mm, left_mm))
