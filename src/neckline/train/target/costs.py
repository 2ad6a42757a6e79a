"""The two cost functions of Cardenas et al., with their gradients, over a flat vector of parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neckline.models.perceptron import Activation, Layer, forward, logistic

Cost = tuple[float, np.ndarray]  # the value and its gradient
_NEVER_QUITE = 1e-6  # keeps logarithms and slopes finite at zero


@dataclass(frozen=True)
class Penalties:
    """Of one auto-encoder."""

    l2: float
    sparsity: float
    proportion: float  # the mean activation that is asked of each hidden unit


def layers_of(parameters: np.ndarray, sizes: Sequence[int]) -> list[Layer]:
    """Views, so writing to a layer writes to the vector."""
    layers, start = [], 0
    for inputs, outputs in pairwise(sizes):
        middle, stop = start + inputs * outputs, start + (inputs + 1) * outputs
        layers.append((parameters[start:middle].reshape(inputs, outputs), parameters[middle:stop]))
        start = stop
    return layers


def flat(layers: Sequence[Layer]) -> np.ndarray:
    return np.concatenate([part.ravel() for layer in layers for part in layer])


def random_parameters(sizes: Sequence[int], random: np.random.Generator) -> np.ndarray:
    """Glorot's scale, and no bias."""
    layers = [(random.normal(0, np.sqrt(2 / sum(shape)), shape), np.zeros(shape[1])) for shape in pairwise(sizes)]
    return flat(layers).astype(np.float32)


def cross_entropy(
    parameters: np.ndarray,
    sizes: Sequence[int],
    inputs: np.ndarray,
    inside: np.ndarray,
    activation: Activation,
    l2: float = 0,
) -> Cost:
    """The mean negative log-likelihood of a softmax over outside and inside: equation 2, with its minus sign."""
    layers = layers_of(parameters, sizes)
    values = forward(layers, inputs, activation)
    logits = values[-1][:, 1] - values[-1][:, 0]
    losses = np.maximum(logits, 0) - logits * inside + np.log1p(np.exp(-np.abs(logits)))
    errors = (logistic(logits) - inside) / len(inputs)
    gradient = _backward(layers, values, np.stack([-errors, errors], axis=1), activation)
    return _with_l2(float(losses.mean(dtype=float)), gradient, layers, sizes, l2)


def sparse_reconstruction(parameters: np.ndarray, sizes: Sequence[int], inputs: np.ndarray, asked: Penalties) -> Cost:
    """Equation 1 for logistic units and inputs from 0 to 1: squared error, half the squared weights, and KL."""
    layers = layers_of(parameters, sizes)
    values = forward(layers, inputs, "logistic")
    decoded = logistic(values[-1])
    errors = decoded - inputs
    usual, wanted = np.clip(values[1].mean(axis=0, dtype=float), _NEVER_QUITE, 1 - _NEVER_QUITE), asked.proportion
    divergence = wanted * np.log(wanted / usual) + (1 - wanted) * np.log((1 - wanted) / (1 - usual))
    pull = asked.sparsity * ((1 - wanted) / (1 - usual) - wanted / usual) / len(inputs)
    value = np.einsum("ij,ij->i", errors, errors).mean(dtype=float) + asked.sparsity * divergence.sum()
    gradient = _backward(layers, values, 2 / len(inputs) * errors * decoded * (1 - decoded), "logistic", pull)
    return _with_l2(float(value), gradient, layers, sizes, asked.l2)


def with_lasso(cost: Cost, parameters: np.ndarray, sizes: Sequence[int], prices: np.ndarray) -> Cost:
    """Each input pays for the length of its weights, so one that adds little ends up unused."""
    value, gradient = cost
    weights, slopes = (layers_of(each, sizes[:2])[0][0] for each in (parameters, gradient))
    lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights) + _NEVER_QUITE)
    slopes += weights * (prices / lengths)[:, None]
    return value + float(prices @ lengths), gradient


def _backward(
    layers: Sequence[Layer],
    values: list[np.ndarray],
    slopes: np.ndarray,
    activation: Activation,
    on_hidden: np.ndarray | None = None,
) -> np.ndarray:
    """`slopes` are by the last layer's sums; `on_hidden` is a further slope by each hidden activation."""
    gradients: list[Layer] = []
    for number in reversed(range(len(layers))):
        below = values[number]
        gradients.insert(0, (below.T @ slopes, np.ones(len(slopes), slopes.dtype) @ slopes))
        if number:
            slopes = slopes @ layers[number][0].T
            if on_hidden is not None:
                slopes += on_hidden.astype(slopes.dtype)
            slopes *= below * (1 - below) if activation == "logistic" else below > 0
    return flat(gradients)


def _with_l2(value: float, gradient: np.ndarray, layers: Sequence[Layer], sizes: Sequence[int], l2: float) -> Cost:
    if l2:
        for (weights, _), (slopes, _) in zip(layers, layers_of(gradient, sizes), strict=True):
            value += l2 / 2 * float(np.vdot(weights, weights))
            slopes += l2 * weights
    return value, gradient
