"""Whether a study may go on from its earlier result without --overwrite: only to add the patients that had failed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neckline.outcome.errors import RefusedError
from neckline.outcome.record import is_as_written, read_record, recorded_outputs
from neckline.study.measured import Measured
from neckline.study.measuring import sha256_of
from neckline.study.plan import StudyPlan


@dataclass(frozen=True)
class Recipe:
    """What a result rests on."""

    plan_sha256: str
    patients: dict[str, str | None]  # each one's own recipe, or None for one that failed

    def noted(self) -> dict[str, Any]:
        return {"recipe": vars(self)}

    def refuse_unless_it_holds(self, patients: Collection[str], unchanged: Mapping[str, Measured]) -> None:
        if self.patients != recipes(patients, {key: each for key, each in unchanged.items() if self.patients.get(key)}):
            raise _another("other patients, files or names")


def recipes(patients: Collection[str], measured: Mapping[str, Measured]) -> dict[str, str | None]:
    return {key: measured[key].recipe_sha256 if key in measured else None for key in patients}


def plan_sha256(plan: StudyPlan, export: bool) -> str:
    """What the files of aliases and tolerances say is part of each patient's recipe."""
    return sha256_of(replace(plan, folder="", aliases="", tolerances=""), export)


def earlier_recipe(out: Path, plan_sha256: str) -> Recipe | None:
    """None if there is no result yet."""
    if not recorded_outputs(out):
        return None
    noted = read_record(out).get("results", {}).get("recipe", {})
    if noted.get("plan_sha256") != plan_sha256 or not isinstance(noted.get("patients"), dict):
        raise _another("other settings")
    if not is_as_written(out):
        raise _another("files that were edited or removed since")
    return Recipe(plan_sha256, noted["patients"])


def _another(difference: str) -> RefusedError:
    return RefusedError(
        f"The output folder already holds a result, with {difference}. Choose another, or add --overwrite."
    )
