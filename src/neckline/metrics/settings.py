"""How agreement is measured."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, read_toml, validated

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
        known = {alias_key(key): value for key, value in self.structures.items()}
        name = alias_key(name)
        return known.get(name, known.get(name[:-2] if name.endswith(("_l", "_r")) else name, self.default_mm))


@cache
def built_in_tolerances() -> Tolerances:
    """A test validates the file, so a run does not pay for that."""
    return Tolerances(**tomllib.loads(BUILT_IN_TOLERANCES.read_text(encoding="utf-8")))


def chosen_tolerances(file: Path | None, for_all_mm: float | None = None) -> Tolerances:
    """A clinic's file, which may spell organs in its own way; or one value for all; or else the built-in ones."""
    if file and for_all_mm is not None:
        raise RefusedError("Both one tolerance and a file of tolerances were given. Give one of them.")
    if for_all_mm is not None:
        return validated({"format": 1, "default_mm": for_all_mm}, Tolerances, "--tolerance")
    if file is None:
        return built_in_tolerances()
    written, matcher = read_toml(file, Tolerances), NameMatcher()
    structures: dict[str, float] = {}
    for name, tolerance_mm in written.structures.items():
        meaning = matcher.match(name) or (matcher.match(f"{name}_L") or f"{name}_L").removesuffix("_L")
        if structures.setdefault(alias_key(meaning), tolerance_mm) != tolerance_mm:
            raise RefusedError(f"{file.name} gives {meaning} two tolerances. Remove one.")
    return Tolerances(written.format, written.default_mm, structures)


@dataclass(frozen=True)
class MetricSettings(Strict):
    tolerances: Tolerances = field(default_factory=built_in_tolerances)
    lattice: bool = False  # resample to 1 mm cubes, and measure between border voxels that all count alike
    shared_slices: bool = False  # score only the slices on which both are drawn
    per_slice: bool = False  # measure distances within each slice, in 2D
