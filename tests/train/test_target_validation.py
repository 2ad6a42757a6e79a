"""Nested cross-validation of a learned target, and its verdict."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from learned_phantoms import CROPS, QUICK, example

from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import silent
from neckline.outcome.settings import validated
from neckline.targets.learned.guard import Guard
from neckline.train.target.examples import MARGINS_MM, THRESHOLDS, Opened
from neckline.train.target.fitting import fit
from neckline.train.target.model import Task, train_model
from neckline.train.target.nested import best_of, cross_validate, fit_count
from neckline.train.target.recipe import Recipe, read_recipe
from neckline.train.target.scoring import Method
from neckline.train.target.validation import by_patient

RECIPE = validated(tomllib.loads(QUICK), Recipe, "")
HASTY = replace(RECIPE, grid=replace(RECIPE.grid, epochs=(1, 2)))


def trained(examples, recipe=RECIPE):
    return train_model(Task("m", "CTV_High", ("GTVp", "GTVn"), CROPS), examples, recipe, fit, silent, print)


def uniform(mm):
    def rule(case):
        guard = Guard(case, case.scan.grid.whole, "high", 20)
        return guard.canvas.structure("", guard.applied(guard.tumour_mm <= mm + 1e-3))

    return rule


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


@pytest.fixture(scope="module")
def planted():
    return trained([example(number, held_out=number > 8) for number in range(11)])


def test_a_planted_rule_is_recovered_and_beats_every_margin(planted):
    model, validation, _ = planted
    assert np.median(by_patient(validation.scored, Method.MODEL)) > 0.93
    assert model.description.beats_margins
    assert "is better than any uniform margin" in model.description.verdict
    cranial, caudal = (by_patient(validation.scored, Method.MODEL, end) for end in ("cranial_mm", "caudal_mm"))
    assert np.median(caudal - cranial) == pytest.approx(8, abs=4)  # one slice
    assert {part: len(own) for part, own in validation.parts.items()} == {"Cross-validation": 9, "Held out": 2}


def test_scores_add_up_as_in_the_paper(planted):
    for each in planted[1].scored:
        own = each.scores[Method.MODEL]
        assert own.dice + (own.fnd + own.fpd) / 2 == pytest.approx(1)
        assert own.ptv_cc > own.volume_cc > each.example.profile.volume_cc


def test_a_habit_that_is_a_margin_is_called_one():
    model, validation, _ = trained([example(number, uniform(7)) for number in range(9)], HASTY)
    assert not model.description.beats_margins
    assert "no better than a uniform margin" in validation.verdict
    assert validation.margin_text(Method.TUNED) == "7 mm"
    assert by_patient(validation.scored, Method.TUNED) == pytest.approx(1)


@pytest.mark.parametrize("folds", [3, 0])
def test_nothing_that_scores_a_patient_depends_on_that_patients_target(folds):
    """Patient 0 has a replan, and both of its targets change."""
    recipe, fits = replace(HASTY, folds=folds), []

    def counted(*arguments):
        fits.append(1)
        return fit(*arguments)

    others = [example(number) for number in range(2, 5)]
    own = [[example(0, rule), example(1, rule, patient="0")] for rule in (uniform(2), uniform(15))]
    runs = [cross_validate([*pair, *others], recipe, silent, counted) for pair in own]
    assert len(fits) == 2 * fit_count([*own[0], *others], recipe)
    for first, second in ((runs[0].outer[a], runs[1].outer[b]) for a, b in zip(*own, strict=True)):
        assert replace(first, network=None).__dict__ == replace(second, network=None).__dict__
        assert np.array_equal(first.network.layers[0][0], second.network.layers[0][0])
    assert not np.array_equal(*(run.final.network.layers[0][0] for run in runs))


def test_curves_give_the_dice_of_each_threshold_and_margin(planted):
    opened = Opened(example(20), RECIPE)
    probability, guard = opened.probability(planted[0].networks[0], mirror=True), opened.guard
    drawn, curve = guard.canvas.mask(opened.example.target), opened.dice_by_threshold(probability)
    assert len(curve) == 201
    for at in (0, 1, 57, 100, 199, 200):
        assert curve[at] == pytest.approx(dice(drawn, guard.tumour | ((probability > THRESHOLDS[at]) & ~guard.barred)))
    cropped, plain = opened.dice_by_margin()
    for at in (0, 7, 16, 30):
        margin = guard.tumour_mm <= MARGINS_MM[at] + 1e-3
        assert (cropped[at], plain[at]) == pytest.approx((dice(drawn, margin & ~guard.barred), dice(drawn, margin)))


def test_what_is_drawn_beyond_the_reach_counts_as_missed():
    opened = Opened(example(0, uniform(19)), replace(RECIPE, features=replace(RECIPE.features, reach_mm=10)))
    reached = np.count_nonzero(opened.scene.region & opened.guard.canvas.mask(opened.example.target))
    best = opened.dice_by_threshold(opened.scene.region.astype(float)).max()
    assert best == pytest.approx(2 * reached / (reached + np.count_nonzero(opened.example.target.mask)), abs=0.01)


def test_the_lowest_threshold_and_the_first_setting_win_ties():
    table = np.zeros((2, 2, 5))
    table[0, 1, 2:4], table[1, 0, 0] = 0.9, 0.904
    assert (best_of(table, 0.005), best_of(table, 0)) == ((0, 1, 2), (1, 0, 0))


def test_groups_get_networks_and_rank_sum_tests_and_a_small_group_none():
    sites = ["tonsil"] * 9 + ["tongue-base"] * 5
    examples = [example(number, site=site) for number, site in enumerate(sites)]
    examples.append(example(15, site="tongue-base", held_out=True))
    model, validation, findings = trained(examples, replace(HASTY, apart_by=("site", "nodes")))
    assert [(group.label, group.patients, group.network) for group in model.description.groups] == [
        ("tongue-base, node-positive", 3, 0),
        ("tonsil, node-negative", 3, 1),
        ("tonsil, node-positive", 6, 2),
    ]
    assert [finding.code for finding in findings] == ["group-too-small", "held-out-refused"]
    tests = validation.rank_sums()
    assert (len(tests), tests[0].first, tests[0].second) == (4, "All node-positive", "All node-negative")
    assert "refuses 1 further" in " ".join(validation.summary())


def test_two_patients_are_too_few():
    with pytest.raises(RefusedError, match="3 or more patients in a group, and there are node-positive: 2"):
        trained([example(1), example(2)])


def test_the_papers_recipe_has_its_39_features_and_runs():
    recipe = read_recipe("cardenas-2018")
    assert (recipe.folds, recipe.features.reach_mm, recipe.grid.epochs) == (0, 50, (15, 50, 150, 250, 500))
    learning = replace(recipe.learning, voxels=1500, pretrain_epochs=2)
    grid = replace(recipe.grid, widths=((6, 4),), epochs=(2,), sparsity=((1,),))
    model, _, _ = trained([example(number) for number in (1, 2, 4)], replace(recipe, learning=learning, grid=grid))
    assert [weights.shape for weights, _ in model.networks[0].layers] == [(39, 6), (6, 4), (4, 2)]
