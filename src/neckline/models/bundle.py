"""A model on disk: a folder with `model.json`, ONNX networks, a model card and perhaps an atlas."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from neckline.anatomy.catalogue import can_mirror, side
from neckline.geometry.resample import Interpolation
from neckline.models.atlas import RULES_NAME, Atlas, read_atlas
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import MAX_WEIGHTS_BYTES, json_object, read_bytes
from neckline.outcome.settings import Strict, validated

BUNDLE_FORMATS = (1, 2)
_FORMAT_2_KEYS = {"view", "others", "one_sided", "interpolation", "largest_component", "fit_to_image"}
DESCRIPTION_NAME = "model.json"
CARD_NAME = "model-card.md"
TARGET_KIND = "target"
BUILT_IN = Path(__file__).parent / "built-in"

Triple = tuple[float, float, float]
View = Literal["3d", "axial", "coronal", "sagittal"]
VIEW_AXES: dict[View, int | None] = {"3d": None, "axial": 0, "coronal": 1, "sagittal": 2}  # across the slices


@dataclass(frozen=True)
class Output(Strict):
    """A structure that the networks draw, and how it lay in the training cases once those were aligned."""

    name: str
    volume_cc: float  # the median
    landmark_mm: Triple  # (x, y, z) of its usual landmark
    spread_mm: Triple  # the landmark's standard deviation
    cases: int
    origin: Literal["predicted", "estimated"] = "predicted"


@dataclass(frozen=True)
class Member(Strict):
    """A network from HU on an axial grid to one logit per output.

    Its input is shaped (1, 1, z, y, x), or for a 2D view (slices, 1, rows, columns), with the axes in the same order.
    """

    network: str
    sha256: str
    view: View = "3d"

    def __post_init__(self) -> None:
        if Path(self.network).name != self.network:
            raise ValueError("a network must be a file in the model's own folder")


@dataclass(frozen=True)
class Stage(Strict):
    """One or more networks. Those of one view are averaged, and the views then vote."""

    network: str
    sha256: str
    spacing_mm: Triple  # z, y, x
    multiple: tuple[int, int, int]  # the input's shape must be divisible by this
    view: View = "3d"
    others: tuple[Member, ...] = ()

    @property
    def members(self) -> tuple[Member, ...]:
        return Member(self.network, self.sha256, self.view), *self.others

    def __post_init__(self) -> None:
        if len({member.network for member in self.members}) < len(self.members):
            raise ValueError("a stage names a network twice")
        if len({member.view for member in self.members}) not in (1, 3):
            raise ValueError("a stage has one view, or three that vote")
        if min(self.spacing_mm) < 0.2 or not all(1 <= step <= 128 for step in self.multiple):
            raise ValueError("spacings start at 0.2 mm, and multiples run from 1 to 128")


@dataclass(frozen=True)
class Description(Strict):
    name: str
    outputs: tuple[Output, ...]
    stages: tuple[Stage, ...]  # the first searches the whole scan; the last draws, in the region that was found
    blur_mm: Triple  # finer scans are smoothed to the resolution of the training data
    reach_mm: tuple[Triple, Triple]  # the corners of the block that held every training contour
    mirror: bool  # average with the mirrored scan
    format: int = 1
    one_sided: bool = False  # the networks lack the right structures, which are drawn on the mirrored scan
    interpolation: Interpolation = "linear"
    largest_component: bool = True
    fit_to_image: bool = True

    def __post_init__(self) -> None:
        if not self.outputs or not self.stages:
            raise ValueError("a model needs at least one output and one stage")
        if len(set(self.names)) < len(self.names):
            raise ValueError("two outputs share a name")
        if (self.mirror or self.one_sided) and not can_mirror(self.names):
            raise ValueError("mirroring needs both sides of each paired structure")

    @property
    def names(self) -> list[str]:
        return [output.name for output in self.outputs]

    def write(self, folder: Path) -> None:
        """As format 1, which earlier releases read too, unless something of format 2 is used."""
        content, stages = _without_defaults(self), [_without_defaults(stage) for stage in self.stages]
        content |= {"stages": stages, "format": 1}
        if any(part.keys() & _FORMAT_2_KEYS for part in (content, *stages)):
            content["format"] = 2
        (folder / DESCRIPTION_NAME).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def learned_names(names: list[str], one_sided: bool) -> list[str]:
    """The structures that have a channel in the networks."""
    return [name for name in names if not one_sided or side(name) >= 0]


def _without_defaults(value: Description | Stage) -> dict[str, Any]:
    content = asdict(value)
    return {field.name: content[field.name] for field in fields(value) if content[field.name] != field.default}


@dataclass(frozen=True)
class Bundle:
    description: Description
    networks: dict[str, bytes]  # by file name
    sha256: str  # of the description and the atlas's rules, which hold those of the other files
    atlas: Atlas | None = None
    detail: "Bundle | None" = None  # the atlas's own

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def names(self) -> list[str]:
        """All that it can draw."""
        return [*self.description.names, *(self.atlas.structures if self.atlas else ())]


def read_bundle(folder: Path = BUILT_IN) -> Bundle:
    try:
        text = read_bytes(folder / DESCRIPTION_NAME)
        content = json_object(text)
        if content.get("kind") == TARGET_KIND:
            raise RefusedError(f"'{folder.name}' draws a target, not anatomy. Use it with `neckline targets --model`.")
        if content["format"] not in BUNDLE_FORMATS:
            raise RefusedError(f"The model has format {content['format']}, from a later release. Upgrade neckline.")
        description = validated(content, Description, DESCRIPTION_NAME)
        members = [member for stage in description.stages for member in stage.members]
        networks = {member.network: read_bytes(folder / member.network, MAX_WEIGHTS_BYTES) for member in members}
        if atlas := read_atlas(folder):
            text += (folder / RULES_NAME).read_bytes()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RefusedError(
            f"'{folder.name}' is not a whole model: it needs a readable {DESCRIPTION_NAME} and the networks named "
            "there. Give the folder that `neckline train organs` wrote, or `built-in`."
        ) from error
    for member in members:
        if hashlib.sha256(networks[member.network]).hexdigest() != member.sha256:
            raise RefusedError(f"The model's {member.network} is damaged: its checksum differs. Copy the model again.")
    detail = read_bundle(folder / atlas.rules.detail.folder) if atlas and atlas.rules.detail else None
    sha256 = hashlib.sha256(text + (detail.sha256.encode() if detail else b"")).hexdigest()
    return Bundle(description, networks, sha256, atlas, detail)
