"""A model on disk: a folder with `model.json`, an ONNX network per stage, a model card and perhaps an atlas."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from neckline.anatomy.catalogue import can_mirror
from neckline.models.atlas import RULES_NAME, Atlas, read_atlas
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, validated

BUNDLE_FORMAT = 1
DESCRIPTION_NAME = "model.json"
CARD_NAME = "model-card.md"
BUILT_IN = Path(__file__).parent / "built-in"

Triple = tuple[float, float, float]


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
class Stage(Strict):
    """A network from HU, shaped (1, 1, z, y, x) on an axial grid, to one logit per output."""

    network: str
    sha256: str
    spacing_mm: Triple  # z, y, x
    multiple: tuple[int, int, int]  # the input's shape must be divisible by this

    def __post_init__(self) -> None:
        if Path(self.network).name != self.network:
            raise ValueError("a network must be a file in the model's own folder")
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
    format: int = BUNDLE_FORMAT

    def __post_init__(self) -> None:
        if not self.outputs or not self.stages:
            raise ValueError("a model needs at least one output and one stage")
        if len(set(self.names)) < len(self.names):
            raise ValueError("two outputs share a name")
        if self.mirror and not can_mirror(self.names):
            raise ValueError("mirroring needs both sides of each paired structure")

    @property
    def names(self) -> list[str]:
        return [output.name for output in self.outputs]

    def write(self, folder: Path) -> None:
        (folder / DESCRIPTION_NAME).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class Bundle:
    description: Description
    networks: tuple[bytes, ...]  # one per stage
    sha256: str  # of the description and the atlas's rules, which hold those of the other files
    atlas: Atlas | None = None
    detail: "Bundle | None" = None  # the atlas's own

    @property
    def names(self) -> list[str]:
        """All that it can draw."""
        return [*self.description.names, *(self.atlas.structures if self.atlas else ())]


def read_bundle(folder: Path = BUILT_IN) -> Bundle:
    try:
        text = (folder / DESCRIPTION_NAME).read_bytes()
        content = json.loads(text)
        if content["format"] != BUNDLE_FORMAT:
            raise RefusedError(f"The model has format {content['format']}, from a later release. Upgrade neckline.")
        description = validated(content, Description, DESCRIPTION_NAME)
        networks = tuple((folder / stage.network).read_bytes() for stage in description.stages)
        if atlas := read_atlas(folder):
            text += (folder / RULES_NAME).read_bytes()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RefusedError(
            f"'{folder.name}' is not a whole model: it needs a readable {DESCRIPTION_NAME} and the networks named "
            "there. Give the folder that `neckline train organs` wrote, or `built-in`."
        ) from error
    for stage, network in zip(description.stages, networks, strict=True):
        if hashlib.sha256(network).hexdigest() != stage.sha256:
            raise RefusedError(f"The model's {stage.network} is damaged: its checksum differs. Copy the model again.")
    detail = read_bundle(folder / atlas.rules.detail.folder) if atlas and atlas.rules.detail else None
    sha256 = hashlib.sha256(text + (detail.sha256.encode() if detail else b"")).hexdigest()
    return Bundle(description, networks, sha256, atlas, detail)
