"""Fitting one network to sampled voxels. Scaling and pre-training see only those, so nothing leaks between folds."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from neckline.models.perceptron import Layer, Perceptron, forward
from neckline.targets.learned.encoding import about_anatomy
from neckline.train.target import costs
from neckline.train.target.costs import Cost, Penalties, layers_of
from neckline.train.target.optimisers import adam, scaled_conjugate_gradient
from neckline.train.target.recipe import Recipe, Setting

_CONSTANT = 1e-4  # a feature that varies less says nothing, and gets no weight

Rows = np.ndarray | slice


def fit(inputs: np.ndarray, inside: np.ndarray, setting: Setting, recipe: Recipe) -> list[Perceptron]:
    """The network after each of the recipe's numbers of epochs. `inputs` are scaled in place."""
    learning, epochs, sizes = recipe.learning, recipe.grid.epochs, [inputs.shape[1], *setting.widths, 2]
    zero, factor = _scaling(inputs, to_unit_range=bool(learning.pretrain_epochs))
    inputs -= zero
    inputs *= factor
    trainer, prices = _Trainer(inside, recipe), np.float32(setting.lasso) * about_anatomy(recipe.features)
    start = costs.flat(trainer.pretrained(inputs, setting)) if learning.pretrain_epochs else trainer.untrained(sizes)

    def cost(parameters: np.ndarray, rows: Rows) -> Cost:
        found = costs.cross_entropy(parameters, sizes, inputs[rows], inside[rows], learning.activation, setting.decay)
        return costs.with_lasso(found, parameters, sizes, prices) if setting.lasso else found

    networks = []
    for epoch, parameters in enumerate(islice(trainer.descent(cost, start), epochs[-1]), start=1):
        if epoch in epochs:
            (weights, biases), *rest = layers_of(parameters, sizes)
            weights = weights * factor[:, None]
            networks.append(Perceptron(((weights, biases - zero @ weights), *rest), learning.activation))
    return networks


def _scaling(inputs: np.ndarray, *, to_unit_range: bool) -> tuple[np.ndarray, np.ndarray]:
    """A logistic decoder can only give 0 to 1. Otherwise mean 0 and deviation 1 learn quicker."""
    zero, span = inputs.min(axis=0), np.ptp(inputs, axis=0)
    if not to_unit_range:
        zero = inputs.mean(axis=0, dtype=float).astype(np.float32)
        # A feature that is all but constant would otherwise be blown up.
        span = np.maximum(inputs[:: len(inputs) // 20_000 + 1].std(axis=0, dtype=float), span / 10).astype(np.float32)
    return zero, np.where(span > _CONSTANT, 1 / np.maximum(span, _CONSTANT), 0).astype(np.float32)


class _Trainer:
    def __init__(self, inside: np.ndarray, recipe: Recipe) -> None:
        self._inside, self._learning, self._random = inside, recipe.learning, np.random.default_rng(recipe.seed)

    def untrained(self, sizes: list[int]) -> np.ndarray:
        return costs.random_parameters(sizes, self._random)

    def descent(self, cost: Callable[[np.ndarray, Rows], Cost], start: np.ndarray) -> Iterator[np.ndarray]:
        if self._learning.optimiser == "scg":
            return scaled_conjugate_gradient(lambda parameters: cost(parameters, slice(None)), start)
        return adam(cost, start, len(self._inside), self._learning.learning_rate, self._random)

    def pretrained(self, inputs: np.ndarray, setting: Setting) -> list[Layer]:
        """Each auto-encoder learns the codes of the one before, and the softmax layer those of the last."""
        layers, codes, inside = [], inputs, self._inside
        for width, asked in zip(setting.widths, setting.penalties, strict=True):
            pair = self._auto_encoder(codes, width, asked)
            layers.append(pair[0])
            codes = forward(pair, codes, "logistic")[1]
        sizes = [codes.shape[1], 2]
        last = self._alone(sizes, lambda p, rows: costs.cross_entropy(p, sizes, codes[rows], inside[rows], "logistic"))
        return layers + last

    def _auto_encoder(self, inputs: np.ndarray, width: int, asked: Penalties) -> list[Layer]:
        sizes = [inputs.shape[1], width, inputs.shape[1]]
        return self._alone(sizes, lambda p, rows: costs.sparse_reconstruction(p, sizes, inputs[rows], asked))

    def _alone(self, sizes: list[int], cost: Callable[[np.ndarray, Rows], Cost]) -> list[Layer]:
        descent = self.descent(cost, self.untrained(sizes))
        return layers_of(next(islice(descent, self._learning.pretrain_epochs - 1, None)), sizes)
