"""Training one stage, resumably."""

import math
import pickle
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.train.loss import partial_loss
from neckline.train.network import UNet
from neckline.train.pack import Pack
from neckline.train.patches import Patches

CHECKPOINT_SECONDS = 30.0
_WARM_UP_SHARE = 0.03


@dataclass
class Effort:
    steps: int = 0
    seconds: float = 0.0


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class StageTrainer:
    def __init__(self, pack: Pack, stage: int, checkpoint: Path) -> None:
        self._recipe, self._seed = pack.recipe.stages[stage], (pack.recipe.seed, stage)
        self._checkpoint, self._device = checkpoint, training_device()
        self._patches = Patches(pack, self._recipe, self._device)
        self.effort = Effort()
        self._reseed()
        self._network = UNet(self._recipe, len(pack.outputs)).to(self._device)
        self._network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        kernels = [weight for weight in self._network.parameters() if weight.ndim > 1]
        others = [weight for weight in self._network.parameters() if weight.ndim == 1]
        groups: list[dict[str, Any]] = [{"params": kernels}, {"params": others, "weight_decay": 0.0}]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=self._recipe.weight_decay)
        if checkpoint.exists():
            self._restore()

    def run(self, progress: Progress, seconds: float = math.inf) -> UNet:
        """Train until the recipe's steps or the time are used up. The learning rate follows whichever is nearer."""
        torch.backends.cudnn.benchmark = True
        status, losses, saved = f"from step {self.effort.steps}", [], time.monotonic()
        while (share := self._share_done(seconds)) < 1:
            progress(status, share)
            start = time.monotonic()
            losses.append(self._step(share))
            self.effort = Effort(self.effort.steps + 1, self.effort.seconds + time.monotonic() - start)
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self._save()
                left = self.effort.seconds * max(1 / self._share_done(seconds) - 1, 0) / 60
                status = f"step {self.effort.steps}, loss {torch.stack(losses).mean():.3f}, {left:.0f} min left"
                losses, saved = [], time.monotonic()
        self._save()
        return self._network

    def _share_done(self, seconds: float) -> float:
        return max(self.effort.steps / self._recipe.steps, self.effort.seconds / seconds)

    def _reseed(self) -> np.random.Generator:
        """Each step has its own seed, so a resumed run sees what an unbroken one would have."""
        random = np.random.default_rng([*self._seed, self.effort.steps])
        torch.manual_seed(int(random.integers(2**31)))
        return random

    def _step(self, share: float) -> torch.Tensor:
        for group in self._optimiser.param_groups:
            group["lr"] = self._recipe.learning_rate * min(share / _WARM_UP_SHARE + 0.05, 1 - share)
        batch = self._patches.batch(self._reseed())
        with torch.autocast(self._device.type, torch.bfloat16, enabled=_has_bfloat16(self._device)):
            logits = self._network(batch.hu)
        loss = partial_loss(logits, batch.truth, batch.known)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimiser.step()
        return loss.detach()

    def _save(self) -> None:
        if not all(weight.isfinite().all() for weight in self._network.parameters()):
            raise RefusedError("Training diverged. Lower learning_rate in the recipe, and add --restart.")
        state = {"network": self._network.state_dict(), "optimiser": self._optimiser.state_dict()}
        partial = self._checkpoint.with_suffix(".partial")
        torch.save({**state, "effort": asdict(self.effort)}, partial)
        partial.replace(self._checkpoint)

    def _restore(self) -> None:
        try:
            state = torch.load(self._checkpoint, map_location=self._device, weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise RefusedError("The checkpoint is damaged. Add --restart to train from the beginning.") from error
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.effort = Effort(**state["effort"])
