"""The few figures of the training cases from which a recipe is chosen."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from neckline.geometry import Scan, Structure
from neckline.geometry.boxes import bounding_box, box_shape
from neckline.geometry.upright import Upright

_SOFT_HU = 200  # an organ whose median lies within this of water is soft tissue
_SAMPLES = 2000  # per contour, so that large organs do not decide the percentiles alone


@dataclass(frozen=True)
class Fingerprint:
    """Medians over the cases. Triples run z, y, x."""

    spacing_mm: tuple[float, ...]
    extent_mm: tuple[float, ...]  # of the patient within the scan
    volumes_cc: dict[str, float]
    foreground_hu: tuple[float, float]  # the 0.5th and 99.5th percentile in soft organs, or in all if none is soft


def fingerprint(cases: Iterable[tuple[Scan, Iterable[Structure]]]) -> Fingerprint | None:
    """None if nothing is drawn in any case."""
    spacings, extents, samples, volumes = [], [], [], defaultdict(list)
    for scan, organs in cases:
        upright = Upright.of(scan.grid)
        spacings.append(upright.spacing_mm(scan.grid))
        extents.append(np.array(box_shape(bounding_box(upright.view(scan.hu) > -300))) * spacings[-1])
        for organ in organs:
            if not organ.is_empty:
                hu = scan.hu[organ.box][organ.mask]
                samples.append(hu[np.linspace(0, len(hu) - 1, _SAMPLES).astype(int)])
                volumes[organ.name].append(organ.volume_cc)
    if not samples:
        return None
    soft = [hu for hu in samples if abs(np.median(hu)) < _SOFT_HU]
    low, high = np.percentile(soft or samples, [0.5, 99.5]).tolist()
    return Fingerprint(
        tuple(np.median(spacings, axis=0).round(2).tolist()),
        tuple(np.median(extents, axis=0).tolist()),
        {name: float(np.median(each)) for name, each in volumes.items()},
        (low, high),
    )
