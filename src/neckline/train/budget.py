"""Sharing the time among a recipe's networks."""

import math
import time

import numpy as np

from neckline.outcome.progress import Progress
from neckline.train import spread
from neckline.train.recipe import Recipe

_EXPORT_SECONDS = 0.3


class Budget:
    """What a network leaves unused goes to the later ones. Setting up and exporting count, and so do earlier runs."""

    def __init__(self, recipe: Recipe, minutes: float | None) -> None:
        stages = [(recipe.stages[part.stage], part.view) for part in recipe.parts]
        costs = np.array([stage.steps * stage.batch * math.prod(stage.patch_of(view)) for stage, view in stages], float)
        # A small network is held up by overheads, so it needs more of the time than its voxels say.
        shares = np.maximum(costs / costs.sum(), 0.3 / len(costs))
        self._ends = [0.0, *np.cumsum(shares / shares.sum()).tolist()]
        self._seconds, self._start = (minutes or math.inf) * 60, time.monotonic()

    def seconds_for(self, number: int, resumed_seconds: float) -> float:
        """Asked once for each network, in order. The answer includes what it had in earlier runs."""
        left = self._seconds - spread.largest(self._spent()) - _EXPORT_SECONDS * (len(self._ends) - 1 - number)
        self._start -= resumed_seconds
        start, stop = self._ends[number : number + 2]
        return max(left * (stop - start) / (1 - start), 1e-6)

    def reporting(self, progress: Progress, number: int, prefix: str) -> Progress:
        """For one network: adds the time that is left for the whole run."""

        def report(activity: str, share: float) -> None:
            done = self._ends[number] + share * (self._ends[number + 1] - self._ends[number])
            if activity.startswith("step") and done > 0:
                left = max(min(self._spent() * (1 / done - 1), self._seconds - self._spent()), 0)
                activity += f", {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
            progress(prefix + activity, done)

        return report

    def _spent(self) -> float:
        return time.monotonic() - self._start
