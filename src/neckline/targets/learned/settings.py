"""What a learned target looks at, and how its probabilities are tidied. Recipe and model hold the same settings."""

from dataclasses import dataclass
from typing import Literal

from neckline.anatomy.catalogue import catalogue, mirror_name, sided
from neckline.outcome.settings import Strict
from neckline.targets.protocol import AIR, within

TUMOUR, PRIMARY, NODES, BONE = "tumour", "primary", "nodes", "bone"
BLURRED = {"blurred primary": PRIMARY, "blurred nodes": NODES}
NOT_ANATOMY = (TUMOUR, PRIMARY, NODES, *BLURRED, AIR, BONE)
MOST_REACH_MM = 200
_MOST_MAPS = 64

Triple = tuple[float, float, float]  # z, y, x


@dataclass(frozen=True)
class Features(Strict):
    maps: tuple[str, ...]  # a distance vector for each. "A+B" joins structures, and a name without a side means both
    reach_mm: float = 50  # from the tumour; the target never goes farther
    encoding: Literal["unit", "angles"] = "unit"
    context: bool = False  # also the CT value, the tumour's size, and a voxel's place against its ends and the midline
    finest_mm: float = 0  # finer scans are worked on every second or third voxel

    def __post_init__(self) -> None:
        within(self.reach_mm, 10, MOST_REACH_MM, "reach_mm")
        within(self.finest_mm, 0, 5, "finest_mm")
        within(len(self.maps), 1, _MOST_MAPS, "the number of maps")
        if unknown := [name for name in self.anatomy if name not in catalogue()]:
            raise ValueError(f"'{unknown[0]}' is no structure that neckline knows, nor one of {', '.join(NOT_ANATOMY)}")
        if self.encoding != "unit" and BLURRED.keys() & set(self.maps):
            raise ValueError('the blurred maps need encoding = "unit"')
        if lone := [name for name in self.maps if mirrored_map(name) not in self.maps]:
            raise ValueError(f"maps has {lone[0]}, so it needs {mirrored_map(lone[0])} too")

    @property
    def anatomy(self) -> list[str]:
        return list(dict.fromkeys(part for name in self.maps for part in parts_of(name)))


@dataclass(frozen=True)
class Morphology(Strict):
    do: Literal["close", "open"]
    radius_mm: Triple  # of a block; 0 along z keeps it within each slice

    def __post_init__(self) -> None:
        for radius_mm in self.radius_mm:
            within(radius_mm, 0, 10, "radius_mm")


@dataclass(frozen=True)
class Shaping(Strict):
    sigma_mm: Triple = (0, 0, 0)
    then: tuple[Morphology, ...] = ()

    def __post_init__(self) -> None:
        for sigma_mm in self.sigma_mm:
            within(sigma_mm, 0, 10, "sigma_mm")


def parts_of(name: str) -> list[str]:
    """The standard names behind a map."""
    return [] if name in NOT_ANATOMY else [each for part in name.split("+") for each in sided(part)]


def mirrored_map(name: str) -> str:
    return "+".join(map(mirror_name, name.split("+")))
