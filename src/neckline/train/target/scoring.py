"""A model's target and the margins against the drawn one, each on the whole scan."""

from dataclasses import dataclass
from enum import StrEnum
from math import nan

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.surfaces import smooth_surface
from neckline.metrics.agreement import agreement
from neckline.metrics.distances import distance_metrics
from neckline.targets.canvas import TIE_MM
from neckline.targets.derived import ptvs
from neckline.train.target.examples import Example, Opened
from neckline.train.target.nested import Choice
from neckline.train.target.recipe import Recipe

FIXED_MM, PTV_MM = 5, 3
DISTANCE_THRESHOLDS = np.array([0.05, *np.arange(1, 10) / 10, 0.95])
_AGREEMENTS = ("dice", "fnd", "fpd", "mean_distance_mm", "hd95_mm", "hd95_pooled_mm", "relative_volume_difference")


class Method(StrEnum):
    DRAWN = "Drawn"
    MODEL = "Model"
    UNGUARDED = "Model without guards"
    FIXED = f"{FIXED_MM} mm margin"
    TUNED = "Best margin"
    PLAIN = "Best margin without crops"


MARGINS = (Method.FIXED, Method.TUNED, Method.PLAIN)
WITH_PTV = (Method.DRAWN, Method.MODEL, Method.FIXED, Method.TUNED)


@dataclass(frozen=True)
class Score:
    volume_cc: float
    cranial_mm: float  # how far it reaches beyond the GTVs
    caudal_mm: float
    dice: float = nan
    fnd: float = nan
    fpd: float = nan
    mean_distance_mm: float = nan
    hd95_mm: float = nan
    hd95_pooled_mm: float = nan
    relative_volume_difference: float = nan
    ptv_cc: float = nan
    ptv_dice: float = nan


@dataclass(frozen=True, eq=False)
class Scored:
    example: Example
    choice: Choice
    scores: dict[Method, Score]
    predicted: Structure
    distances_mm: np.ndarray | None  # (threshold, 2): mean distance and pooled HD95


def score(example: Example, choice: Choice, recipe: Recipe, *, with_distances: bool) -> Scored:
    opened = Opened(example, recipe)
    guard, canvas = opened.guard, opened.guard.canvas
    probability = opened.probability(choice.network, choice.setting.mirror)
    asked = canvas.upright(opened.scene.on(canvas.grid.cropped(canvas.box), probability) > choice.threshold)
    fixed, tuned, plain = (guard.tumour_mm <= mm + TIE_MM for mm in (FIXED_MM, *choice.margins_mm))
    masks = {
        Method.MODEL: guard.applied(asked),
        Method.UNGUARDED: asked,
        Method.FIXED: guard.applied(fixed),
        Method.TUNED: guard.applied(tuned),
        Method.PLAIN: plain,
    }
    drawn = example.target
    volumes = {Method.DRAWN: drawn} | {method: canvas.structure(drawn.name, mask) for method, mask in masks.items()}
    grown = {method: ptvs({example.dose: volumes[method]}, PTV_MM)[0] for method in WITH_PTV}
    low_mm, high_mm = opened.scene.tumour.bounds_mm()[:, 2]
    scores = {}
    for method, volume in volumes.items():
        bottom_mm, top_mm = (nan, nan) if volume.is_empty else volume.bounds_mm()[:, 2]
        values = {"volume_cc": volume.volume_cc, "cranial_mm": top_mm - high_mm, "caudal_mm": low_mm - bottom_mm}
        if method is not Method.DRAWN:
            found = agreement(drawn, volume)
            values |= {column: getattr(found, column) for column in _AGREEMENTS}
        if ptv := grown.get(method):
            shared = np.count_nonzero(ptv.mask & grown[Method.DRAWN].mask_in(ptv.box))
            sizes = np.count_nonzero(ptv.mask) + np.count_nonzero(grown[Method.DRAWN].mask)
            values |= {"ptv_cc": ptv.volume_cc, "ptv_dice": nan if method is Method.DRAWN else 2 * shared / sizes}
        scores[method] = Score(**{key: float(value) for key, value in values.items()})
    distances_mm = _distances_mm(opened, probability) if with_distances else None
    return Scored(example, choice, scores, volumes[Method.MODEL], distances_mm)


def _distances_mm(opened: Opened, probability: np.ndarray) -> np.ndarray:
    lattice, rows = opened.scene.lattice, []
    drawn = smooth_surface(opened.guarded_on_lattice(probability, 1)[0], lattice)
    for threshold in DISTANCE_THRESHOLDS:
        predicted = smooth_surface(opened.guarded_on_lattice(probability, threshold)[1], lattice)
        found = distance_metrics(drawn.distances_to(predicted), predicted.distances_to(drawn))
        rows.append([found.get("mean_distance_mm", nan), found.get("hd95_pooled_mm", nan)])
    return np.array(rows)
