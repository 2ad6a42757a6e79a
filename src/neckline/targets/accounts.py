"""Holding the finished targets against what the rules asked for."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from neckline.geometry import Structure
from neckline.geometry.boxes import bounding_box, grown
from neckline.geometry.edges import cut_edges
from neckline.targets.canvas import Canvas
from neckline.targets.case import Case
from neckline.targets.elective import Cover
from neckline.targets.margins import Expansion
from neckline.targets.protocol import DOSES, Dose, Region
from neckline.targets.results import Gap, Promise, Reduction, Required


def reductions_of(margin: Expansion, volume: np.ndarray, canvas: Canvas, unnamed: str) -> Iterator[Reduction]:
    """A margin counts as reduced only where nothing else covers what it lost."""
    for cutter, cut in margin.cuts:
        if (lost := cut & ~volume).any():
            rule, by, achieved_mm = (
                margin.rule,
                cutter.name if cutter else unnamed,
                narrowest_mm(margin.distance_mm, lost),
            )
            yield Reduction(rule.to, rule.around, by, rule.mm, achieved_mm, slices_of(lost, canvas))


def slices_of(mask: np.ndarray, canvas: Canvas) -> tuple[float, ...]:
    """Their z."""
    return tuple(canvas.heights_mm[mask.any(axis=(1, 2))].round(2).tolist())


def narrowest_mm(distance_mm: np.ndarray, lost: np.ndarray) -> float:
    """The target ends at the faces of the voxels that were lost, halfway to their neighbours."""
    box = grown(bounding_box(lost), (1, 1, 1), lost.shape)
    nearer = ndimage.minimum_filter(distance_mm[box], footprint=ndimage.generate_binary_structure(3, 1))
    return max(float((distance_mm[box] + nearer)[lost[box]].min()) / 2, 0)


def promise_of(margin: Expansion, canvas: Canvas) -> Promise:
    excused = np.logical_or.reduce([canvas.empty(), *(cut for _, cut in margin.cuts)])
    rule, region = margin.rule, canvas.structure("", margin.asked)
    return Promise(rule.to, rule.around, rule.mm, region, canvas.structure("", excused))


def required_of(
    covers: list[Cover], volumes: Mapping[Dose, np.ndarray], case: Case, canvas: Canvas
) -> tuple[Required, ...]:
    found = []
    for cover in covers:
        if not isinstance(rule := cover.rule, Region):
            continue
        if cover.mask is None:
            found.append(Required(cover.name, rule, rule.to, "missing", 0))
        elif size := np.count_nonzero(cover.mask):
            share = np.count_nonzero(cover.mask & volumes[rule.to]) / size
            # The half of a structure that is cut off is too small.
            extent = case.anatomy[cover.name] if rule.part == "lower half" else canvas.structure("", cover.mask)
            cut_off = bool(cut_edges(extent))
            state = "approximated" if cover.on_estimate else "covered"
            found.append(Required(cover.name, rule, rule.to, state, share, cut_off))  # type: ignore[arg-type]
    return tuple(found)


def gaps_of(required: tuple[Required, ...], ctvs: Mapping[Dose, Structure], case: Case) -> Iterator[Gap]:
    """Each under the highest dose that it concerns."""
    for gtv in case.gtvs.all:
        if edges := cut_edges(gtv):
            yield Gap(gtv.name, f"reaches the scan's {' and '.join(edges)} edge, so the tumour may go on", "high")
    seen = set()
    for region in sorted(required, key=lambda region: DOSES.index(region.dose)):
        if region.name not in seen and (region.state == "missing" or region.cut_off):
            cause = "is cut off by the scan" if region.cut_off else f"is {case.absence(region.name).value}"
            seen.add(region.name)
            yield Gap(region.name, cause, region.dose)
    for dose, ctv in ctvs.items():
        if edges := cut_edges(ctv):
            yield Gap(ctv.name, f"runs into the scan's {' and '.join(edges)} edge", dose)
            break
