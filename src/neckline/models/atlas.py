"""A bundle's atlas: an average patient with labelled shapes, and the rules that make structures of them."""

import hashlib
import io
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal

import numpy as np

from neckline.anatomy.catalogue import mirror_name, side
from neckline.geometry import Grid
from neckline.io.arrays import open_arrays
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import MAX_WEIGHTS_BYTES, read_bytes
from neckline.outcome.settings import Strict, read_toml

RULES_NAME = "atlas.toml"
IMAGES_NAME = "atlas.npz"
CHANNEL_MM = 2.0
CHANNEL_STEPS = 63
DEPTH_STEPS_PER_MM = 8
FAR_MM = 6.0  # depths stop here


@dataclass(frozen=True)
class Plane(Strict):
    """The axial plane through a landmark."""

    at_mm: tuple[float, float, float]  # in the atlas, on the left
    above_mm: float = 0
    under: str | None = None  # an earlier plane that it stays below, so that no level vanishes in a short neck
    top_of: str | None = None  # a structure that places the plane instead, where a person or a network drew it
    bottom_of: str | None = None


@dataclass(frozen=True)
class Rule(Strict):
    """How a structure is made. Names are those of the left; the right is its mirror image."""

    shape: str | None = None  # by default, the one of its own name
    reach_mm: float = 0  # how far the image may move an edge
    search_mm: float = 0  # how far the whole may move to where the image is brightest
    above: str | None = None  # planes
    below: str | None = None
    holds: tuple[str, ...] = ()  # structures
    clear_of: tuple[str, ...] = ()
    on_request: bool = False
    surrogate: bool = False  # it marks the place of something that CT does not show

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.holds, *self.clear_of)

    def mirrored(self) -> "Rule":
        return replace(self, holds=tuple(map(mirror_name, self.holds)), clear_of=tuple(map(mirror_name, self.clear_of)))


@dataclass(frozen=True)
class Detail(Strict):
    """A further bundle, whose network draws a few of the atlas's structures better than their shapes do."""

    folder: str
    at_mm: tuple[float, float, float]  # where the origin of its layout lies in the atlas

    def __post_init__(self) -> None:
        if not self.folder.isalnum():
            raise ValueError("name a folder in the model's own, in letters and digits")


@dataclass(frozen=True)
class Rules(Strict):
    format: Literal[1]
    sha256: str  # of the images
    guides: tuple[tuple[str, ...], ...]  # the networks' organs that each further channel holds
    skeleton: str  # the shape near which dense voxels are bone
    planes: dict[str, Plane]
    structures: dict[str, Rule]
    detail: Detail | None = None

    def __post_init__(self) -> None:
        planes = {plane for rule in self.structures.values() for plane in (rule.above, rule.below)}
        if unknown := planes - {None, *self.planes}:
            raise ValueError(f"there is no plane '{unknown.pop()}'")
        if any(plane.under not in (None, *list(self.planes)[:at]) for at, plane in enumerate(self.planes.values())):
            raise ValueError("a plane can only stay under one that is listed before it")
        if any(side(name) < 0 for name in self.structures):
            raise ValueError("give the left of a paired structure only")
        try:
            TopologicalSorter({name: rule.needs for name, rule in self.both_sides().items()}).prepare()
        except CycleError as error:
            raise ValueError(f"{', '.join(error.args[1][1:])} wait for each other") from error

    def both_sides(self) -> dict[str, Rule]:
        """Each with its shape named."""
        found = {}
        for name, rule in self.structures.items():
            found[name] = replace(rule, shape=rule.shape or name)
            if side(name):
                found[mirror_name(name)] = found[name].mirrored()
        return found


@dataclass(frozen=True, eq=False)
class Shape:
    depth_mm: np.ndarray  # negative outside
    grid: Grid


@dataclass(frozen=True, eq=False)
class Atlas:
    rules: Rules
    images: bytes

    @cached_property
    def structures(self) -> dict[str, Rule]:
        return self.rules.both_sides()

    def channels(self) -> tuple[np.ndarray, Grid]:
        left = np.moveaxis(self._array("channels"), 0, -1)
        # Put in order while they are bytes, so that the floats, four times the size, are made only once.
        steps = np.ascontiguousarray(np.concatenate([left[:, :, ::-1], left], axis=2))
        values = steps * np.float32(1 / CHANNEL_STEPS)
        return values, Grid.axial(values.shape[:3], (CHANNEL_MM,) * 3, self._array("origin_mm"))

    def shape(self, name: str) -> Shape:
        depth_mm = self._array(f"{name}.depth") * np.float32(1 / DEPTH_STEPS_PER_MM)
        return Shape(depth_mm, Grid.axial(depth_mm.shape, (1, 1, 1), self._array(f"{name}.origin_mm")))

    def usual_misfit(self, name: str) -> float:
        """What nearly all training scans stayed below around this structure."""
        return float(self._array(f"{mirror_name(name) if side(name) < 0 else name}.misfit"))

    def _array(self, key: str) -> np.ndarray:
        damaged = f"The model's {IMAGES_NAME} is damaged. Copy the model again."
        with refusing(damaged), open_arrays(io.BytesIO(self.images)) as arrays:
            if key not in arrays:
                raise RefusedError(f"{RULES_NAME} needs '{key}', which {IMAGES_NAME} lacks. Copy the model again.")
            return arrays[key]


def read_atlas(folder: Path) -> Atlas | None:
    if not (folder / RULES_NAME).exists():
        return None
    rules, images = read_toml(folder / RULES_NAME, Rules), read_bytes(folder / IMAGES_NAME, MAX_WEIGHTS_BYTES)
    if hashlib.sha256(images).hexdigest() != rules.sha256:
        raise RefusedError(f"The model's {IMAGES_NAME} is damaged: its checksum differs. Copy the model again.")
    return Atlas(rules, images)
