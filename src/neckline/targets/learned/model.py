"""A learned target on disk: a folder with `model.json`, the weights of its networks, and a model card."""

import hashlib
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from neckline.io.arrays import open_arrays
from neckline.io.guards import refusing
from neckline.models.bundle import DESCRIPTION_NAME, TARGET_KIND
from neckline.models.perceptron import Activation, Perceptron
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import json_object, read_bytes
from neckline.outcome.settings import Strict, validated
from neckline.targets.learned.encoding import about_anatomy
from neckline.targets.learned.settings import Features, Shaping
from neckline.targets.protocol import Crop, Dose, within

FORMAT = 3
WEIGHTS_NAME = "weights.npz"
# It leaves room for the mark of an estimate, and is safe as a file name: no device of Windows, no other file of a case.
NAME_PATTERN = r"(?!(?i:con|prn|aux|nul|com\d|lpt\d|ct|dose)$)[A-Za-z][A-Za-z0-9_+-]{0,14}"

Range = tuple[float, float]


@dataclass(frozen=True)
class Network(Strict):
    activation: Activation
    layers: int
    mirror: bool
    threshold: float

    def __post_init__(self) -> None:
        within(self.threshold, 0, 1, "threshold")


@dataclass(frozen=True)
class Group(Strict):
    """Cases that the model was trained on, and so may be used for."""

    site: str | None  # None if it was not stated
    has_nodes: bool | None  # None if the GTVs did not tell nodes from the primary
    patients: int
    network: int  # counting from 0; groups may share one
    volume_cc: Range  # of the tumour
    place_mm: dict[str, Range]  # by map, how far the primary lay from it
    pixel_mm: Range = (0, 100)  # of the scans
    caveat: str = ""  # if a margin did better here, although the model won over all groups

    @property
    def label(self) -> str:
        return group_label(self.site, self.has_nodes)


@dataclass(frozen=True)
class Description(Strict):
    name: str
    target: str  # the name of what it draws
    sources: tuple[str, ...]  # the names that it was trained from
    features: Features
    shaping: Shaping
    crops: tuple[Crop, ...]
    groups: tuple[Group, ...]
    networks: tuple[Network, ...]
    beats_margins: bool
    verdict: str
    anatomy_sha256: str = ""  # of the built-in model, which gave the anatomy that its cases lacked
    sha256: str = ""  # of the weights
    format: Literal[3] = 3
    kind: Literal["target"] = "target"

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME_PATTERN, self.target):
            raise ValueError("the target's name has up to 15 letters, digits, _, + and -, and begins with a letter")
        if not self.groups or not all(0 <= group.network < len(self.networks) for group in self.groups):
            raise ValueError("a model has one or more groups, each with one of its networks")

    @property
    def dose(self) -> Dose:
        return dose_of(self.target)

    @property
    def is_whole(self) -> bool:
        return self.groups[0].has_nodes is None

    @property
    def sites(self) -> list[str]:
        return list(dict.fromkeys(group.site for group in self.groups if group.site))


@dataclass(frozen=True, eq=False)
class TargetModel:
    description: Description
    networks: tuple[Perceptron, ...]
    sha256: str = ""  # of the description, which holds that of the weights


def group_label(site: str | None, has_nodes: bool | None) -> str:
    parts = [site, {True: "node-positive", False: "node-negative", None: None}[has_nodes]]
    return ", ".join(filter(None, parts)) or "all cases"


def dose_of(target: str) -> Dose:
    """A name that tells no level counts as the highest, from which crops take least."""
    doses: tuple[Dose, ...] = ("mid", "low")
    return next((dose for dose in doses if target.lower().endswith(f"_{dose}")), "high")


def write_target_model(folder: Path, description: Description, networks: Sequence[Perceptron]) -> None:
    arrays = {
        f"{kind}-{number}-{depth}": values
        for number, network in enumerate(networks)
        for depth, layer in enumerate(network.layers)
        for kind, values in zip(("weights", "biases"), layer, strict=True)
    }
    np.savez(folder / WEIGHTS_NAME, **arrays)  # type: ignore[arg-type]
    content = asdict(description) | {"sha256": hashlib.sha256((folder / WEIGHTS_NAME).read_bytes()).hexdigest()}
    (folder / DESCRIPTION_NAME).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_target_model(folder: Path) -> TargetModel:
    remedy = "Give the folder that `neckline train target` wrote."
    with refusing(f"'{folder.name}' is not a whole model: it needs {DESCRIPTION_NAME} and {WEIGHTS_NAME}. {remedy}"):
        content = json_object(text := read_bytes(folder / DESCRIPTION_NAME))
        if content["format"] > FORMAT:
            raise RefusedError(f"The model has format {content['format']}, from a later release. Upgrade neckline.")
        if content.get("kind") != TARGET_KIND:
            raise RefusedError(f"'{folder.name}' draws anatomy, not a target. Give it with --anatomy-model. {remedy}")
        description, weights = validated(content, Description, DESCRIPTION_NAME), read_bytes(folder / WEIGHTS_NAME)
        if hashlib.sha256(weights).hexdigest() != description.sha256:
            raise RefusedError(f"The model's {WEIGHTS_NAME} is damaged: its checksum differs. Copy the model again.")
        with open_arrays(io.BytesIO(weights)) as stored:
            networks = tuple(
                Perceptron(
                    tuple((stored[f"weights-{at}-{n}"], stored[f"biases-{at}-{n}"]) for n in range(network.layers)),
                    network.activation,
                )
                for at, network in enumerate(description.networks)
            )
        if any(len(network.layers[0][0]) != len(about_anatomy(description.features)) for network in networks):
            raise RefusedError(f"The features in the model's {DESCRIPTION_NAME} were changed. Copy the model again.")
    return TargetModel(description, networks, hashlib.sha256(text).hexdigest())
