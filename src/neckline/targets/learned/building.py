"""From models' probabilities to targets that carry their reasons, and so can be held to the guarantees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from neckline.anatomy.catalogue import BODY
from neckline.geometry import Origin
from neckline.geometry.boxes import enclosing
from neckline.geometry.morphology import pieces
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.targets.accounts import gaps_of, narrowest_mm, slices_of
from neckline.targets.case import Answer, Case
from neckline.targets.edges import outlined_targets
from neckline.targets.learned.guard import TIDY, Guard
from neckline.targets.learned.model import Description, Group, TargetModel
from neckline.targets.learned.scene import BONE_ABOVE_HU, Scene
from neckline.targets.learned.scope import LANDMARKS, group_for, profile_of
from neckline.targets.learned.settings import TUMOUR, Features
from neckline.targets.margins import Expansion
from neckline.targets.protocol import AIR_BELOW_HU, DOSES, Crop, Dose, Margin, Protocol, Rule
from neckline.targets.protocol_files import structures_used
from neckline.targets.refusals import check_case
from neckline.targets.results import Gap, Promise, Reduction, Step, Targets

_GTV = Margin(why="The GTV, whatever the model gives", source="R", around="primary", mm=0, to="high")
_BEYOND_REACH_MM = 10
_MISSED_SHARE, _BARE_SHARE = 0.02, 0.1
_ISLAND_CC = 1


@dataclass(frozen=True, eq=False)
class Prediction:
    description: Description
    group: Group
    scene: Scene
    probability: np.ndarray  # on the scene's lattice: smoothed, opened and closed
    findings: list[Finding]

    @property
    def threshold(self) -> float:
        return self.description.networks[self.group.network].threshold


def guarding_protocol(title: str, crops: Sequence[Crop]) -> Protocol:
    return Protocol(1, title, crops=tuple(crop for at, crop in enumerate(crops) if crop not in crops[:at]))


def anatomy_used(features: Features, protocol: Protocol) -> list[str]:
    return list(dict.fromkeys([BODY, *features.anatomy, *LANDMARKS, *structures_used(protocol)]))


def predict(case: Case, model: TargetModel) -> Prediction:
    description = model.description
    check_case(case)
    group, findings = group_for(profile_of(case, is_whole=description.is_whole), description)
    scene = Scene(case, description.features, is_whole=description.is_whole)
    mirror = description.networks[group.network].mirror
    probability = scene.probability(model.networks[group.network], description.shaping, mirror=mirror)
    if not np.isfinite(probability).all():
        raise RefusedError(f"The model '{description.name}' gives no numbers. Train it again.")
    return Prediction(description, group, scene, probability, findings)


def build_learned(case: Case, predictions: Sequence[Prediction]) -> tuple[Targets, list[Finding]]:
    """One target for each prediction, nested by dose. The case's protocol holds the crops of all the models."""
    ordered = sorted(predictions, key=lambda each: DOSES.index(each.description.dose))
    box = enclosing(each.scene.box for each in ordered)
    limit_mm = max(each.description.features.reach_mm for each in ordered) + _BEYOND_REACH_MM
    levels: list[_Level] = []
    for prediction in ordered:
        guard = Guard(case, box, prediction.description.dose, limit_mm)
        levels.append(_Level(case, prediction, guard, levels[-1] if levels else None))
    first, canvas = levels[0], levels[0].guard.canvas
    tumour_mm = first.guard.tumour_mm
    gtv = Expansion(replace(_GTV, to=first.dose), Answer.YES, case.gtvs.all, tumour_mm, tumour_mm, first.guard.tumour)
    masks, origins = {each.dose: each.volume for each in levels}, {each.dose: each.origin for each in levels}
    outlined = outlined_targets(masks, [gtv], canvas, origins)
    ctvs = {each.dose: replace(outlined[each.dose], name=each.name) for each in levels}
    gaps = [*gaps_of((), ctvs, case), *first.guard.cropping.gaps(), *(gap for each in levels for gap in each.gaps())]
    targets = Targets(
        case,
        canvas,
        ctvs,
        parts=(),
        steps=tuple(step for each in levels for step in each.steps()),
        reductions=tuple(reduction for each in levels for reduction in each.reductions()),
        required=(),
        gaps=tuple(
            {gap.name: gap if gap.dose in ctvs else replace(gap, dose=first.dose) for gap in gaps[::-1]}.values()
        ),
        promises=tuple(each.promise() for each in levels),
        kept=tuple(kept for each in levels for kept in each.kept()),
        measured_from=tuple(dict.fromkeys(name for each in ordered for name in each.description.features.anatomy)),
    )
    return targets, [finding for each in levels for finding in each.findings()]


class _Level:
    def __init__(self, case: Case, prediction: Prediction, guard: Guard, inner: "_Level | None") -> None:
        self._case, self._prediction, self.guard, canvas = case, prediction, guard, guard.canvas
        self.name, description = prediction.description.target, prediction.description
        self.dose: Dose = description.dose
        probability = prediction.scene.on(canvas.grid.cropped(canvas.box), prediction.probability)
        self._asked = canvas.upright(probability > prediction.threshold)
        self.volume: np.ndarray = guard.applied(self._asked) | (inner.volume if inner else False)
        self._lost = {cutter: cut & self._asked & ~self.volume for cutter, cut in guard.cuts.items()}
        self._specks = self._asked & ~guard.barred & ~self.volume
        seen = (case.anatomy[name] for name in description.features.anatomy if name in case.anatomy)
        self._on_estimate = any(each.origin is Origin.ESTIMATED for each in seen)
        is_cropped_by_one = any(cutter.is_estimate and lost.any() for cutter, lost in self._lost.items())
        rests = self._on_estimate or is_cropped_by_one or (inner and inner.origin is Origin.ESTIMATED)
        self.origin: Origin = Origin.ESTIMATED if rests else Origin.PREDICTED

    def steps(self) -> Iterator[Step]:
        group, description = self._prediction.group, self._prediction.description
        rule = Rule(why=f"The habit learned from {group.patients} patients ({group.label})", source="L")
        told = [
            (rule, description.name, False, self._asked & self.volume, self._on_estimate),
            (_GTV, "GTV", False, self.guard.tumour & ~self._asked, False),
            *((cutter.rule, cutter.name, True, lost, cutter.is_estimate) for cutter, lost in self._lost.items()),
            (TIDY, "specks", True, self._specks, False),
        ]
        for reason, subject, removes, mask, on_estimate in told:
            if mask.any():
                yield Step(reason, self.dose, subject, removes, self.guard.canvas.structure(subject, mask), on_estimate)

    def reductions(self) -> Iterator[Reduction]:
        """A learned margin has no one width, so the widest that was lost counts as asked."""
        tumour_mm, canvas = self.guard.tumour_mm, self.guard.canvas
        for by, lost in [*((cutter.name, lost) for cutter, lost in self._lost.items()), ("specks", self._specks)]:
            if lost.any():
                asked_mm = float(np.ceil(tumour_mm[lost].max()))
                yield Reduction(self.dose, TUMOUR, by, asked_mm, narrowest_mm(tumour_mm, lost), slices_of(lost, canvas))

    def promise(self) -> Promise:
        canvas, reach_mm = self.guard.canvas, self._prediction.description.features.reach_mm + _BEYOND_REACH_MM
        excused = canvas.structure("", (self._asked & self.guard.barred) | self._specks)
        return Promise(self.dose, TUMOUR, reach_mm, canvas.structure("", self._asked), excused)

    def kept(self) -> Iterator[tuple[str, Dose, str]]:
        margin = self.volume & ~self.guard.tumour
        return ((cutter.name, self.dose, why) for cutter, why in self.guard.spared if (cutter.mask & margin).any())

    def gaps(self) -> Iterator[Gap]:
        for name in self._prediction.description.features.anatomy:
            if name not in self._case.anatomy:
                yield Gap(name, f"is {self._case.absence(name).value}, and the model measures from it", self.dose)

    def findings(self) -> Iterator[Finding]:
        yield from self._prediction.findings
        tumour = self.guard.tumour
        if (missed := np.count_nonzero(tumour & ~self._asked) / np.count_nonzero(tumour)) > _MISSED_SHARE:
            message = f"The model left out {missed:.0%} of the GTV. {self.name} holds it all the same."
            yield Finding(Severity.PROBLEM, "gtv-missed", message, self.name)
        hu = self.guard.canvas.of_scan(self._case.scan.hu)
        rim = (
            ndimage.binary_dilation(tumour) & ~tumour & ~self.guard.barred & (hu > AIR_BELOW_HU) & (hu < BONE_ABOVE_HU)
        )
        if rim.any() and (bare := 1 - self.volume[rim].mean()) > _BARE_SHARE:
            message = f"{self.name} has no margin on {bare:.0%} of the GTV's surface that faces soft tissue. Check it."
            yield Finding(Severity.CHECK, "no-margin", message, self.name)
        labels, sizes = pieces(self.volume, diagonal=True)
        sizes[labels[tumour]] = 0
        if (apart_cc := sizes.sum() * np.prod(self.guard.canvas.spacing_mm) / 1000) > _ISLAND_CC:
            message = f"{self.name} has {apart_cc:.1f} cc in pieces that hold no GTV. Check that they are meant."
            yield Finding(Severity.CHECK, "islands", message, self.name)
