"""Finished targets, with a reason for every part."""

from dataclasses import dataclass
from typing import Literal

from neckline.geometry import Structure
from neckline.targets.canvas import Canvas
from neckline.targets.case import Case
from neckline.targets.protocol import DOSES, Dose, Rule

CTV_NAMES: dict[Dose, str] = {"high": "CTV_High", "small": "CTV_SmallNode", "mid": "CTV_Mid", "low": "CTV_Low"}


def doses_within(dose: Dose) -> tuple[Dose, ...]:
    """The doses whose volumes a target holds. That of the small nodes stands beside the highest."""
    return (dose,) if dose == "small" else DOSES[: DOSES.index(dose) + 1]


@dataclass(frozen=True, eq=False)
class Step:
    rule: Rule
    dose: Dose
    subject: str  # the structure or lesion that it concerns
    removes: bool
    region: Structure  # what the finished target has, or lacks, through it. Steps may overlap
    on_estimate: bool = False
    on_unknown: bool = False  # it applies because something was not stated


@dataclass(frozen=True)
class Reduction:
    dose: Dose
    around: str
    by: str
    asked_mm: float
    achieved_mm: float  # at its narrowest
    slices_mm: tuple[float, ...]  # z


@dataclass(frozen=True)
class Required:
    name: str
    rule: Rule
    dose: Dose
    state: Literal["covered", "approximated", "missing"]
    share: float  # of it inside the finished target; barriers take the rest
    cut_off: bool = False  # by the end of the scan


@dataclass(frozen=True)
class Gap:
    """Why a target is incomplete."""

    name: str
    cause: str
    dose: Dose


@dataclass(frozen=True, eq=False)
class Promise:
    """A margin, as the checks of the exported file need it."""

    dose: Dose
    around: str
    asked_mm: float
    region: Structure  # before any crop
    excused: Structure  # what uninvaded barriers, critical organs, air and the skin may take from it


@dataclass(frozen=True, eq=False)
class Targets:
    case: Case
    canvas: Canvas
    ctvs: dict[Dose, Structure]  # nested, from the inside out; "small" only if a node was picked
    parts: tuple[Structure, ...]  # primary and nodal
    steps: tuple[Step, ...]
    reductions: tuple[Reduction, ...]
    required: tuple[Required, ...]
    gaps: tuple[Gap, ...]
    promises: tuple[Promise, ...]
    kept: tuple[tuple[str, Dose, str], ...]  # a barrier or organ, the dose whose margin enters it, and why
    measured_from: tuple[str, ...] = ()  # the anatomy that learned targets rest on

    @property
    def names(self) -> dict[Dose, str]:
        """A learned target keeps the name that it was trained under."""
        return CTV_NAMES | {dose: ctv.name for dose, ctv in self.ctvs.items()}
