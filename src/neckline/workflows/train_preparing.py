"""From the user's folder and options to a pack, with the reasons for its recipe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from neckline.geometry import Scan, Structure
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress
from neckline.train.configure import Design, Request, configured, with_design
from neckline.train.fingerprint import fingerprint
from neckline.train.hardware import this_machine
from neckline.train.pack import Pack, read_pack
from neckline.train.recipe import Recipe, read_recipe
from neckline.train.saved_recipe import recipe_of_model

if TYPE_CHECKING:
    from neckline.train.sources import Source

PACK_NAME = "pack.npz"
AUTO = "auto"
_SURVEYED = 24  # cases; medians hardly change with more


@dataclass(frozen=True)
class Choices:
    """They win over the recipe's own."""

    recipe: str | None = None
    structures: Sequence[str] = ()
    aliases: Path | None = None
    minutes: float | None = None
    folds: int | None = None
    design: Design | None = None
    start_from: str | None = None

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < float("inf"):
            raise RefusedError("--minutes must be more than 0.")
        if self.folds is not None and not 1 <= self.folds <= 10:
            raise RefusedError("--folds runs from 1 to 10.")


@dataclass(frozen=True, eq=False)
class Prepared:
    pack: Pack
    reasons: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)  # of the pack's cases; none if it came as a file
    held_out: list[Source] = field(default_factory=list)


def need_torch(job: str = "Training") -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise RefusedError(f'{job} needs PyTorch. In the neckline folder, run: pip install ".[train]"')


def stored(folder: Path, choices: Choices) -> Prepared:
    if choices.recipe or choices.structures or choices.aliases or choices.folds or choices.design:
        raise RefusedError("A pack holds its own recipe and structures. Give those options to `neckline train pack`.")
    pack = read_pack(folder / PACK_NAME)
    return Prepared(replace(pack, recipe=replace(pack.recipe, start_from=choices.start_from or pack.recipe.start_from)))


def prepared(folder: Path, choices: Choices, progress: Progress) -> Prepared:
    # Imported late: training from a pack runs on machines without the file-format libraries.
    from neckline.anatomy.names import NameMatcher
    from neckline.train.cases import read_cases
    from neckline.train.sources import find_sources

    given, matcher = (
        None if choices.recipe in (None, AUTO) else read_recipe(choices.recipe),
        NameMatcher(choices.aliases),
    )
    names = choices.structures or (given.structures if given else ())
    wanted = tuple(dict.fromkeys(matcher.match(name) or name for name in names))
    sources = find_sources(folder, wanted, matcher)
    progress("Surveying cases", 0)
    recipe, reasons = (given, []) if given else _chosen(sources, choices)
    read = read_cases(sources, _overridden(recipe, wanted, choices), progress)
    return Prepared(read.pack, reasons, read.findings, read.sources, [each for each in sources if each.held_out])


def _chosen(sources: list[Source], choices: Choices) -> tuple[Recipe, list[str]]:
    need_torch()
    start = recipe_of_model(choices.start_from) if choices.start_from else None
    if start and choices.design not in (None, start.stages[-1].design):
        raise RefusedError(f"The model to start from has the design {start.stages[-1].design}. Leave out --design.")
    data = fingerprint(_sample([source for source in sources if not source.held_out]))
    if data is None:
        return read_recipe("quick"), []  # reading the cases will say what is wrong with them
    return configured(data, this_machine(), Request(choices.minutes, choices.folds or 1, choices.design, start))


def _sample(sources: list[Source]) -> Iterator[tuple[Scan, list[Structure]]]:
    """Spread over the cases, since their order is often that of years or scanners."""
    stride, count = -(-len(sources) // _SURVEYED), 0
    for source in (each for start in range(stride) for each in sources[start::stride]):
        with suppress(RefusedError):
            case = source.read()
            if organs := [organ for organ in case.organs.values() if not organ.is_empty]:
                count += 1
                yield case.scan, organs
        if count == _SURVEYED:
            return


def _overridden(recipe: Recipe, structures: tuple[str, ...], choices: Choices) -> Recipe:
    *first, last = recipe.stages
    try:
        stages = (*first, with_design(last, choices.design or last.design))
    except ValueError as error:
        raise RefusedError(f"The recipe does not suit --design {choices.design}: {error}.") from error
    folds, start_from = choices.folds or recipe.folds, choices.start_from or recipe.start_from
    return replace(recipe, stages=stages, structures=structures, folds=folds, start_from=start_from)
