"""From examples to a validated model."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, part_of
from neckline.outcome.threads import in_threads_with_progress
from neckline.targets.learned.model import Description, Group, Network, TargetModel, group_label
from neckline.targets.learned.scope import LANDMARKS, group_for
from neckline.targets.protocol import Crop
from neckline.train.target.examples import Example
from neckline.train.target.nested import Choice, Fit, cross_validate, fit_count
from neckline.train.target.recipe import Recipe
from neckline.train.target.scoring import score
from neckline.train.target.validation import Validation

LEAST_PATIENTS = 3  # one for each loop, and one to train on
_DISTANCE_CURVES = 30  # cases


@dataclass(frozen=True)
class Task:
    name: str  # of the model
    target: str
    sources: tuple[str, ...]
    crops: tuple[Crop, ...]
    anatomy_sha256: str = ""


def train_model(
    task: Task,
    examples: Sequence[Example],
    recipe: Recipe,
    fitter: Fit,
    progress: Progress,
    tell: Callable[[str], None],
) -> tuple[TargetModel, Validation, list[Finding]]:
    groups, findings = _groups([each for each in examples if not each.held_out])
    shared = defaultdict[str, list[Example]](list)
    for group in groups:
        shared[_network_label(group[0], recipe)] += group
    tell(f"{sum(map(len, groups))} cases, {sum(fit_count(own, recipe) for own in shared.values())} networks to fit.")
    ends = np.cumsum([0, *map(len, shared.values())]) / sum(map(len, groups)) * 0.85
    runs = {
        label: cross_validate(own, recipe, part_of(progress, ends[at], ends[at + 1]), fitter)
        for at, (label, own) in enumerate(shared.items())
    }
    finals = [run.final for run in runs.values()]
    description = Description(
        task.name,
        task.target,
        task.sources,
        recipe.features,
        recipe.shaping,
        task.crops,
        tuple(_described(group, list(runs).index(_network_label(group[0], recipe))) for group in groups),
        tuple(Network(c.network.activation, len(c.network.layers), c.setting.mirror, c.threshold) for c in finals),
        beats_margins=False,
        verdict="",
        anatomy_sha256=task.anatomy_sha256,
    )
    chosen: dict[Example, Choice] = {example: c for run in runs.values() for example, c in run.outer.items()}
    for example in (each for each in examples if each.held_out):
        try:
            chosen[example] = finals[group_for(example.profile, description)[0].network]
        except RefusedError as error:
            findings.append(Finding(Severity.CHECK, "held-out-refused", f"Held-out case {example.name}: {error}"))
    with_curves = set(list(chosen)[:: -(-len(chosen) // _DISTANCE_CURVES)])
    scored = in_threads_with_progress(
        lambda each: score(each, chosen[each], recipe, with_distances=each in with_curves),
        list(chosen),
        "Scoring",
        part_of(progress, 0.85, 1),
    )
    validation = Validation(scored, runs, sum(each.held_out and each not in chosen for each in examples))
    description = replace(description, beats_margins=validation.beats_margins, verdict=validation.verdict)
    return TargetModel(description, tuple(choice.network for choice in finals)), validation, findings


def _groups(examples: Sequence[Example]) -> tuple[list[list[Example]], list[Finding]]:
    by_label = defaultdict[str, list[Example]](list)
    for example in examples:
        by_label[example.profile.label].append(example)
    sizes = {label: len({each.patient for each in own}) for label, own in sorted(by_label.items())}
    if max(sizes.values(), default=0) < LEAST_PATIENTS:
        found = "; ".join(f"{label}: {size}" for label, size in sizes.items()) or "none that are not held out"
        raise RefusedError(f"Training needs {LEAST_PATIENTS} or more patients in a group, and there are {found}.")
    findings = [
        Finding(
            Severity.CHECK, "group-too-small", f"Only {size} patient(s) are {label}, so the model refuses such cases."
        )
        for label, size in sizes.items()
        if size < LEAST_PATIENTS
    ]
    return [by_label[label] for label, size in sizes.items() if size >= LEAST_PATIENTS], findings


def _network_label(example: Example, recipe: Recipe) -> str:
    profile, apart = example.profile, recipe.apart_by
    return group_label(profile.site if "site" in apart else None, profile.has_nodes if "nodes" in apart else None)


def _described(examples: Sequence[Example], network: int) -> Group:
    """Ranges are rounded outwards, which also keeps any one patient's figures out of the model."""
    profiles = [each.profile for each in examples]
    places = {name: [each.place_mm[name] for each in profiles if name in each.place_mm] for name in LANDMARKS}
    volumes_cc = [each.volume_cc for each in profiles]
    return Group(
        profiles[0].site,
        profiles[0].has_nodes,
        len({each.patient for each in examples}),
        network,
        (math.floor(min(volumes_cc)), math.ceil(max(volumes_cc))),
        {name: (math.floor(min(own)), math.ceil(max(own))) for name, own in places.items() if own},
    )
