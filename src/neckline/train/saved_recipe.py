"""The recipe that a model's folder keeps, as a file that `--recipe` takes."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from neckline.models.bundle import BUILT_IN
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_object
from neckline.outcome.record import RECORD_NAME
from neckline.train.recipe import Recipe, read_recipe

RECIPE_NAME = "recipe.toml"


def passed_on(recipe: Recipe) -> dict[str, Any]:
    """Without the path to the model that it starts from, since a model's folder holds no paths."""
    return asdict(recipe) | {"start_from": recipe.start_from and Path(recipe.start_from).resolve().name}


def write_recipe(folder: Path, recipe: Recipe, reasons: Sequence[str]) -> None:
    content = passed_on(recipe)
    stages = content.pop("stages")
    lines = [*(f"# {reason}" for reason in reasons), "# Triples run z, y, x.", *_assignments(content)]
    for stage in stages:
        lines += ["", "[[stages]]", *_assignments(stage)]
    (folder / RECIPE_NAME).write_text("\n".join(lines) + "\n", encoding="utf-8")


def recipe_of_model(model: str) -> Recipe:
    if model == BUILT_IN.name:
        return read_recipe("standard")
    if (Path(model) / RECIPE_NAME).is_file():
        return read_recipe(str(Path(model) / RECIPE_NAME))
    try:  # earlier releases kept it in the record alone
        return Recipe.restored(read_object(Path(model) / RECORD_NAME)["settings"]["recipe"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RefusedError(
            f"The model to start from is not there, or has no {RECIPE_NAME}. Give `built-in` or a folder that "
            "`neckline train organs` wrote, or add its --recipe."
        ) from error


def _assignments(content: dict[str, Any]) -> list[str]:
    # JSON spells numbers, strings, booleans and lists as TOML does.
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in content.items() if value is not None]
