"""The model card of a learned target."""

from neckline import __version__
from neckline.targets.learned.model import Description
from neckline.train.target.validation import Validation


def model_card(description: Description, validation: Validation) -> str:
    features = description.features
    groups = [
        f"| {group.label} | {group.patients} | {group.volume_cc[0]:g} to {group.volume_cc[1]:g} "
        f"| {description.networks[group.network].threshold:g} |"
        for group in description.groups
    ]
    lines = [
        f"# {description.name}",
        "",
        f"Draws {description.target} from {' and '.join(description.sources)}, within {features.reach_mm:g} mm of the "
        f"tumour. Trained with neckline {__version__}. It is not a cleared medical device: a clinician reviews every "
        "contour.",
        "",
        "## Trained on",
        "",
        "| Group | Patients | Tumour, cc | Threshold |",
        "|---|---|---|---|",
        *groups,
        "",
        f"It measures from: {', '.join(features.maps)}.",
        "",
        "## Validation",
        "",
        *(f"- {line}" for line in validation.summary()),
        "",
        "## Limits",
        "",
        "- It repeats the habits of those who drew its cases, errors included. It follows no guideline.",
        "- Other sites and nodal states are refused. It is for an untreated neck, and knows no T category.",
        "- It was validated against the contours that it learned from, not against outcomes.",
        *(["- It sees the CT, so keep to the use of contrast in its cases."] if features.context else []),
        "- report.html and metrics.csv show patients under pseudonyms. The model works without them.",
    ]
    return "\n".join(lines) + "\n"
