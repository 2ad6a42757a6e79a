"""From a pack to a model bundle."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import can_mirror
from neckline.models.bundle import CARD_NAME, Description, Member, Stage, learned_names
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.outcome.reading import read_object
from neckline.train import spread
from neckline.train.budget import Budget
from neckline.train.card import model_card
from neckline.train.export import to_onnx
from neckline.train.loop import Effort, StageTrainer
from neckline.train.pack import Pack
from neckline.train.recipe import Part, Recipe
from neckline.train.start import started


def trained(
    pack: Pack, work: Path, minutes: float | None, restart: bool, progress: Progress
) -> list[tuple[bytes, Effort]]:
    """An ONNX network for each of `pack.recipe.parts`.

    Checkpoints go to `work`, and training resumes from those that it finds there. Under torchrun, every process calls
    this.
    """
    budget = Budget(pack.recipe, minutes)
    _check(pack)
    if spread.is_first_process():
        _claim(work, pack, restart)
    spread.barrier()
    results = []
    for number, part in enumerate(pack.recipe.parts):
        trainer = StageTrainer(pack, part, work / f"{part.name}.checkpoint")
        seconds = budget.seconds_for(number, trainer.effort.seconds)
        network = trainer.run(budget.reporting(progress, number, _title(part, pack.recipe)), seconds)
        results.append((to_onnx(network), trainer.effort))
    spread.barrier()
    return results


def _title(part: Part, recipe: Recipe) -> str:
    fold = "" if part.fold is None else f"fold {part.fold + 1} of {recipe.folds}, "
    view = "" if part.view == "3d" else f", {part.view}"
    return f"{fold}stage {part.stage + 1} of {len(recipe.stages)}{view}: ".capitalize()


def _check(pack: Pack) -> None:
    """What would stop a later network is said before the first one trains."""
    recipe = pack.recipe
    if recipe.one_sided and not can_mirror(pack.names):
        raise RefusedError("one_sided needs both sides of each paired structure. Add the other side, or leave it out.")
    for fold in {part.fold for part in recipe.parts}:
        if not any(case.bits.any() for case in pack.cases if fold is None or case.fold != fold):
            raise RefusedError("No contours are left to learn from. Give more patients, or lower the number of folds.")
    if recipe.start_from is not None:
        for part in recipe.parts:
            if not part.fold:
                started(recipe, part, learned_names(pack.names, recipe.one_sided))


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
    elif _stamped(stamp) != json.loads(content):
        raise RefusedError(
            "An unfinished run for this model used other data or another recipe. Go back to those to resume it, or "
            "add --restart to discard it."
        )


def _stamped(stamp: Path) -> object:
    """With the defaults of settings that the release which began the run did not have."""
    try:
        content = read_object(stamp)
        return json.loads(json.dumps({**content, "recipe": asdict(Recipe.restored(content["recipe"]))}))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def write_bundle(
    folder: Path, name: str, pack: Pack, results: list[tuple[bytes, Effort]], only_fold: int | None = None
) -> Description:
    """`results` follow `pack.recipe.parts`. With `only_fold`, the bundle has the networks that left that fold out."""
    recipe, efforts = pack.recipe, []
    members: list[list[Member]] = [[] for _ in recipe.stages]
    for part, (network, effort) in zip(recipe.parts, results, strict=True):
        if only_fold is None or part.fold in (None, only_fold):
            (folder / f"{part.name}.onnx").write_bytes(network)
            members[part.stage].append(Member(f"{part.name}.onnx", hashlib.sha256(network).hexdigest(), part.view))
            efforts.append(effort)
    stages = tuple(
        Stage(first.network, first.sha256, stage.spacing_mm, stage.multiple, first.view, tuple(others))
        for stage, (first, *others) in zip(recipe.stages, members, strict=True)
    )
    z, y, x = np.median([case.spacing_mm for case in pack.cases], axis=0).round(2).tolist()
    description = Description(
        name,
        pack.outputs,
        stages,
        (z, y, x),
        pack.reach_mm,
        mirror=can_mirror(pack.names) and all(stage.augment == "full" for stage in recipe.stages),
        one_sided=recipe.one_sided,
        interpolation=recipe.interpolation,
        largest_component=recipe.largest_component,
        fit_to_image=recipe.fit_to_image,
    )
    description.write(folder)
    (folder / CARD_NAME).write_text(model_card(description, pack, efforts), encoding="utf-8")
    return description
