"""The models of a run, as `run.json` holds them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from neckline.models.bundle import Bundle
from neckline.segment.organs import Organ

if TYPE_CHECKING:
    from neckline.segment.attempts import Attempt


def models_summary(
    bundles: Sequence[Bundle], attempts: Sequence[Attempt], used: Sequence[Organ]
) -> list[dict[str, Any]]:
    """The bundles, then each imported model that ran. `used` includes what only shaped a target."""
    models: list[dict[str, Any]] = [{"name": each.description.name, "sha256": each.sha256} for each in bundles]
    for attempt in attempts:
        model, licence = attempt.model, attempt.model.listing.licence
        models.append({"name": model.name, "sha256": model.sha256, "withheld_for": attempt.verdict.faults})
        models[-1] |= {"licence": licence.name, "credit": licence.credit} if licence else {}
    drawn = [organ for organ in used if organ.structure]
    return [each | {"drew": [organ.name for organ in drawn if organ.source == each["name"]]} for each in models]
