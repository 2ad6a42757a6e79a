"""From a pack to a model bundle."""

import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import can_mirror
from neckline.models.bundle import CARD_NAME, Description, Stage
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress, part_of
from neckline.train.card import model_card
from neckline.train.export import to_onnx
from neckline.train.loop import Effort, StageTrainer
from neckline.train.pack import Pack


def trained(
    pack: Pack, work: Path, minutes: float | None, restart: bool, progress: Progress
) -> list[tuple[bytes, Effort]]:
    """Each stage's ONNX network. Checkpoints go to `work`, and training resumes from those that it finds there."""
    _claim(work, pack, restart)
    recipes = pack.recipe.stages
    costs = np.array([recipe.steps * recipe.batch * math.prod(recipe.patch) for recipe in recipes])
    # A small stage is held up by overheads, so it needs more of the time than its voxels say.
    shares = np.maximum(costs / costs.sum(), 0.15)
    ends = np.concatenate([[0], np.cumsum(shares / shares.sum())])
    results = []
    for stage, recipe in enumerate(recipes):
        trainer = StageTrainer(pack, stage, work / f"stage-{stage + 1}.checkpoint")
        report = part_of(progress, ends[stage], ends[stage + 1], f"Stage {stage + 1} of {len(recipes)}: ")
        network = trainer.run(report, (minutes or math.inf) * 60 * float(ends[stage + 1] - ends[stage]))
        results.append((to_onnx(network, recipe.multiple), trainer.effort))
    return results


def _claim(work: Path, pack: Pack, restart: bool) -> None:
    stamp = work / "training.json"
    content = json.dumps({"data_sha256": pack.data_sha256(), "recipe": asdict(pack.recipe)})
    if not stamp.exists() and work.exists() and any(work.iterdir()):
        raise RefusedError(f"Checkpoints go to {work.name}, which holds other files. Choose another model folder.")
    if restart or not stamp.exists():
        for checkpoint in work.glob("*.checkpoint"):
            checkpoint.unlink()
        work.mkdir(parents=True, exist_ok=True)
        stamp.write_text(content, encoding="utf-8")
    elif stamp.read_text(encoding="utf-8") != content:
        raise RefusedError(
            "An unfinished run for this model used other data or another recipe. Go back to those to resume it, or "
            "add --restart to discard it."
        )


def write_bundle(folder: Path, name: str, pack: Pack, results: list[tuple[bytes, Effort]]) -> Description:
    stages = []
    for number, (recipe, (network, _)) in enumerate(zip(pack.recipe.stages, results, strict=True), start=1):
        stage = Stage(f"stage-{number}.onnx", hashlib.sha256(network).hexdigest(), recipe.spacing_mm, recipe.multiple)
        (folder / stage.network).write_bytes(network)
        stages.append(stage)
    z, y, x = np.median([case.spacing_mm for case in pack.cases], axis=0).round(2).tolist()
    description = Description(name, pack.outputs, tuple(stages), (z, y, x), pack.reach_mm, can_mirror(pack.names))
    description.write(folder)
    (folder / CARD_NAME).write_text(model_card(description, pack, [effort for _, effort in results]), encoding="utf-8")
    return description
