"""The model card that training writes."""

from collections.abc import Sequence

from neckline import __version__
from neckline.models.bundle import Description
from neckline.train.figures import Figures, Table
from neckline.train.loop import Effort
from neckline.train.pack import Pack
from neckline.train.saved_recipe import RECIPE_NAME, passed_on

_UNMEASURED = "**Its accuracy has not been measured.** Test it on cases that it was not trained on before use."


def model_card(
    description: Description,
    pack: Pack,
    efforts: Sequence[Effort],
    figures: Figures | None = None,
    reasons: Sequence[str] = (),
) -> str:
    structures = [[each.name, str(each.cases), f"{each.volume_cc:.1f}", each.origin] for each in pack.outputs]
    files = {member.network for stage in description.stages for member in stage.members}
    parts = [part for part in pack.recipe.parts if f"{part.name}.onnx" in files]
    networks = [
        [
            part.name,
            str(list(pack.recipe.stages[part.stage].spacing_mm)),
            str(effort.steps),
            f"{effort.seconds / 60:.1f}",
        ]
        for part, effort in zip(parts, efforts, strict=False)
    ]
    start = passed_on(pack.recipe)["start_from"]
    blocks = [
        [f"# Model card: {description.name}"],
        [f"Trained by neckline {__version__} on {len(pack.cases)} cases, to draft contours on head-and-neck CT."],
        ["It is not a cleared medical device, and a clinician reviews every contour."],
        ["## Accuracy"],
        *_accuracy(figures or Figures()),
        ["## Training"],
        Table(("Structure", "Cases in which it was drawn", "Median volume, cc", "Origin"), structures).markdown(),
        Table(("Network", "Spacing in z, y, x, mm", "Steps", "Minutes"), networks).markdown(),
        [f"It started from the model `{start}`, whose training cases are not counted here."] if start else [],
        [f"- {reason}" for reason in reasons],
        [f"The settings are in `{RECIPE_NAME}`. SHA-256 of the training data: `{pack.data_sha256()}`"],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _accuracy(figures: Figures) -> list[list[str]]:
    if not (summary := figures.summary()):
        return [[_UNMEASURED]]
    blocks = [summary]
    if figures.held_out:
        blocks.append(figures.held_out_table().markdown())
    if figures.folds:
        blocks.append(figures.folds_table().markdown())
    if figures.curve:
        blocks += [figures.curve_table().markdown(), [figures.advice]]
    limits = [
        "Whole scans were contoured as `neckline contour` does. A missed contour scores 0, and slices of which the",
        "reference says nothing do not count. The references come from the same archive as the training cases, so",
        "these figures say nothing about other scanners or contouring habits. `report.html` has the details.",
    ]
    return [*blocks, limits]
