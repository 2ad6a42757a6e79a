"""Two ways down a cost. Each yields the parameters after every epoch, without end."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from neckline.train.target.costs import Cost

_PROBE = 1e-3  # the length of the step that measures curvature; shorter ones drown in single precision
_LEAST_DAMPING, _MOST_DAMPING = 1e-15, 1e30
_BATCH = 512
_MOMENTUM, _MEMORY = 0.9, 0.999
_AVERAGED_SHARE = 0.15  # of the steps so far


def scaled_conjugate_gradient(cost: Callable[[np.ndarray], Cost], start: np.ndarray) -> Iterator[np.ndarray]:
    """Møller, Neural Networks 1993. An epoch is one iteration over all rows, and never raises the cost."""
    parameters, (value, gradient) = start, cost(start)
    direction, damping, curvature, moved = -gradient, 5e-7, 0.0, True
    for iteration in count(1):
        if (fall := -float(direction @ gradient)) <= 0:
            direction, fall, moved = -gradient, float(gradient @ gradient), True
        length_squared = float(direction @ direction)
        if length_squared < 1e-30 or damping >= _MOST_DAMPING:  # at the bottom
            yield parameters
            continue
        if moved:
            probe = _PROBE / length_squared**0.5
            curvature = float(direction @ (cost(parameters + probe * direction)[1] - gradient)) / probe
        if curvature + damping * length_squared <= 0:
            damping = -2 * curvature / length_squared + _LEAST_DAMPING
        damped = curvature + damping * length_squared
        tried = parameters + fall / damped * direction
        new_value, new_gradient = cost(tried)
        trust = 2 * damped * (value - new_value) / fall**2 if np.isfinite(new_value) else -1.0
        if moved := trust >= 0:
            carried = float(new_gradient @ (new_gradient - gradient)) / fall if iteration % len(start) else 0
            parameters, value, gradient, direction = tried, new_value, new_gradient, carried * direction - new_gradient
        if trust >= 0.75:
            damping = max(damping / 4, _LEAST_DAMPING)
        elif trust < 0.25:
            damping += damped * (1 - trust) / length_squared
        yield parameters


def adam(
    cost: Callable[[np.ndarray, np.ndarray], Cost],
    start: np.ndarray,
    rows: int,
    learning_rate: float,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """`cost` takes the parameters and a batch's rows.

    It yields a running average of the parameters. Unlike a falling learning rate, that makes any epoch fit to stop at.
    """
    parameters, average, steps = start.copy(), start.copy(), count(1)
    mean, square = np.zeros_like(start), np.zeros_like(start)
    while True:
        for batch in np.array_split(random.permutation(rows), -(-rows // _BATCH)):
            step, gradient = next(steps), cost(parameters, batch)[1]
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient * gradient - square)
            rate = learning_rate * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
            parameters -= rate * mean / (np.sqrt(square) + 1e-8)
            # Idle units would shrink to subnormal numbers, on which arithmetic is many times slower.
            mean[np.abs(mean) < 1e-20] = parameters[np.abs(parameters) < 1e-12] = 0
            average += min(1 / (_AVERAGED_SHARE * step), 1) * (parameters - average)
        yield average.copy()
