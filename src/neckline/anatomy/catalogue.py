"""What is known about each structure, from `data/catalogue.toml`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from neckline.outcome.settings import Strict, read_toml

Tissue = Literal[
    "bone", "aired bone", "cartilage", "gland", "flesh", "uniform", "nerve", "space", "air", "sinus", "any"
]
BODY = "Body"
OUTER_SURFACES = (BODY, "External", "Skin")  # these show the face


@dataclass(frozen=True)
class Place(Strict):
    """Half of a structure lies within this distance of some of the built-in model's."""

    near: tuple[str, ...]  # a paired one is named without its side
    within_mm: float

    def names_for(self, name: str) -> list[str]:
        return [each for near in self.near for each in sided(near) if side(each) * side(name) >= 0]


@dataclass(frozen=True)
class Entry(Strict):
    colour: tuple[int, int, int] = (255, 255, 255)
    kind: str = "ORGAN"
    tissue: Tissue = "any"
    volume_cc: tuple[float, float] | None = None
    lean_cm2: float | None = None
    runs_on: bool = False
    joins: str | None = None
    is_parted: bool = False
    place: Place | None = None
    under: str | None = None


@dataclass(frozen=True)
class Catalogue(Strict):
    format: Literal[1]
    structures: dict[str, Entry]


@cache
def catalogue() -> dict[str, Entry]:
    """A right side that is not listed is like the left."""
    listed = read_toml(Path(__file__).parent / "data" / "catalogue.toml", Catalogue).structures
    return {each: listed.get(each, facts) for name, facts in listed.items() for each in (name, mirror_name(name))}


def entry(name: str) -> Entry:
    """A clinic's model may draw structures that the catalogue lacks; those get neutral defaults."""
    return catalogue().get(name, Entry())


def side(name: str) -> int:
    """The sign of x on the structure's side: 1 for left, -1 for right, 0 for neither."""
    return {"_L": 1, "_R": -1}.get(name[-2:], 0)


def mirror_name(name: str) -> str:
    return name[:-1] + ("R" if side(name) > 0 else "L") if side(name) else name


def can_mirror(names: list[str]) -> bool:
    return all(mirror_name(name) in names for name in names)


def sided(name: str) -> tuple[str, ...]:
    """Both sides of a paired structure that is named without one; any other name as it is."""
    return (f"{name}_L", f"{name}_R") if f"{name}_L" in catalogue() else (name,)
