"""The settings of a training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from neckline.geometry.resample import Interpolation
from neckline.models.bundle import VIEW_AXES, View
from neckline.outcome.settings import Strict, read_toml, shipped_or_own

RECIPES = Path(__file__).parent / "recipes"
WINDOWS_HU = ((-200.0, 250.0), (-1000.0, 1400.0))
_VIEWS: dict[str, tuple[View, ...]] = {
    "3d": ("3d",),
    "axial": ("axial",),
    "three-view": ("axial", "coronal", "sagittal"),
}


@dataclass(frozen=True)
class StageRecipe(Strict):
    """Triples run z, y, x. A 2D network sees single slices through the patch, and `batch` counts those."""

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
    design: Literal["3d", "axial", "three-view"] = "3d"  # three-view: 2D networks, of which two must agree
    blocks: Literal["residual", "plain"] = "residual"  # plain: paired convolutions, max pooling, joined skips
    loss: Literal["dice+ce", "dice"] = "dice+ce"
    sampling: Literal["whole", "region"] = "whole"  # region: nothing is learned beyond the organs' box
    region_mm: float = 20.0  # the margin of that box
    augment: Literal["full", "none"] = "full"

    def __post_init__(self) -> None:
        if len(self.widths) < 2 or min(*self.widths, *self.patch, self.batch, self.steps) < 1:
            raise ValueError("a stage needs two or more widths, and positive widths, patch, batch and steps")
        if min(self.spacing_mm) < 0.2 or self.learning_rate <= 0 or self.weight_decay < 0:
            raise ValueError("spacings start at 0.2 mm, the learning rate is positive, and weight decay not negative")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout runs from 0 to below 1")
        if min(self.organ_share, self.decoy_share) < 0 or self.organ_share + self.decoy_share > 1:
            raise ValueError("organ_share and decoy_share are shares that add up to at most 1")
        if self.region_mm < 0 or self.flat_levels < 0:
            raise ValueError("region_mm and flat_levels are not negative")
        if self.sampling == "region" and self.decoy_share:
            raise ValueError('decoy_share needs sampling = "whole"')
        seen = list(zip(self.patch, self.multiple, strict=True))[self.design == "axial" :]
        if any(size % step or size < 2 * step for size, step in seen):
            raise ValueError(f"with these widths, the patch must be two or more times {list(self.multiple)}")

    @property
    def strides(self) -> list[tuple[int, ...]]:
        """From each level to the next."""
        flat = len(self.widths) if self.design == "axial" else self.flat_levels
        return [(1 if level < flat else 2, 2, 2) for level in range(len(self.widths) - 1)]

    @property
    def multiple(self) -> tuple[int, int, int]:
        z, y, x = (2 ** column.count(2) for column in zip(*self.strides, strict=True))
        return z, y, x

    @property
    def views(self) -> tuple[View, ...]:
        """A network is trained for each."""
        return _VIEWS[self.design]

    def patch_of(self, view: View) -> tuple[int, ...]:
        return tuple(1 if axis == VIEW_AXES[view] else size for axis, size in enumerate(self.patch))


class Part(NamedTuple):
    """One of a recipe's networks. Counting starts at 0."""

    fold: int | None  # the fold that it leaves out; None if it sees all cases
    stage: int
    view: View

    @property
    def name(self) -> str:
        """Of its files."""
        view = "" if self.view == "3d" else f"-{self.view}"
        return f"stage-{self.stage + 1}{view}" + ("" if self.fold is None else f"-fold-{self.fold + 1}")


@dataclass(frozen=True)
class Recipe(Strict):
    stages: tuple[StageRecipe, ...]
    structures: tuple[str, ...] = ()  # TG-263 names; by default, the organs that the cases have
    seed: int = 0
    format: Literal[1] = 1
    folds: int = 1  # above 1: so many sets of networks, each without one fold of the patients, and averaged in use
    start_from: str | None = None  # "built-in" or a model's folder, with the same stages
    one_sided: bool = False  # right structures are mirrored onto the left, and the scan is mirrored to draw them
    interpolation: Interpolation = "linear"  # of images, in training and in use
    largest_component: bool = True
    windows_hu: tuple[tuple[float, float], ...] = WINDOWS_HU  # an input channel each
    fit_to_image: bool = True  # false: the network's own mask, moved to the scan by nearest neighbour

    def __post_init__(self) -> None:
        if not 1 <= len(self.stages) <= 2:
            raise ValueError("give one stage, or one that locates and one that draws")
        if self.seed < 0:
            raise ValueError("the seed is not negative")
        if not 1 <= self.folds <= 10:
            raise ValueError("folds runs from 1 to 10")
        if not self.windows_hu or any(low >= high for low, high in self.windows_hu):
            raise ValueError("windows_hu needs one or more pairs, each from a lower to a higher value")

    @property
    def parts(self) -> list[Part]:
        """Every network, in the order of training and of the results."""
        folds: list[int | None] = [*range(self.folds)] if self.folds > 1 else [None]
        return [Part(fold, at, view) for fold in folds for at, stage in enumerate(self.stages) for view in stage.views]

    @classmethod
    def restored(cls, content: dict[str, Any]) -> "Recipe":
        """From `asdict` of a recipe, without pydantic."""
        return cls(**{**content, "stages": tuple(StageRecipe(**stage) for stage in content["stages"])})


def read_recipe(name_or_path: str) -> Recipe:
    return read_toml(shipped_or_own(name_or_path, RECIPES, "recipe"), Recipe)
