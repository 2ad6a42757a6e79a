"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from neckline.outcome.settings import Strict, read_toml

RECIPES = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class StageRecipe(Strict):
    """Triples run z, y, x."""

    spacing_mm: tuple[float, float, float]
    patch: tuple[int, int, int]
    widths: tuple[int, ...]  # channels on each level of the U-Net
    batch: int
    steps: int
    flat_levels: int = 0  # how many of the first halvings leave z alone
    learning_rate: float = 0.003
    weight_decay: float = 0.05
    dropout: float = 0.0  # with weight decay, keeps a network from learning each contourer's habits by heart
    organ_share: float = 0.7  # of patches, centred on an organ; the rest lie anywhere in the scan
    decoy_share: float = 0.0  # of patches, turned and enlarged into something that is not a neck

    def __post_init__(self) -> None:
        if len(self.widths) < 2 or min(*self.widths, *self.patch, self.batch, self.steps) < 1:
            raise ValueError("a stage needs two or more widths, and positive widths, patch, batch and steps")
        if min(self.spacing_mm) < 0.2 or self.learning_rate <= 0 or self.weight_decay < 0:
            raise ValueError("spacings start at 0.2 mm, the learning rate is positive, and weight decay not negative")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout runs from 0 to below 1")
        if min(self.organ_share, self.decoy_share) < 0 or self.organ_share + self.decoy_share > 1:
            raise ValueError("organ_share and decoy_share are shares that add up to at most 1")
        if any(size % step or size < 2 * step for size, step in zip(self.patch, self.multiple, strict=True)):
            raise ValueError(f"with these widths, the patch must be two or more times {list(self.multiple)}")

    @property
    def strides(self) -> list[tuple[int, ...]]:
        """From each level to the next."""
        return [(1 if level < self.flat_levels else 2, 2, 2) for level in range(len(self.widths) - 1)]

    @property
    def multiple(self) -> tuple[int, int, int]:
        z, y, x = (2 ** column.count(2) for column in zip(*self.strides, strict=True))
        return z, y, x


@dataclass(frozen=True)
class Recipe(Strict):
    stages: tuple[StageRecipe, ...]
    structures: tuple[str, ...] = ()  # TG-263 names; by default, the organs that the cases have
    seed: int = 0
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if not 1 <= len(self.stages) <= 2:
            raise ValueError("give one stage, or one that locates and one that draws")
        if self.seed < 0:
            raise ValueError("the seed is not negative")

    @classmethod
    def restored(cls, content: dict[str, Any]) -> "Recipe":
        """From `asdict` of a recipe, without pydantic."""
        return cls(**{**content, "stages": tuple(StageRecipe(**stage) for stage in content["stages"])})


def read_recipe(name_or_path: str) -> Recipe:
    shipped = {path.stem: path for path in RECIPES.glob("*.toml")}
    return read_toml(shipped.get(name_or_path, Path(name_or_path)), Recipe)
