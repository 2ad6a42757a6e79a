"""From cases with GTVs and a drawn target to a model of that target, and its validation."""

import math
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.io.tables import write_csv
from neckline.models.bundle import BUILT_IN, CARD_NAME
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity, most_urgent_first
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.report.learned import write_learned_report
from neckline.report.learned_tables import metrics_table
from neckline.targets.gtvs import role_of
from neckline.targets.learned.building import guarding_protocol
from neckline.targets.learned.model import NAME_PATTERN, Description, dose_of, write_target_model
from neckline.targets.learned.naming import SURE_GTVS
from neckline.targets.learned.settings import MOST_REACH_MM
from neckline.targets.protocol import Crop
from neckline.targets.protocol_files import read_protocol
from neckline.targets.staging import spelt
from neckline.train.patients import by_true_patient
from neckline.train.saved_recipe import RECIPE_NAME
from neckline.train.sources import Source
from neckline.train.target.card import model_card
from neckline.train.target.examples import Example
from neckline.train.target.model import LEAST_PATIENTS, Task, train_model
from neckline.train.target.recipe import Recipe, read_recipe, recipe_path
from neckline.train.target.store import Store
from neckline.train.target.validation import Validation
from neckline.workflows.contouring import Settings
from neckline.workflows.train_target_cases import LacksStructureError, Reader
from neckline.workflows.train_target_sources import Offered, offered_cases, read_sites

_USUAL_SHARE = 0.95  # of the cases, whose targets the reach must hold
_SPARE_MM = 10
_NO_SITE = "site in the table"
_ABOUT_ROWS = "A row names a folder or a data set's pseudonym, after the word test for a case of --test."


@dataclass(frozen=True)
class Request:
    sources: Sequence[str]  # the GTVs
    targets: Sequence[str]  # a case needs the first; the others are joined to it where it has them
    name: str | None = None  # of what the model draws; by default the first target's
    site: str | None = None  # of all cases
    sites: Path | None = None  # or a table of each case's
    test: Path | None = None  # further cases, all held out
    recipe: str | Path = "standard"
    folds: int | None = None  # 0 leaves out one patient at a time
    reach_mm: float | None = None
    cache: Path | None = None  # keeps the cases' anatomy for later runs
    aliases: Path | None = None


@dataclass(frozen=True, eq=False)
class Trained:
    description: Description
    validation: Validation
    findings: list[Finding]


def train_target(
    dataset: Path,
    out: Path,
    request: Request,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda _: None,
) -> Trained:
    """A stopped run resumes from `OUT.training` when called again."""
    dataset, out, settings = Path(dataset), Path(out), Settings([BUILT_IN.name], aliases=request.aliases)
    recipe, matcher = _recipe(request), NameMatcher(settings.aliases)
    names = _name(request, matcher), _standard(request.sources, matcher)
    task = Task(out.resolve().name, *names, _crops(recipe), settings.chosen.built_in.sha256)
    store = Store(Path(request.cache or out.resolve().with_name(f"{task.name}.training")))
    protocol = guarding_protocol(task.name, task.crops)
    reader = Reader(request.sources, request.targets, dose_of(task.target), protocol, settings, store)
    reader.check()
    inputs = [Path(path) for path in (dataset, request.test, request.sites, recipe_path(request.recipe)) if path]
    with whole_result(out, overwrite=overwrite, inputs=inputs) as folder:
        record = RunRecord("train target")
        with record.timed("prepare"):
            store.folder.parent.mkdir(parents=True, exist_ok=True)
            sources = offered_cases(dataset, request.test, matcher)
            reaches_mm, findings = _examples(sources, reader, _sites(request), part_of(progress, 0, 0.3))
        recipe, about_reach = _reaching(recipe, [mm for example, mm in reaches_mm.items() if not example.held_out])
        with record.timed("train"):
            model, validation, about_groups = train_model(
                task, list(reaches_mm), recipe, store.fit, part_of(progress, 0.3, 0.98), tell
            )
        record.findings = [*findings, *about_reach, *about_groups]
        record.settings = {"recipe": asdict(recipe) | {"crops_of": Path(recipe.crops_of).name}}
        record.inputs = {"cases": len(reaches_mm), "left_out": len(sources) - len(reaches_mm)}
        record.models = [{"name": each.description.name, "sha256": each.sha256} for each in settings.loaded[0]]
        record.results = {"summary": validation.summary(), "beats_margins": validation.beats_margins}
        write_target_model(folder, model.description, model.networks)
        shutil.copyfile(recipe_path(request.recipe), folder / RECIPE_NAME)
        (folder / CARD_NAME).write_text(model_card(model.description, validation), encoding="utf-8")
        write_csv(folder / "metrics.csv", metrics_table(validation))
        with record.timed("report"):
            write_learned_report(folder / "report.html", model.description, validation, recipe, record.findings)
        record.write(folder)
    if not request.cache:
        store.clear()
    return Trained(model.description, validation, record.findings)


def _recipe(request: Request) -> Recipe:
    recipe = read_recipe(request.recipe)
    try:
        if request.reach_mm is not None:
            recipe = replace(recipe, widen=False, features=replace(recipe.features, reach_mm=request.reach_mm))
        return recipe if request.folds is None else replace(recipe, folds=request.folds)
    except ValueError as error:
        raise RefusedError(f"An option is out of range: {error}.") from error


def _name(request: Request, matcher: NameMatcher) -> str:
    if not request.sources or not request.targets:
        raise RefusedError("Give the GTVs with --from, and the target to learn with --to.")
    name = request.name or _standard(request.targets, matcher)[0]
    if not re.fullmatch(NAME_PATTERN, name):
        raise RefusedError(
            f"'{name}' cannot name a target. Give --name with another, of up to 15 letters, digits and _."
        )
    if role_of(name, matcher) in SURE_GTVS or matcher.match(name) in catalogue():
        raise RefusedError(f"'{name}' is the name of a GTV or of anatomy. Give --name with another, such as CTV_High.")
    return name


def _standard(names: Sequence[str], matcher: NameMatcher) -> tuple[str, ...]:
    return tuple(dict.fromkeys(matcher.match(name) or name.strip() for name in names))


def _crops(recipe: Recipe) -> tuple[Crop, ...]:
    """Those with conditions would need a T category."""
    return tuple(crop for crop in read_protocol(recipe.crops_of).crops if not crop.when) if recipe.crops_of else ()


def _sites(request: Request) -> Callable[[Source], str | None]:
    """None for a case that the table lacks."""
    if request.site and request.sites:
        raise RefusedError("Give --site for all cases or --sites with a table, not both.")
    if not request.sites:
        return lambda _: spelt(request.site or "")
    site_of = read_sites(Path(request.sites))
    return lambda source: site_of(source) or None


def _examples(
    offered: Sequence[Offered], reader: Reader, site_of: Callable[[Source], str | None], progress: Progress
) -> tuple[dict[Example, float], list[Finding]]:
    """With how far each target reaches."""
    found, findings, lacking = [], [], Counter[str]()
    for number, each in enumerate(offered):
        progress("Reading cases and finding their anatomy", number / len(offered))
        name = each.source.name
        try:
            if (site := site_of(each.source)) is None:
                raise LacksStructureError(_NO_SITE)
            found.append(reader.read(each, site))
        except LacksStructureError as error:
            lacking[str(error)] += 1
        except RefusedError as error:
            findings.append(Finding(Severity.PROBLEM, "case-skipped", f"Case {name} was left out. {error}"))
        else:
            findings += [replace(own, message=f"Case {name}: {own.message}") for own in found[-1].findings]
    told = [
        f"{count} of {len(offered)} cases have no {name}, and were left out. "
        + (_ABOUT_ROWS if name == _NO_SITE else "`neckline names` shows how names match.")
        for name, count in lacking.items()
    ]
    kept, about_patients = by_true_patient({read.example: read.marks for read in found})
    reaches_mm = {kept[read.example]: read.reach_mm for read in found if read.example in kept}
    if len({each.patient for each in reaches_mm if not each.held_out}) < LEAST_PATIENTS:
        causes = [*told, *(each.message for each in (*most_urgent_first(findings)[:1], *about_patients[:1]))]
        raise RefusedError(" ".join([f"Under {LEAST_PATIENTS} patients can be trained on.", *causes]))
    findings += [*about_patients, *(Finding(Severity.CHECK, "case-lacks", message) for message in told)]
    return reaches_mm, [*findings, *_far_targets(reaches_mm)]


def _far_targets(reaches_mm: Mapping[Example, float]) -> Iterator[Finding]:
    """Such a case stays, since leaving out the odd ones would flatter the model."""
    usual_mm = float(np.median(list(reaches_mm.values())))
    for example, reach_mm in reaches_mm.items():
        if example.profile.has_nodes is not None and reach_mm > usual_mm + max(usual_mm, _SPARE_MM):
            message = (
                f"Case {example.name}: its target reaches {reach_mm:.0f} mm from its GTVs, and the usual one "
                f"{usual_mm:.0f} mm. If a GTV is empty or under an unknown name, correct that and train again."
            )
            yield Finding(Severity.CHECK, "far-target", message)


def _reaching(recipe: Recipe, reaches_mm: Sequence[float]) -> tuple[Recipe, list[Finding]]:
    reach_mm, usual_mm = recipe.features.reach_mm, float(np.quantile(reaches_mm, _USUAL_SHARE))
    if usual_mm <= reach_mm:
        return recipe, []
    told = f"The drawn targets reach up to {usual_mm:.0f} mm from the tumour"
    if not recipe.widen:
        message = f"{told}, but the model looks only {reach_mm:g} mm far. Raise --reach."
        return recipe, [Finding(Severity.CHECK, "beyond-reach", message)]
    reach_mm = min(math.ceil(usual_mm / _SPARE_MM + 1) * _SPARE_MM, MOST_REACH_MM)
    widened = replace(recipe, features=replace(recipe.features, reach_mm=reach_mm))
    return widened, [Finding(Severity.NOTE, "reach-widened", f"{told}, so the model looks {reach_mm:g} mm far.")]
