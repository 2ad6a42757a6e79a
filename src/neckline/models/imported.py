"""A model converted from nnU-Net: a folder with `model.json`, one ONNX network per fold and a model card."""

import hashlib
import json
from dataclasses import asdict, dataclass
from math import prod
from pathlib import Path
from typing import Literal

from neckline.models.bundle import DESCRIPTION_NAME, Triple
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import MAX_WEIGHTS_BYTES, json_object, read_bytes
from neckline.outcome.settings import Strict, validated

IMPORTED_FORMAT = 3
DIRECTIONS = ("SI", "PA", "LR")  # along z, y and x: the way that the coordinate rises, then its opposite
FINEST_MM = 0.1
MAX_WINDOW_VOXELS = 2**26

Order = Literal[0, 1, 3]  # of a spline: nearest, linear or cubic


@dataclass(frozen=True)
class Zoom(Strict):
    """Resampling before nnU-Net's own, with the first and last voxel centres kept. Labels return by nearest voxel."""

    spacing_mm: Triple  # in the order of the orientation's letters, so z, y, x for "SAR"
    order: Order = 1
    whole_hu: bool = True  # fractions are cut off afterwards

    def __post_init__(self) -> None:
        if min(self.spacing_mm) < FINEST_MM:
            raise ValueError(f"spacings start at {FINEST_MM} mm")


@dataclass(frozen=True)
class Handling(Strict):
    """How a model's authors feed it."""

    orientation: str = "SPL"  # where each axis of the array given to nnU-Net runs; this is an axial DICOM stack
    step: float = 0.5  # from one window to the next, as a share of its size
    mirror_axes: tuple[Literal[0, 1, 2], ...] = ()  # of that array; a 2D network ignores the one across its slices
    zoom: Zoom | None = None

    def __post_init__(self) -> None:
        if len(self.orientation) != 3 or not all(set(pair) & set(self.orientation) for pair in DIRECTIONS):
            raise ValueError("an orientation has one letter each of S or I, P or A, and L or R, as in SPL")
        if not 0.1 <= self.step <= 1:
            raise ValueError("the step runs from 0.1 to 1")
        if len(set(self.mirror_axes)) < len(self.mirror_axes):
            raise ValueError("a mirror axis is named twice")


@dataclass(frozen=True)
class Fold(Strict):
    """A network from a normalised window, shaped (1, 1, *window), to a score per output.

    Scores are probabilities in version 1 of nnU-Net, and logits in version 2.
    """

    network: str
    sha256: str

    def __post_init__(self) -> None:
        if Path(self.network).name != self.network:
            raise ValueError("a network must be a file in the model's own folder")


@dataclass(frozen=True)
class Normalisation(Strict):
    """The schemes, by where the mean and deviation come from.

    `fixed`: given here. `z-score`: the scan. `z-score-within`: its voxels between the limits. `range`: its lowest
    value and its range.
    """

    scheme: Literal["fixed", "z-score", "z-score-within", "range"] = "fixed"
    limits_hu: tuple[float, float] | None = None  # values are clipped to these
    mean_hu: float = 0
    deviation_hu: float = 1

    def __post_init__(self) -> None:
        if self.deviation_hu <= 0 or (self.limits_hu and self.limits_hu[0] >= self.limits_hu[1]):
            raise ValueError("the deviation must be positive, and the limits must rise")


@dataclass(frozen=True)
class Resampling(Strict):
    order: Order
    order_across: Order = 0  # between slices, where those are resampled one by one
    by_slice: bool | None = None  # None: where one axis is over three times as coarse as the finest


@dataclass(frozen=True)
class Configuration(Strict):
    """Folds that share a plan. Version 1 normalises after resampling, and version 2 before."""

    name: str
    version: Literal[1, 2]
    folds: tuple[Fold, ...]
    transpose: tuple[int, int, int]  # the axes of the oriented array, in the network's order
    spacing_mm: tuple[float, ...]  # in the network's order; of the last two axes alone, the slices stay as they are
    window: tuple[int, ...]  # of the last two axes alone for a 2D network
    normalisation: Normalisation
    image_resampling: Resampling = Resampling(3)
    score_resampling: Resampling = Resampling(1)

    def __post_init__(self) -> None:
        if not self.folds or sorted(self.transpose) != [0, 1, 2]:
            raise ValueError("a configuration needs a fold, and a transposition of 0, 1 and 2")
        if not {len(self.window), len(self.spacing_mm)} <= {2, 3}:
            raise ValueError("windows and spacings have two or three axes")
        if min(self.spacing_mm) < FINEST_MM or min(self.window) < 1 or prod(self.window) > MAX_WINDOW_VOXELS:
            raise ValueError(f"spacings start at {FINEST_MM} mm, and a window has up to {MAX_WINDOW_VOXELS} voxels")
        if max(self.score_resampling.order, self.score_resampling.order_across) > 1:
            raise ValueError("scores are resampled by nearest voxel or linearly, not by a cubic spline")


@dataclass(frozen=True)
class ImportedDescription(Strict):
    name: str
    labels: dict[int, str]  # raw id to the authors' name, without the background
    configurations: tuple[Configuration, ...]  # their probabilities are averaged
    handling: Handling
    regions: tuple[int, ...] = ()  # the id that each overlapping output paints in turn; if none, output n is id n
    format: int = IMPORTED_FORMAT
    kind: Literal["nnunet"] = "nnunet"

    def __post_init__(self) -> None:
        if not self.labels or not self.configurations:
            raise ValueError("a model needs at least one label and one configuration")
        if len({part.transpose for part in self.configurations}) > 1:
            raise ValueError("configurations that are averaged must transpose alike")
        expected = set(self.regions or range(1, len(self.labels) + 1))
        if set(self.labels) != expected or not all(0 < label < 2**16 for label in self.labels):
            raise ValueError("the labels must be those of the regions, or else count up from 1")

    @property
    def outputs(self) -> int:
        return len(self.regions) or len(self.labels) + 1

    def write(self, folder: Path) -> None:
        (folder / DESCRIPTION_NAME).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class ImportedModel:
    description: ImportedDescription
    folder: Path
    sha256: str  # of the description, which holds those of the networks

    def network(self, fold: Fold) -> bytes:
        """Read and checked only now, since each is 100 MB or more."""
        try:
            onnx = read_bytes(self.folder / fold.network, MAX_WEIGHTS_BYTES)
        except OSError as error:
            raise RefusedError(f"Cannot read the model's {fold.network}. Install or import it again.") from error
        if hashlib.sha256(onnx).hexdigest() != fold.sha256:
            raise RefusedError(
                f"The model's {fold.network} is damaged: its checksum differs. Install or import it again."
            )
        return onnx


def read_imported(folder: Path) -> ImportedModel:
    incomplete = RefusedError(
        f"'{folder.name}' is not a whole imported model: it needs a readable {DESCRIPTION_NAME} of format "
        f"{IMPORTED_FORMAT} and the networks named there. Install or import it again."
    )
    try:
        text = read_bytes(folder / DESCRIPTION_NAME)
        content = json_object(text)
        if content["format"] > IMPORTED_FORMAT:
            raise RefusedError(f"The model has format {content['format']}, from a later release. Upgrade neckline.")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise incomplete from error
    if content["format"] != IMPORTED_FORMAT:
        raise incomplete
    description = validated(content, ImportedDescription, DESCRIPTION_NAME)
    if not all((folder / fold.network).is_file() for part in description.configurations for fold in part.folds):
        raise incomplete
    return ImportedModel(description, folder, hashlib.sha256(text).hexdigest())
