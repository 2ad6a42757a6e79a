"""The model card that training writes."""

from neckline import __version__
from neckline.models.bundle import Description
from neckline.train.loop import Effort
from neckline.train.pack import Pack


def model_card(description: Description, pack: Pack, efforts: list[Effort]) -> str:
    structures = [
        f"| {output.name} | {output.cases} | {output.volume_cc:.1f} | {output.origin} |" for output in pack.outputs
    ]
    stages = [
        f"| {stage.network} | {list(stage.spacing_mm)} | {effort.steps} | {effort.seconds / 60:.1f} |"
        for stage, effort in zip(description.stages, efforts, strict=True)
    ]
    lines = [
        f"# Model card: {description.name}",
        "",
        f"Trained by neckline {__version__} on {len(pack.cases)} cases, to draft contours on head-and-neck CT.",
        "",
        "**Its accuracy has not been measured.** Test it on cases that it was not trained on before use. It is not a",
        "cleared medical device, and a clinician reviews every contour.",
        "",
        "| Structure | Cases in which it was drawn | Median volume, cc | Origin |",
        "|---|---|---|---|",
        *structures,
        "",
        "| Network | Spacing in z, y, x, mm | Steps | Minutes |",
        "|---|---|---|---|",
        *stages,
        "",
        f"SHA-256 of the training data: `{pack.data_sha256()}`",
    ]
    return "\n".join(lines) + "\n"
