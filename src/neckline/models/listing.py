"""What an nnU-Net's own files do not tell: where it comes from, where to run it, and what its labels mean here."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neckline.anatomy.catalogue import BODY, Place, side
from neckline.anatomy.template import Choice, Template
from neckline.models.bundle import BUILT_IN, Triple
from neckline.models.imported import Handling
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import is_plain_path
from neckline.outcome.settings import Strict, nearest, read_toml

LISTING_FORMAT = 1
LISTING_NAME = "listing.toml"
SHIPPED = Path(__file__).parent / "open"
BUILT_IN_RANK = 50  # of its networks; its estimates always come last
FOLD = r"[0-9]+|all"
_LONGEST_STRUCTURE_NAME = 60


@dataclass(frozen=True)
class Licence(Strict):
    name: str
    address: str = ""
    terms: str = ""  # in short
    credit: str = ""


@dataclass(frozen=True)
class Published(Strict):
    address: str
    bytes: int  # roughly
    sha256: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"https?://[!-~]+/\w[\w.-]*\.z(ip|\d\d+)", self.address, re.ASCII):
            raise ValueError("an address begins with https://, and ends in the name of a .zip or .z01 file")
        if self.bytes < 1 or not (self.sha256 is None or re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256)):
            raise ValueError("bytes must be positive, and a SHA-256 has 64 hexadecimal digits")

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]


@dataclass(frozen=True)
class Archive(Strict):
    files: tuple[Published, ...]
    folders: tuple[str, ...]  # within it, each with nnU-Net's plans; they are averaged
    folds: tuple[int | str, ...]

    def __post_init__(self) -> None:
        endings = [*(f".z{number:02}" for number in range(1, len(self.files))), ".zip"]
        if [Path(file.name).suffix for file in self.files] != endings:
            raise ValueError("list one .zip file, after its .z01, .z02 and so on if it is split")
        if not self.folders or not all(map(is_plain_path, self.folders)):
            raise ValueError("list at least one folder, as a relative path with / and without ..")
        if not self.folds or not all(re.fullmatch(FOLD, str(fold)) for fold in self.folds):
            raise ValueError('list at least one fold, as a number or "all"')


@dataclass(frozen=True)
class Crop(Strict):
    around: tuple[str, ...] = ()  # structures of the built-in model; by default the head and neck
    margin_mm: Triple = (150, 100, 30)  # x, y, z

    def __post_init__(self) -> None:
        if not all(0 <= margin <= 2000 for margin in self.margin_mm):
            raise ValueError("margins run from 0 to 2000 mm")


@dataclass(frozen=True)
class CleanUp(Strict):
    largest_piece: tuple[str, ...] = ()  # labels that keep no other
    one_per_slice: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()  # two groups of labels: the larger wins
    least_slice_voxels: int = 0  # of all labels together
    least_bottom_share: float = 0  # of the slice above
    least_piece_share: float = 0  # of a structure's largest piece

    def __post_init__(self) -> None:
        if not (0 <= self.least_bottom_share < 1 and 0 <= self.least_piece_share <= 1):
            raise ValueError("a share lies between 0 and 1")
        if not all(all(groups) for groups in self.one_per_slice):
            raise ValueError("each group of one_per_slice needs a label")


@dataclass(frozen=True)
class Part(Strict):
    """How one structure is made from the model's labels."""

    labels: tuple[str, ...]  # joined
    rank: int | None = None
    on_request: bool = False
    own_side: bool = False  # the labels hold both sides, and are divided at the midline
    down_to: str | None = None  # the structure whose lowest slice is its lowest
    below: str | None = None  # the structure under whose lowest slice it begins
    fill_holes: bool = False  # on each axial slice
    clear_of: tuple[str, ...] = ()
    place: Place | None = None  # for the check, where the catalogue has none

    def __post_init__(self) -> None:
        if not self.labels or (self.down_to and self.below):
            raise ValueError("a structure needs a label, and takes down_to or below but not both")

    @property
    def is_divided(self) -> bool:
        return bool(self.own_side or self.down_to or self.below)


@dataclass(frozen=True)
class Listing(Strict):
    format: int
    name: str
    labels: dict[int, str]  # id to name, as the model's authors publish them
    structures: dict[str, Part]
    title: str = ""
    rank: int = 5  # the lowest wins
    notes: tuple[str, ...] = ()
    licence: Licence | None = None
    archive: Archive | None = None
    handling: Handling | None = None  # by default that of nnU-Net's plans
    crop: Crop = field(default_factory=Crop)
    clean_up: CleanUp = field(default_factory=CleanUp)

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.archive and not self.licence:
            raise ValueError("a model to download needs a [licence]")
        if len(self.ids) < len(self.labels):
            raise ValueError("two labels share a name")
        rivals = [label for groups in self.clean_up.one_per_slice for group in groups for label in group]
        used = [label for part in self.structures.values() for label in part.labels]
        for label in (*used, *rivals, *self.clean_up.largest_piece):
            if label not in self.ids:
                raise ValueError(f"'{label}' is not under [labels]")
        check_structure_names(list(self.structures))
        for name, part in self.structures.items():
            if part.own_side and not side(name):
                raise ValueError(f"{name} has own_side, so its name must end in _L or _R")

    @property
    def ids(self) -> dict[str, int]:
        return {name: label for label, name in self.labels.items()}

    def rank_of(self, name: str) -> int:
        own = self.structures[name].rank
        return self.rank if own is None else own


@dataclass(frozen=True)
class _Outline:
    format: int  # read first, since a later format may have other settings
    handling: Any = None


def check_name(name: str) -> None:
    """It names a folder, also on Windows."""
    is_taken = name == BUILT_IN.name or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name)
    if is_taken or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}", name):
        raise ValueError("a model's name has up to 48 small letters, digits, - and _, and is no reserved word")


def check_structure_names(names: list[str]) -> None:
    Template(tuple(Choice(name, name) for name in names), longest_name=_LONGEST_STRUCTURE_NAME)
    if any(name != name.strip() or name.casefold() == BODY.casefold() for name in names):
        raise ValueError(f"{BODY} always comes from the image, and a name has no spaces around it")


def read_listing(path: Path) -> Listing:
    if (found := read_toml(path, _Outline).format) > LISTING_FORMAT:
        raise RefusedError(f"{path.name} has format {found}, from a later release. Upgrade neckline.")
    return read_toml(path, Listing)


def states_orientation(path: Path) -> bool:
    """Of a valid listing. `Handling` has a default, which must not take the place of the model's own."""
    return "orientation" in (read_toml(path, _Outline).handling or ())


def shipped_listings() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def listing_path(name: str | Path) -> Path:
    """Of an open model by its name, or a user's own file."""
    shipped = shipped_listings()
    if path := shipped.get(str(name).casefold()):
        return path
    if Path(name).suffix.casefold() == ".toml":
        return Path(name)
    raise RefusedError(
        f"No open model is named '{name}'. The nearest are {', '.join(nearest(str(name), list(shipped)))}. "
        "A listing of your own ends in .toml."
    )
