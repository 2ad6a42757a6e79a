"""Training one network, resumably."""

import math
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from neckline.io.guards import refusing
from neckline.models.bundle import VIEW_AXES, learned_names
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.train import spread
from neckline.train.loss import partial_loss
from neckline.train.network import UNet
from neckline.train.pack import Pack
from neckline.train.patches import Patches
from neckline.train.recipe import Part
from neckline.train.start import started
from neckline.train.watch import Watch

CHECKPOINT_SECONDS = 30.0
_WARM_UP_SHARE = 0.03
_STATUS_SECONDS = 1.0
_CURVE_POINTS = 100
_TUNING_RATE = 0.1  # of the learning rate, for weights that are trained already and have no batch norm to steady them
_TUNING_WARM_UP_STEPS = 20


@dataclass
class Effort:
    steps: int = 0
    seconds: float = 0.0
    history: list[tuple[float, int, float, float]] = field(default_factory=list)  # seconds, step, loss, patch Dice


def training_device() -> torch.device:
    return torch.device("cuda", spread.local_number()) if torch.cuda.is_available() else torch.device("cpu")


def _precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class StageTrainer:
    def __init__(self, pack: Pack, part: Part, checkpoint: Path) -> None:
        recipe, across = pack.recipe, VIEW_AXES[part.view]
        self._recipe, self._tuning = recipe.stages[part.stage], recipe.start_from is not None
        self._seed = (recipe.seed, part.stage, part.fold or 0, across or 0, spread.process_number())
        self._checkpoint, self._device = checkpoint, training_device()
        pack = replace(pack, cases=tuple(case for case in pack.cases if part.fold is None or case.fold != part.fold))
        self._patches = Patches(pack, self._recipe, self._device, part.view)
        # Processes share a batch, but batch norm needs two patches in each.
        self._batch = max(math.ceil(self._recipe.batch / spread.process_count()), min(self._recipe.batch, 2))
        self.effort = Effort()
        self._reseed()
        names = learned_names(pack.names, recipe.one_sided)
        if self._tuning and not checkpoint.exists():
            self._network = started(recipe, part, names)
        else:
            self._network = UNet(self._recipe, len(names), part.view, recipe.windows_hu, folded=self._tuning)
        self._network.to(self._device, memory_format=self._network.layout)  # type: ignore[call-overload]
        self._optimiser = torch.optim.AdamW(self._groups(), betas=(0.9, 0.99), fused=True)
        self._precision = _precision(self._device)
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._precision == torch.float16)
        self._watch = Watch(len(names), self._device)
        if checkpoint.exists():
            self._restore()
        self._shared: torch.nn.Module = self._network
        if spread.join():
            self._shared = DistributedDataParallel(self._network)

    def _groups(self) -> list[dict[str, Any]]:
        head = set(self._network.head.parameters()) if self._tuning else set()
        body = [weight for weight in self._network.parameters() if weight not in head]
        rate = _TUNING_RATE if self._tuning else 1.0
        # Without batch norm, decay would shrink what the network has learned.
        decay = 0.0 if self._tuning else self._recipe.weight_decay
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in body if weight.ndim > 1], "weight_decay": decay, "rate": rate},
            {"params": [weight for weight in body if weight.ndim == 1], "weight_decay": 0.0, "rate": rate},
        ]
        return [*groups, {"params": list(self._network.head.parameters()), "weight_decay": 0.0}] if head else groups

    def run(self, progress: Progress, seconds: float = math.inf) -> UNet:
        """Train until the recipe's steps or the time are used up. The learning rate follows whichever is nearer."""
        torch.backends.cudnn.benchmark = True
        effort, status = self.effort, f"from step {self.effort.steps}"
        saved = shown = effort.seconds
        start = time.monotonic() - effort.seconds
        while (share := self._share_done(seconds)) < 1:
            progress(status, share)
            self._step(share)
            # One clock for all processes, so that they stop, look and save at the same step.
            effort.steps, effort.seconds = effort.steps + 1, spread.largest(time.monotonic() - start)
            done = min(self._share_done(seconds), 1)
            on_curve = int(done * _CURVE_POINTS) > int(share * _CURVE_POINTS)
            if on_curve or effort.seconds - shown >= _STATUS_SECONDS:
                status, shown = self._look(done, on_curve), effort.seconds
            if effort.seconds - saved >= CHECKPOINT_SECONDS:
                self._save()
                saved = effort.seconds
        self._save()
        return self._network

    def _look(self, share: float, on_curve: bool) -> str:
        effort, scores = self.effort, self._watch.scores()
        if on_curve and math.isfinite(scores.loss):
            effort.history.append(
                (round(effort.seconds, 2), effort.steps, round(scores.loss, 4), round(scores.dice, 4))
            )
        if self._watch.is_hopeless(scores, effort.steps, share, max((at[3] for at in effort.history), default=0)):
            self._check_weights()
            raise RefusedError(
                f"After {effort.steps} steps the network finds the structures no better than by guessing (Dice "
                f"{scores.dice:.2f}), so training stopped. Check that the contours belong to their scans and lie on "
                "them, and that the recipe's spacing_mm, windows_hu and learning_rate suit them. Then add --restart."
            )
        return f"step {effort.steps}, loss {scores.loss:.3f}, Dice {scores.dice:.2f}"

    def _share_done(self, seconds: float) -> float:
        return max(self.effort.steps / self._recipe.steps, self.effort.seconds / seconds)

    def _reseed(self) -> np.random.Generator:
        """Each step has its own seed, so a resumed run sees what an unbroken one would have."""
        random = np.random.default_rng([*self._seed, self.effort.steps])
        torch.manual_seed(int(random.integers(2**31)))
        return random

    def _step(self, share: float) -> None:
        rate = self._recipe.learning_rate * min(share / _WARM_UP_SHARE + 0.05, 1 - share)
        if self._tuning:  # Adam's first steps move every weight by the full rate
            rate *= min((self.effort.steps + 1) / _TUNING_WARM_UP_STEPS, 1)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group.get("rate", 1)
        batch = self._patches.batch(self._reseed(), self._batch)
        with torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32):
            logits = self._shared(batch.hu)
        loss = partial_loss(logits, batch.truth, batch.known, cross_entropy=self._recipe.loss == "dice+ce")
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._watch.add(loss.detach(), logits.detach(), batch.truth, batch.known)

    def _check_weights(self) -> None:
        if not all(weight.isfinite().all() for weight in self._network.parameters()):
            raise RefusedError("Training diverged. Lower learning_rate in the recipe, and add --restart.")

    def _save(self) -> None:
        self._check_weights()
        if spread.is_first_process():
            state = {"network": self._network.state_dict(), "optimiser": self._optimiser.state_dict()}
            partial = self._checkpoint.with_suffix(".partial")
            torch.save({**state, "effort": asdict(self.effort)}, partial)
            partial.replace(self._checkpoint)

    def _restore(self) -> None:
        with refusing("The checkpoint is damaged. Add --restart to train from the beginning."):
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            self._network.load_state_dict(state["network"])
            self.effort, optimiser = Effort(**state["effort"]), state["optimiser"]
        self._optimiser.load_state_dict(optimiser)  # which may find the GPU full, and that is no damage
