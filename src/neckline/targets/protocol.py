"""A guideline as data: what to add, what to take away, when, and on whose word.

The order of work is not the file's to choose, so no edit can make a crop cut into the tumour.
"""

from dataclasses import dataclass, field
from typing import Literal

from neckline.outcome.settings import Strict

Dose = Literal["high", "small", "mid", "low"]
DOSES: tuple[Dose, ...] = ("high", "small", "mid", "low")
Source = Literal["P", "O", "S", "M", "M?", "R", "L"]
SOURCES: dict[str, str] = {
    "P": "printed in Sjogreen et al. or Cardenas et al.",
    "O": "seen in the opening of the guideline",
    "S": "seen in a summary of the guideline",
    "M": "recalled",
    "M?": "recalled, and unsure",
    "R": "neckline's own recommendation",
    "L": "the clinic's own",
}
CHECKED = ("P", "O", "L")
AIR, OUTSIDE = "air", "outside"  # what a crop may name besides structures
AIR_BELOW_HU = -500
FULL_DOSES = ("high", "small")  # those of gross disease
LEVEL_PREFIX = "LN_Neck_"
_MOST_MM = 50


def within(value: float, low: float, high: float, what: str) -> None:
    if not low <= value <= high:
        raise ValueError(f"{what} runs from {low:g} to {high:g}")


@dataclass(frozen=True)
class When(Strict):
    """All that is given must hold. For a paired structure, it is asked of each side."""

    site: tuple[str, ...] = ()
    t: tuple[Literal[1, 2, 3, 4], ...] = ()
    n_from: Literal[1, 2, 3] | None = None
    primary_side: Literal[True] | None = None
    any_node: Literal[True] | None = None  # on either side
    neck_node: Literal[True] | None = None  # any but a retropharyngeal one
    low_node: Literal[True] | None = None  # below level III
    node_in: tuple[str, ...] = ()  # levels, such as "II"
    node_beside: tuple[str, ...] = ()  # and within 5 mm of one of these levels
    node_over_mm: float | None = None
    ene: Literal[True] | None = None
    invaded: tuple[str, ...] = ()  # any of these structures or places
    invasion_unknown: Literal[True] | None = None


@dataclass(frozen=True, kw_only=True)
class Rule(Strict):
    why: str
    source: Source
    when: tuple[When, ...] = ()  # any of them; always, if there is none


@dataclass(frozen=True, kw_only=True)
class Margin(Rule):
    around: Literal["primary", "nodes"]
    mm: float  # from the GTV
    to: Dose
    lengthwise_mm: float | None = None

    def __post_init__(self) -> None:
        within(self.mm, 0, _MOST_MM, "mm")
        within(self.lengthwise_mm or self.mm, self.mm, _MOST_MM, "lengthwise_mm")
        if self.to == "small" and self.around != "nodes":
            raise ValueError("only nodes can have the dose 'small'")


@dataclass(frozen=True, kw_only=True)
class Region(Rule):
    cover: tuple[str, ...]  # paired structures without their side
    to: Literal["mid", "low"]
    part: Literal["whole", "front", "back", "lower half"] = "whole"
    share: float = 0  # of the front or back, on each slice
    depth_mm: float = 0
    if_involved: bool = False  # only those levels that hold a node
    beyond_nodes_mm: float | None = None  # only the slices this near a node of the same side

    def __post_init__(self) -> None:
        within(self.share, 0, 1, "share")
        within(self.depth_mm, 0, _MOST_MM, "depth_mm")
        within(self.beyond_nodes_mm or 0, 0, _MOST_MM, "beyond_nodes_mm")
        if (self.part in ("front", "back")) != bool(self.share or self.depth_mm):
            raise ValueError("a front or back part, and no other, needs a share or a depth_mm")


@dataclass(frozen=True)
class Landmark(Strict):
    """A point in a slice's box around a structure, or around its covered part."""

    of: str
    outwards: float  # from 0 at the midline's side to 1; an unpaired structure gives a point on each side
    backwards: float
    beside: str | None = None  # only on slices that have this too

    def __post_init__(self) -> None:
        within(self.outwards, 0, 1, "outwards")
        within(self.backwards, 0, 1, "backwards")


@dataclass(frozen=True, kw_only=True)
class Outline(Rule):
    landmarks: tuple[Landmark, ...]
    to: Literal["mid", "low"]
    each_side: bool = False  # a polygon on each side, as there is wherever a condition is given
    up_to: str | None = None  # a landmark's structure, above whose covered part there is no outline
    rounds: Literal[0, 1, 2, 3, 4] = 2  # of Chaikin's smoothing

    def __post_init__(self) -> None:
        if self.up_to not in (None, *(landmark.of for landmark in self.landmarks)):
            raise ValueError("up_to names the structure of one of the landmarks")


@dataclass(frozen=True, kw_only=True)
class Tidy(Rule):
    bridge_mm: float = 0  # gaps up to this wide are closed, on each side of the neck
    thinnest_mm: float = 0  # of what outlines and bridges add
    hole_mm2: float = 0
    speck_cc: float = 0

    def __post_init__(self) -> None:
        within(self.bridge_mm, 0, 20, "bridge_mm")
        within(self.thinnest_mm, 0, 6, "thinnest_mm")
        within(self.hole_mm2, 0, 500, "hole_mm2")
        within(self.speck_cc, 0, 1, "speck_cc")


@dataclass(frozen=True, kw_only=True)
class Crop(Rule):
    remove: tuple[str, ...]
    doses: tuple[Dose, ...] = DOSES
    critical: bool = False  # spared even where invaded; otherwise a barrier, which holds only until it is
    gap_mm: float = 0
    floor_mm: dict[Dose, float] = field(default_factory=dict)  # the margin that stays, whatever it enters

    def __post_init__(self) -> None:
        within(self.gap_mm, 0, 10, "gap_mm")
        for floor_mm in self.floor_mm.values():
            within(floor_mm, 0, _MOST_MM, "floor_mm")
        if not self.doses:
            raise ValueError("doses names at least one")
        if self.gap_mm and {AIR, OUTSIDE} & set(self.remove):
            raise ValueError("gap_mm goes with structures only")


@dataclass(frozen=True, kw_only=True)
class SmallNodes(Rule):
    """Which nodes a physician may pick for the dose 'small'."""

    levels: tuple[str, ...]
    longest_mm: float


@dataclass(frozen=True, kw_only=True)
class Reminder(Rule):
    """What the guideline asks for and no rule can draw. It is told to the physician."""


@dataclass(frozen=True)
class Place(Strict):
    """Somewhere that a tumour may invade, and that is no structure. Unless stated, that is unknown."""

    means: str
    front_of: str | None = None  # a structure whose front holds it, so that a GTV far from there rules it out
    share: float = 1
    holds: tuple[str, ...] = ()  # other places, which are part of it

    def __post_init__(self) -> None:
        within(self.share, 0.05, 1, "share")


@dataclass(frozen=True)
class Protocol(Strict):
    format: Literal[1]
    title: str
    sites: tuple[str, ...] = ()
    near: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by site: a primary lies by one of these
    include: tuple[str, ...] = ()  # files whose places, regions and reminders are added
    places: dict[str, Place] = field(default_factory=dict)
    small_nodes: SmallNodes | None = None
    tidy: Tidy | None = None
    margins: tuple[Margin, ...] = ()
    regions: tuple[Region, ...] = ()
    outlines: tuple[Outline, ...] = ()
    crops: tuple[Crop, ...] = ()
    reminders: tuple[Reminder, ...] = ()

    @property
    def rules(self) -> dict[str, Rule]:
        """By their place in the file."""
        lists = {key: getattr(self, key) for key in ("margins", "regions", "outlines", "crops", "reminders")}
        listed = {f"{key}.{at}": rule for key, rules in lists.items() for at, rule in enumerate(rules, start=1)}
        single = {"small_nodes": self.small_nodes, "tidy": self.tidy}
        return {**listed, **{key: rule for key, rule in single.items() if rule}}
