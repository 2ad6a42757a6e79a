"""How agreement is measured."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from neckline.outcome.settings import Strict

BUILT_IN_TOLERANCES = Path(__file__).parent / "data" / "tolerances.toml"
MAX_TOLERANCE_MM = 100


@dataclass(frozen=True)
class Tolerances(Strict):
    """How far apart two surfaces may lie and still agree, for surface Dice and added path length."""

    format: Literal[1]
    default_mm: float
    structures: dict[str, float] = field(default_factory=dict)  # a name without its side stands for both sides

    def __post_init__(self) -> None:
        if not all(0 <= value <= MAX_TOLERANCE_MM for value in (self.default_mm, *self.structures.values())):
            raise ValueError(f"a tolerance must be between 0 and {MAX_TOLERANCE_MM} mm")

    def of(self, name: str) -> float:
        known = {key.casefold(): value for key, value in self.structures.items()}
        name = name.casefold()
        return known.get(name, known.get(name[:-2] if name.endswith(("_l", "_r")) else name, self.default_mm))


@cache
def built_in_tolerances() -> Tolerances:
    """A test validates the file, so a run does not pay for that. A clinic's own goes through `read_toml`."""
    return Tolerances(**tomllib.loads(BUILT_IN_TOLERANCES.read_text(encoding="utf-8")))


@dataclass(frozen=True)
class MetricSettings(Strict):
    tolerances: Tolerances = field(default_factory=built_in_tolerances)
    lattice: bool = False  # resample to 1 mm cubes, and measure between border voxels that all count alike
    shared_slices: bool = False  # score only the slices on which both are drawn
    per_slice: bool = False  # measure distances within each slice, in 2D
