"""What a study is to do, as its TOML file says. Everything but the reference has a default."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.anatomy.names_standard import standard_name
from neckline.metrics.settings import MetricSettings, chosen_tolerances
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, read_toml
from neckline.study.measures import MEASURES

PLAN_NAME = "study.toml"
DEFAULT_LIMITS = "default"


@dataclass(frozen=True)
class SourcePlan(Strict):
    prefix: str = ""
    suffix: str = ""
    version: str = ""  # for the report
    partial: bool = False  # asked to contour only some patients, as a second observer is
    leave_out: bool = False


@dataclass(frozen=True)
class StudyPlan(Strict):
    format: Literal[1] = 1
    title: str = "Contour study"
    reference: str = ""
    folder: str = "."  # of the patients, from the TOML file's own
    ct: str = ""  # its name in each patient's folder, where that is not evident
    dose: str = ""
    aliases: str = ""  # a clinic's alias file
    ignore_frame: bool = False
    structures: tuple[str, ...] = ()  # by default, all that can be compared
    sources: dict[str, SourcePlan] = field(default_factory=dict)
    unions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    limits: dict[str, dict[str, float]] = field(default_factory=dict)
    required_share: float = 0.8  # of patients within the limits
    # Two people reach a Dice of 0.99 on these, because an intensity threshold finds their edge.
    sharp_edged: tuple[str, ...] = ("Brain", "Lung_L", "Lung_R", "Lungs", "Body")
    tolerances: str = ""  # a clinic's file of them
    tolerance_mm: float | None = None
    lattice: bool = False
    shared_slices: bool = False
    per_slice: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.required_share < 1:
            raise ValueError("required_share must lie between 0 and 1, such as 0.8")
        for structure, limits in self.limits.items():
            for column, limit in limits.items():
                _check_limit(structure, column, limit)
        affixes = [(each.prefix.casefold(), each.suffix.casefold()) for each in self.sources.values()]
        if any(affixes.count(affix) > 1 for affix in affixes if any(affix)):
            raise ValueError("two sources have the same prefix and suffix")

    def source(self, name: str) -> SourcePlan:
        return next((each for key, each in self.sources.items() if key.casefold() == name.casefold()), SourcePlan())

    def metric_settings(self, home: Path) -> MetricSettings:
        tolerances = chosen_tolerances(home / self.tolerances if self.tolerances else None, self.tolerance_mm)
        return MetricSettings(tolerances, self.lattice, self.shared_slices, self.per_slice)

    def limits_of(self, structure: str) -> dict[str, float]:
        """Its own, else those for both sides, else the default ones."""
        limits = {name.casefold(): each for name, each in self.limits.items()}
        return next((limits[key] for key in limit_keys(structure) if key in limits), {})


def limit_keys(structure: str) -> tuple[str, ...]:
    name = structure.casefold()
    return name, name[:-2] if name.endswith(("_l", "_r")) else name, DEFAULT_LIMITS


def read_plan(study: Path, overrides: Mapping[str, Any]) -> tuple[StudyPlan, Path]:
    """From a TOML file, or a folder that may hold one. Also the folder that the plan's paths start from."""
    if not study.exists():
        raise RefusedError("The study's path does not exist. Check its spelling.")
    if not study.is_dir() and study.suffix.lower() != ".toml":
        raise RefusedError("A study is a folder of patients or a TOML file. For one pair, use `neckline compare`.")
    file = study / PLAN_NAME if study.is_dir() else study
    plan = read_toml(file, StudyPlan) if file.exists() else StudyPlan()
    plan = replace(plan, **overrides)
    if not plan.reference:
        raise RefusedError("Say which source the others are compared with: add --reference SOURCE.")
    if plan.source(plan.reference).leave_out:
        raise RefusedError(f"{file.name} leaves out {plan.reference}, which is the reference. Choose another.")
    if not (file.parent / plan.folder).is_dir():
        raise RefusedError(f"The `folder` in {file.name} does not exist. Give it as seen from that file.")
    return plan, file.parent


def with_standard_names(plan: StudyPlan, matcher: NameMatcher) -> StudyPlan:
    """The plan may call a structure whatever a source may. Unions and patterns keep their names."""
    unions = {alias_key(name): name for name in plan.unions}

    def standard(name: str) -> str:
        is_pattern = not set("*?[").isdisjoint(name)
        return unions.get(alias_key(name)) or (None if is_pattern else matcher.match(name)) or name

    def of_limits(name: str) -> str:
        left = matcher.match(f"{name} left") or ""
        is_both_sides = left.endswith("_L") and standard(name) in (name, left[:-2]) and not standard_name(name)
        return left[:-2] if is_both_sides and alias_key(name) not in unions else standard(name)

    spellings: dict[str, str] = {}
    for name in plan.limits:
        if (first := spellings.setdefault(of_limits(name).casefold(), name)) != name:
            raise RefusedError(f"The limits for {first} and for {name} are about one structure. Keep one set.")
    return replace(
        plan,
        structures=tuple(map(standard, plan.structures)),
        sharp_edged=tuple(map(standard, plan.sharp_edged)),
        unions={name: tuple(map(standard, members)) for name, members in plan.unions.items()},
        limits={of_limits(name): limits for name, limits in plan.limits.items()},
    )


def _check_limit(structure: str, column: str, limit: float) -> None:
    if column not in MEASURES:
        raise ValueError(f"the limits of {structure} name {column}, which is none of {', '.join(MEASURES)}")
    if limit < 0 or (MEASURES[column].is_share and limit > 1):
        raise ValueError(f"{column} of {structure} must be {'0 to 1' if MEASURES[column].is_share else '0 or more'}")
