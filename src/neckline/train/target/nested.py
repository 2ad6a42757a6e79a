"""Nested cross-validation by patient, with a grid search, for the cases that share a network.

A network that leaves out folds i and j serves the inner loop of both, and the outer networks are the inner loop of the
final model. So k folds take k(k + 1) / 2 fits for each point of the grid, and no patient has a say in its own score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neckline.models.perceptron import Perceptron
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress, part_of
from neckline.outcome.threads import in_threads_with_progress
from neckline.train.splits import folds_of
from neckline.train.target.examples import MARGINS_MM, THRESHOLDS, Example, Opened, Sample
from neckline.train.target.fitting import fit
from neckline.train.target.recipe import Recipe, Setting

MOST_FOLDS = 60
_LEAST_VOXELS = 500  # of a case
_TRAINING_CURVES = 20  # cases

LeftOut = frozenset[int]
Fit = Callable[[np.ndarray, np.ndarray, Setting, Recipe], list[Perceptron]]


@dataclass(frozen=True, eq=False)
class Choice:
    """What a loop chose, and the network that was then fitted to all of that loop's patients."""

    setting: Setting
    epochs: int
    threshold: float
    margins_mm: tuple[float, float]  # the best uniform margin: cropped, and plain
    network: Perceptron


@dataclass(frozen=True, eq=False)
class Nested:
    outer: dict[Example, Choice]  # made without that case's fold
    final: Choice
    folds: int
    grid_dice: np.ndarray  # (setting, epochs): the final model's inner loop, each at its best threshold
    curves: dict[str, np.ndarray]  # for the final setting, by who was scored: (case, epochs, threshold)


def fold_count(examples: Sequence[Example], recipe: Recipe) -> int:
    patients = len({example.patient for example in examples})
    if (count := min(recipe.folds or patients, patients)) > MOST_FOLDS:
        raise RefusedError(f"{count} folds would take days; the limit is {MOST_FOLDS}. Give --folds 5.")
    return count


def fit_count(examples: Sequence[Example], recipe: Recipe) -> int:
    count = fold_count(examples, recipe)
    return count * (count + 1) // 2 * len(recipe.grid.settings) + 1


def cross_validate(examples: Sequence[Example], recipe: Recipe, progress: Progress, fitter: Fit = fit) -> Nested:
    run = _Run(examples, recipe, fitter, part_of(progress, 0, 0.15))
    singles = [frozenset([fold]) for fold in range(run.count)]
    run.fit_all([*map(frozenset, combinations(range(run.count), 2)), *singles], part_of(progress, 0.15, 0.65))
    scored = in_threads_with_progress(run.curves, range(len(examples)), "Choosing", part_of(progress, 0.65, 0.97))
    by_fold = []
    for fold in range(run.count):
        others = [at for at, own in enumerate(run.folds) if own != fold]
        inner = np.mean([scored[at][frozenset([fold, run.folds[at]])] for at in others], axis=0)
        by_fold.append(run.choice(inner, others, singles[fold]))
    outer = np.array([curves[singles[fold]] for curves, fold in zip(scored, run.folds, strict=True)])
    final = run.choice(outer.mean(axis=0), range(len(examples)), frozenset())
    best = recipe.grid.settings.index(final.setting)

    pairs = zip(scored, run.folds, strict=True)
    curves = {
        "Training": np.array([curve[best] for own, fold in pairs for out, curve in own.items() if fold not in out]),
        "Inner loop": np.array([np.mean([c[best] for out, c in own.items() if len(out) == 2], 0) for own in scored]),
        "Outer loop": outer[:, best],
    }
    chosen = {example: by_fold[fold] for example, fold in zip(examples, run.folds, strict=True)}
    return Nested(chosen, final, run.count, outer.mean(axis=0).max(axis=2), curves)


def best_of(dice: np.ndarray, least_gain: float) -> tuple[int, int, int]:
    """The setting, epochs and threshold in a table of those three. The first wins a tie."""
    peaks = dice.max(axis=(1, 2))
    setting = int(peaks.argmax()) if peaks.max() > peaks[0] + least_gain else 0
    epochs, threshold = np.unravel_index(dice[setting].argmax(), dice[setting].shape)
    return setting, int(epochs), int(threshold)


class _Run:
    def __init__(self, examples: Sequence[Example], recipe: Recipe, fitter: Fit, progress: Progress) -> None:
        self._examples, self._recipe, self._fitter, self._settings = examples, recipe, fitter, recipe.grid.settings
        self.count = fold_count(examples, recipe)
        self.folds = folds_of([(each.patient, [each.profile.label]) for each in examples], self.count, recipe.seed)
        measured = in_threads_with_progress(self._measure, range(len(examples)), "Measuring distances", progress)
        self._samples, self._by_margin = [each[0] for each in measured], np.array([each[1] for each in measured])
        self._networks: dict[tuple[LeftOut, Setting], list[Perceptron]] = {}

    def fit_all(self, left_outs: Sequence[LeftOut], progress: Progress) -> None:
        jobs = [(left_out, setting) for left_out in left_outs for setting in self._settings]
        fitted = in_threads_with_progress(lambda job: self._fit(*job), jobs, "Training", progress)
        self._networks = dict(zip(jobs, fitted, strict=True))

    def curves(self, at: int) -> dict[LeftOut, np.ndarray]:
        """(setting, epochs, threshold) under every set of networks that left the case out, and one that did not."""
        opened, fold = Opened(self._examples[at], self._recipe), self.folds[at]
        left_outs = [frozenset([fold, other]) for other in range(self.count)]
        left_outs += [frozenset([(fold + 1) % self.count])] if at < _TRAINING_CURVES else []

        def curves_of(left_out: LeftOut, setting: Setting) -> list[np.ndarray]:
            networks = self._networks[left_out, setting]
            return [opened.dice_by_threshold(opened.probability(each, setting.mirror)) for each in networks]

        return {out: np.array([curves_of(out, each) for each in self._settings], np.float32) for out in left_outs}

    def choice(self, dice: np.ndarray, cases: Sequence[int], left_out: LeftOut) -> Choice:
        number, epochs, threshold = best_of(dice, self._recipe.grid.least_gain)
        setting = self._settings[number]
        networks = self._networks.get((left_out, setting)) or self._fit(left_out, setting)
        cropped_mm, plain_mm = MARGINS_MM[self._by_margin[list(cases)].mean(axis=0).argmax(axis=1)].tolist()
        chosen = self._recipe.grid.epochs[epochs], round(float(THRESHOLDS[threshold]), 3)
        return Choice(setting, *chosen, (cropped_mm, plain_mm), networks[epochs])

    def _measure(self, at: int) -> tuple[Sample, np.ndarray]:
        opened, voxels = Opened(self._examples[at], self._recipe), self._recipe.learning.voxels
        count = voxels and max(voxels // len(self._examples), _LEAST_VOXELS)
        return opened.sample(count, np.random.default_rng([self._recipe.seed, at])), opened.dice_by_margin()

    def _fit(self, left_out: LeftOut, setting: Setting) -> list[Perceptron]:
        kept = [sample for sample, fold in zip(self._samples, self.folds, strict=True) if fold not in left_out]
        inputs = np.ascontiguousarray(np.concatenate([sample.inputs[setting.mirror] for sample in kept]))
        return self._fitter(inputs, np.concatenate([sample.inside for sample in kept]), setting, self._recipe)
