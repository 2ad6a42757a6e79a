"""Running scores of the training patches, and telling from them that nothing is being learned."""

from typing import NamedTuple

import torch
from torch import Tensor

from neckline.train import spread

_MEMORY_STEPS = 40
_LEAST_STEPS = 500  # sound data shows its first overlap within about a hundred
_FAIR_SHARE, _FAIR_STEPS = 0.25, 2000
_SURE_DICE = 0.3


class Scores(NamedTuple):
    loss: float
    dice: float  # the mean over structures
    beats_chance: bool  # for any structure


class Watch:
    """Sums stay on the training device until they are read, so that a GPU is not held up."""

    def __init__(self, outputs: int, device: torch.device) -> None:
        self._counts, self._loss = torch.zeros(4, outputs, device=device), torch.zeros(2, device=device)
        self._earlier: Tensor | None = None
        self._steps = 0

    def add(self, loss: Tensor, logits: Tensor, truth: Tensor, known: Tensor) -> None:
        axes = (0, *range(2, logits.ndim))
        some = (slice(None),) * 2 + (slice(None, None, 2),) * (logits.ndim - 2)
        drawn, true = (logits[some] > 0) & known[some], (truth[some] > 0.5) & known[some]
        # Organs tend to the middle of a patch, so guessing scores too: as much as against other patches' labels.
        other = true if self._earlier is None else self._earlier
        counts = torch.stack([mask.sum(axes) for mask in (drawn, true, drawn & true, drawn & other)])
        self._counts.lerp_(counts.float(), 1 / _MEMORY_STEPS)
        self._loss.lerp_(torch.stack([loss, torch.ones_like(loss)]), 1 / _MEMORY_STEPS)
        self._earlier, self._steps = true, self._steps + 1

    def scores(self) -> Scores:
        """Over all processes, each of which must ask."""
        drawn, true, both, by_chance = spread.summed(self._counts.clone()).cpu()
        loss, weight = spread.summed(self._loss.clone()).tolist()
        dice, chance = (2 * overlap / (drawn + true).clamp(min=1e-6) for overlap in (both, by_chance))
        seen = true > 0
        mean = float(dice[seen].mean()) if seen.any() else 0.0
        return Scores(loss / weight, mean, bool((dice > (1.5 * chance + 0.03).clamp(max=_SURE_DICE)).any()))

    def is_hopeless(self, scores: Scores, steps: int, share: float, best_dice: float) -> bool:
        """A short run is never judged, nor one that has just resumed, nor one that has once done well."""
        had_its_chance = steps >= _LEAST_STEPS and (share >= _FAIR_SHARE or steps >= _FAIR_STEPS)
        return (
            had_its_chance and self._steps >= 2 * _MEMORY_STEPS and best_dice < _SURE_DICE and not scores.beats_chance
        )
