"""A small fully connected network that classifies voxels. Training and use share this one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Activation = Literal["logistic", "relu"]
Layer = tuple[np.ndarray, np.ndarray]  # weights shaped (inputs, outputs), and biases
_ROWS_AT_ONCE = 4096  # stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Perceptron:
    layers: tuple[Layer, ...]  # the first takes unscaled features; the last gives two logits, outside and inside
    activation: Activation

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """That each row lies inside."""
        found = np.empty(len(features), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            logits = forward(self.layers, features[start : start + _ROWS_AT_ONCE], self.activation)[-1]
            found[start : start + _ROWS_AT_ONCE] = logistic(logits[:, 1] - logits[:, 0])
        return found


def forward(layers: Sequence[Layer], inputs: np.ndarray, activation: Activation) -> list[np.ndarray]:
    """The inputs, each hidden layer's activations, and the last layer's plain sums."""
    values = [inputs]
    for number, (weights, biases) in enumerate(layers, start=1):
        sums = values[-1] @ weights
        sums += biases
        is_last = number == len(layers)
        values.append(
            sums if is_last else logistic(sums) if activation == "logistic" else np.maximum(sums, 0, out=sums)
        )
    return values


def logistic(sums: np.ndarray) -> np.ndarray:
    """In place. Through tanh, which cannot overflow and is several times quicker than `scipy.special.expit`."""
    sums *= 0.5
    np.tanh(sums, out=sums)
    sums *= 0.5
    sums += 0.5
    return sums
