"""The settings of a run of `train target`."""

import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal

from neckline.models.perceptron import Activation
from neckline.outcome.settings import Strict, read_toml, shipped_or_own
from neckline.targets.learned.settings import Features, Shaping
from neckline.targets.protocol import within
from neckline.train.target.costs import Penalties

RECIPES = Path(__file__).parent / "recipes"
_MOST_SETTINGS = 1000

ByLayer = tuple[tuple[float, ...], ...]  # candidates, each with a value per hidden layer; the last value repeats


@dataclass(frozen=True)
class Setting:
    """One point of the grid."""

    widths: tuple[int, ...]
    penalties: tuple[Penalties, ...]
    decay: float
    lasso: float
    mirror: bool


@dataclass(frozen=True)
class Grid(Strict):
    """Lists of candidates. The inner loop tries every combination."""

    widths: tuple[tuple[int, ...], ...]
    epochs: tuple[int, ...]  # all are read off one run
    l2: ByLayer = ((0,),)  # this and the next two are of the auto-encoders
    sparsity: ByLayer = ((0,),)
    proportion: ByLayer = ((0.1,),)
    decay: tuple[float, ...] = (0,)  # the L2 weight of supervised training
    lasso: tuple[float, ...] = (0,)  # the price of each feature of anatomy that a network uses
    mirror: tuple[bool, ...] = (False,)
    least_gain: float = 0  # in Dice, that a combination needs to win over the first

    def __post_init__(self) -> None:
        by_layer = (*self.widths, *self.l2, *self.sparsity, *self.proportion)
        lists = (self.widths, self.epochs, self.l2, self.sparsity, self.proportion, self.decay, self.lasso, self.mirror)
        if not all(lists) or not all(by_layer):
            raise ValueError("no list may be empty")
        if list(self.epochs) != sorted(set(self.epochs)):
            raise ValueError("epochs rise")
        limits = (
            ("widths", [width for each in self.widths for width in each], 1, 1024),
            ("the number of layers", [len(each) for each in self.widths], 1, 8),
            ("epochs", self.epochs, 1, 10_000),
            (
                "each penalty",
                [value for each in (*self.l2, *self.sparsity, self.decay, self.lasso) for value in each],
                0,
                100,
            ),
            ("proportion", [value for each in self.proportion for value in each], 0.001, 0.999),
            ("least_gain", [self.least_gain], 0, 1),
        )
        for what, values, low, high in limits:
            for value in values:
                within(value, low, high, what)
        within(math.prod(map(len, lists)) / len(self.epochs), 1, _MOST_SETTINGS, "the number of combinations")

    @property
    def settings(self) -> list[Setting]:
        found = []
        for widths, *asked in product(self.widths, self.l2, self.sparsity, self.proportion):
            layers = range(len(widths))
            penalties = tuple(Penalties(*(each[min(at, len(each) - 1)] for each in asked)) for at in layers)
            units = tuple(map(int, widths))
            found += [Setting(units, penalties, *rest) for rest in product(self.decay, self.lasso, self.mirror)]
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Learning(Strict):
    activation: Activation
    optimiser: Literal["scg", "adam"]
    voxels: int  # drawn from all cases together; 0 for every one
    near_edge: bool = False  # draw most of them near the target's surface
    pretrain_epochs: int = 0  # of each auto-encoder, and of the softmax layer
    learning_rate: float = 0.003  # of Adam

    def __post_init__(self) -> None:
        within(self.voxels, 0, 20_000_000, "voxels")
        within(self.pretrain_epochs, 0, 10_000, "pretrain_epochs")
        within(self.learning_rate, 1e-6, 1, "learning_rate")
        if self.pretrain_epochs and self.activation != "logistic":
            raise ValueError('the auto-encoders need activation = "logistic"')


@dataclass(frozen=True)
class Recipe(Strict):
    features: Features
    learning: Learning
    grid: Grid
    shaping: Shaping = field(default_factory=Shaping)
    folds: int = 5  # 0 leaves out one patient at a time
    apart_by: tuple[Literal["site", "nodes"], ...] = ("site",)  # what gets networks of its own
    widen: bool = False  # the reach, where the drawn targets go farther
    crops_of: str = "five-plus-five"  # the protocol whose unconditional crops guard the target; "" for none
    seed: int = 0
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.folds and self.folds < 3:
            raise ValueError("nested cross-validation needs 3 or more folds, or 0 to leave out one patient at a time")
        if self.seed < 0:
            raise ValueError("the seed is not negative")


def recipe_path(name_or_path: str | Path) -> Path:
    return shipped_or_own(name_or_path, RECIPES, "recipe")


def read_recipe(name_or_path: str | Path) -> Recipe:
    return read_toml(recipe_path(name_or_path), Recipe)
