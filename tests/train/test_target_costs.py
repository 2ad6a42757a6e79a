"""The paper's cost functions and its optimiser."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import optimize

from neckline.models.perceptron import forward
from neckline.train.target import costs
from neckline.train.target.costs import Penalties
from neckline.train.target.fitting import fit
from neckline.train.target.optimisers import scaled_conjugate_gradient
from neckline.train.target.recipe import read_recipe

RANDOM = np.random.default_rng(0)
INPUTS, INSIDE = RANDOM.random((40, 5)), RANDOM.integers(0, 2, 40).astype(float)
CLASSIFIER, ENCODER = [5, 4, 3, 2], [5, 4, 5]


def after(descent, epochs):
    return next(islice(descent, epochs - 1, None))


@pytest.mark.parametrize(
    ("sizes", "cost"),
    [
        (CLASSIFIER, lambda p: costs.cross_entropy(p, CLASSIFIER, INPUTS, INSIDE, "logistic", 0.1)),
        (
            CLASSIFIER,
            lambda p: costs.with_lasso(
                costs.cross_entropy(p, CLASSIFIER, INPUTS, INSIDE, "relu"), p, CLASSIFIER, np.arange(5) / 10
            ),
        ),
        (ENCODER, lambda p: costs.sparse_reconstruction(p, ENCODER, INPUTS, Penalties(0.1, 2, 0.2))),
    ],
)
def test_gradients_are_those_of_the_costs(sizes, cost):
    at = np.random.default_rng(1).normal(size=len(costs.random_parameters(sizes, RANDOM)))
    assert cost(at)[1] == pytest.approx(optimize.approx_fprime(at, lambda p: cost(p)[0]), abs=1e-5)


def test_costs_by_hand():
    """With no weights, every unit gives one half."""
    nothing = np.zeros(len(costs.random_parameters(ENCODER, RANDOM)))
    divergence = 0.2 * np.log(0.2 / 0.5) + 0.8 * np.log(0.8 / 0.5)
    found = costs.sparse_reconstruction(nothing, ENCODER, INPUTS, Penalties(1, 3, 0.2))[0]
    assert found == pytest.approx(((INPUTS - 0.5) ** 2).sum() / 40 + 3 * 4 * divergence)
    sure, inside = np.array([0.0, 0, -400, 400]), np.array([1.0, 0])
    assert costs.cross_entropy(sure, [1, 2], np.zeros((2, 1)), inside, "logistic")[0] == pytest.approx(400)


def test_scaled_conjugate_gradient_solves_a_quadratic_in_as_many_steps_as_it_has_unknowns():
    matrix = INPUTS.T @ INPUTS
    descent = scaled_conjugate_gradient(lambda p: (p @ matrix @ p / 2 - p.sum(), matrix @ p - 1), np.zeros(5))
    assert after(descent, 5) == pytest.approx(np.linalg.solve(matrix, np.ones(5)), abs=1e-5)


def test_scaled_conjugate_gradient_never_climbs_and_rests_at_the_bottom_of_rosenbrocks_valley():
    descent = scaled_conjugate_gradient(lambda p: (optimize.rosen(p), optimize.rosen_der(p)), np.array([-1.2, 1]))
    values = [optimize.rosen(each) for each in islice(descent, 3000)]
    assert (np.diff(values) <= 0).all()
    assert values[-1] < 1e-10


def test_the_sparsity_term_sets_the_mean_activation():
    inputs, start = INPUTS.astype(np.float32), costs.random_parameters(ENCODER, RANDOM)
    descent = scaled_conjugate_gradient(
        lambda p: costs.sparse_reconstruction(p, ENCODER, inputs, Penalties(0, 4, 0.1)), start
    )
    _, codes, _ = forward(costs.layers_of(after(descent, 200), ENCODER), inputs, "logistic")
    assert codes.mean(axis=0) == pytest.approx(0.1, abs=0.01)


def test_the_papers_network_learns_from_unscaled_features():
    recipe = read_recipe("cardenas-2018")
    recipe = replace(recipe, grid=replace(recipe.grid, epochs=(1, 150)))
    inputs = np.random.default_rng(2).uniform(-50, 50, (1200, 39)).astype(np.float32)
    inputs[:, 3:] = [120, *np.zeros(35)]  # as for nodes in a node-negative group
    inside = np.hypot(inputs[:, 0], inputs[:, 1]) < 30
    early, late = fit(inputs[:800].copy(), inside[:800].astype(np.float32), recipe.grid.settings[0], recipe)
    right = [np.mean((each.probabilities(inputs[800:]) > 0.5) == inside[800:]) for each in (early, late)]
    assert [weights.shape for weights, _ in late.layers] == [(39, 30), (30, 15), (15, 2)]
    assert right[0] < right[1] > 0.95
