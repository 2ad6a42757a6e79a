"""Fitting one network to sampled voxels. Scaling and pre-training see only those, so nothing leaks between folds."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from neckline.models.perceptron import Layer, Perceptron, forward
from neckline.train.target.costs import Cost, cross_entropy, flat, layers_of, random_parameters, sparse_reconstruction
from neckline.train.target.optimisers import adam, scaled_conjugate_gradient
from neckline.train.target.recipe import Learning, Setting

_CONSTANT = 1e-4  # a feature that varies less says nothing, and gets no weight

Rows = np.ndarray | slice


def fit(
    inputs: np.ndarray, inside: np.ndarray, setting: Setting, learning: Learning, epochs: Sequence[int], seed: int
) -> list[Perceptron]:
    """The network after each number of epochs. `inputs` are scaled in place."""
    random, sizes = np.random.default_rng(seed), [inputs.shape[1], *setting.widths, 2]
    zero, factor = _scaling(inputs, to_unit_range=bool(learning.pretrain_epochs))
    inputs -= zero
    inputs *= factor
    if learning.pretrain_epochs:
        start = flat(_pretrained(inputs, inside, setting, learning, random))
    else:
        start = random_parameters(sizes, random)

    def cost(parameters: np.ndarray, rows: Rows = slice(None)) -> Cost:
        return cross_entropy(parameters, sizes, inputs[rows], inside[rows], learning.activation, setting.decay)

    found = []
    for epoch, parameters in enumerate(islice(_descent(cost, start, len(inputs), learning, random), epochs[-1]), 1):
        if epoch in epochs:
            (weights, biases), *rest = layers_of(parameters, sizes)
            weights = weights * factor[:, None]
            found.append(Perceptron(((weights, biases - zero @ weights), *rest), learning.activation))
    return found


def _scaling(inputs: np.ndarray, *, to_unit_range: bool) -> tuple[np.ndarray, np.ndarray]:
    """A logistic decoder can only give 0 to 1. Otherwise mean 0 and deviation 1 learn quicker."""
    least, span = inputs.min(axis=0), np.ptp(inputs, axis=0)
    if not to_unit_range:
        least = inputs.mean(axis=0, dtype=float).astype(np.float32)
        # A feature that is all but constant would otherwise be blown up, and so would its first new value.
        span = np.maximum(inputs[:: len(inputs) // 20_000 + 1].std(axis=0, dtype=float), span / 10).astype(np.float32)
    return least, np.where(span > _CONSTANT, 1 / np.maximum(span, _CONSTANT), 0).astype(np.float32)


def _pretrained(
    inputs: np.ndarray, inside: np.ndarray, setting: Setting, learning: Learning, random: np.random.Generator
) -> list[Layer]:
    """Each auto-encoder learns the codes of the one before, and the softmax layer those of the last."""
    layers, codes = [], inputs

    def trained(sizes: list[int], cost: Callable[..., Cost]) -> list[Layer]:
        descent = _descent(cost, random_parameters(sizes, random), len(inputs), learning, random)
        return layers_of(next(islice(descent, learning.pretrain_epochs - 1, None)), sizes)

    for width, asked in zip(setting.widths, setting.penalties, strict=True):
        sizes = [codes.shape[1], width, codes.shape[1]]
        pair = trained(
            sizes, lambda p, rows=slice(None), a=asked, s=sizes, c=codes: sparse_reconstruction(p, s, c[rows], a)
        )
        layers.append(pair[0])
        codes = forward(pair, codes, "logistic")[1]
    last = [codes.shape[1], 2]
    return layers + trained(
        last, lambda p, rows=slice(None): cross_entropy(p, last, codes[rows], inside[rows], "logistic")
    )


def _descent(
    cost: Callable[..., Cost], start: np.ndarray, rows: int, learning: Learning, random: np.random.Generator
) -> Iterator[np.ndarray]:
    if learning.optimiser == "scg":
        return scaled_conjugate_gradient(cost, start)
    return adam(cost, start, rows, learning.learning_rate, random)
