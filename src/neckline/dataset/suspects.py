"""Doubts about labels: against the rest of their case, and against the same organ in the other cases."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from neckline.anatomy.catalogue import entry, mirror_name, side
from neckline.dataset.facts import Contour
from neckline.dataset.labels import Doubt, Label
from neckline.dataset.name_map import is_target
from neckline.geometry import Origin

LEAST_CASES = 8  # to tell what is usual
_FAR = 4.0  # robust standard deviations
_SURE = 10.0  # the weight of a doubt that withholds
_SIDE_MM = 10
_MOST_SKIPPED = 0.2

Drawn = Sequence[tuple[Label, Contour]]


def add_doubts(labels: Sequence[Label]) -> None:
    drawn = [(label, label.contour) for label in labels if label.contour and label.is_drawn]
    by_case, by_organ = defaultdict(list), defaultdict(list)
    for label, contour in drawn:
        by_case[label.case].append((label, contour))
        if not is_target(label.structure):  # tumours have no usual size or place
            by_organ[label.structure].append((label, contour))
    for label, contour in drawn:
        label.doubts += [*_within_case(label, contour, by_case[label.case]), *_alone(label.structure, contour)]
    for name, own in by_organ.items():
        _sizes(name, [(label, contour) for label, contour in own if not contour.cut_off])
        for label, weight, off in _outliers(own, [contour.mean_hu for _, contour in own], _least_hu(name)):
            label.doubts.append(Doubt(min(weight, 3), f"Its CT values are {_by(off, 'HU', 'higher', 'lower')}."))
        for label, weight, off in _outliers(own, [(side(name) or 1) * each.left_mm for _, each in own], 4):
            if not any(doubt.withholds for doubt in label.doubts):
                ways = ("further out", "further in") if side(name) else ("further left", "further right")
                label.doubts.append(Doubt(weight, f"Lies {_by(off, 'mm', *ways)}."))
    compact = [pair for name, own in by_organ.items() if not entry(name).runs_on for pair in own if not pair[1].cut_off]
    _places(compact, "z_mm", "higher", "lower")
    _places(compact, "y_mm", "further back", "further forward")


def _within_case(label: Label, contour: Contour, case: Drawn) -> Iterator[Doubt]:
    name = label.structure
    # People often keep a copy of the proposal beside their correction.
    others = [(each.structure, own) for each, own in case if each is not label and not own.unedited]
    if any(other == name and own.sha256 != contour.sha256 for other, own in others):
        yield Doubt(
            _SURE / 2, "Several contours mean this structure. Exclude all but one, or keep each to join them.", True
        )
    if twins := [other for other, own in others if other != name and own.sha256 == contour.sha256]:
        if not is_target(name):  # a CTV is at times a copy of the GTV
            yield Doubt(_SURE, f"Identical to {twins[0]}.", True)
    elif side(name):
        partner = next((own.left_mm for other, own in others if other == mirror_name(name)), None)
        # A pair that lies apart tells the middle better than the body does.
        apart = partner is not None and abs(partner - contour.left_mm) > 2 * _SIDE_MM
        if side(name) * (contour.left_mm - (partner if apart and partner else 0)) < -_SIDE_MM:
            yield Doubt(_SURE, f"Lies on the patient's {'right' if side(name) > 0 else 'left'}.", True)


def _alone(name: str, contour: Contour) -> Iterator[Doubt]:
    if contour.skipped and not (entry(name).is_parted or is_target(name)):  # targets are often in several pieces
        share = contour.skipped / contour.slices
        message = f"{contour.skipped} of its {contour.slices} slices are skipped."
        yield Doubt(1 + _SURE * share, message, share >= _MOST_SKIPPED)
    if contour.unedited:
        yield Doubt(1, "Still as neckline proposed it, so not a person's contour.", True)
    elif contour.origin == Origin.ESTIMATED:
        yield Doubt(1, "An estimate by neckline, not a person's contour.", True)
    elif contour.origin == Origin.PREDICTED:
        yield Doubt(0.5, "Seems to be an automatic contour, whether or not someone corrected it.")


def _sizes(name: str, whole: Drawn) -> None:
    volumes = np.array([contour.volume_cc for _, contour in whole])
    if len(whole) >= LEAST_CASES and not entry(name).runs_on:
        for label, weight, off in _outliers(whole, np.log(volumes).tolist(), 0.15):
            usual = np.median(volumes)
            label.doubts.append(Doubt(weight, f"{usual * np.exp(off):.1f} cc, where {usual:.1f} cc is usual."))
    elif limits := entry(name).volume_cc:
        for (label, _), volume in zip(whole, volumes, strict=True):
            factor = max(volume / limits[1], 0 if entry(name).runs_on else limits[0] / volume)
            if factor > 1:
                message = f"{volume:.1f} cc, where {limits[0]:g} to {limits[1]:g} cc is plausible."
                label.doubts.append(Doubt(min(float(factor), _SURE / 2), message))


def _places(drawn: Drawn, axis: str, more: str, less: str) -> None:
    """Median polish takes out where each patient lay and where each organ belongs. What is left is out of place."""
    cases, organs = (
        {name: at for at, name in enumerate({getattr(label, key) for label, _ in drawn})}
        for key in ("case", "structure")
    )
    table = np.full((len(cases), len(organs)), np.nan)
    for label, contour in drawn:
        table[cases[label.case], organs[label.structure]] = getattr(contour, axis)
    table[np.isfinite(table).sum(axis=1) < 3] = np.nan  # of two organs, either may be the one that is wrong
    with warnings.catch_warnings(action="ignore"):
        for direction in (1, 0) * 4 + (1,) if drawn else ():
            table -= np.nanmedian(table, axis=direction, keepdims=True)
    for name, column in organs.items():
        own = [pair for pair in drawn if pair[0].structure == name and np.isfinite(table[cases[pair[0].case], column])]
        for label, weight, off in _outliers(own, [table[cases[label.case], column] for label, _ in own], 5):
            label.doubts.append(Doubt(weight, f"Among the other organs, it lies {_by(off, 'mm', more, less)}."))


def _outliers(drawn: Drawn, values: Sequence[float], least_spread: float) -> Iterator[tuple[Label, float, float]]:
    """Each with its weight and its distance from the median."""
    if len(drawn) >= LEAST_CASES:
        offsets = np.array(values) - np.median(values)
        spread = max(1.4826 * float(np.median(np.abs(offsets))), least_spread)
        for (label, _), off in zip(drawn, offsets.tolist(), strict=True):
            if abs(off) > _FAR * spread:
                yield label, min(abs(off) / spread / _FAR, _SURE / 2), off


def _least_hu(name: str) -> float:
    return 30 if entry(name).tissue in ("gland", "nerve", "flesh", "uniform") else 100


def _by(off: float, unit: str, more: str, less: str) -> str:
    return f"{abs(off):.0f} {unit} {more if off > 0 else less} than usual"
