"""Step 1: register the training scans again and again to their own average.

python scripts/atlas/make_average.py DATA WORK
"""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from averaging import FINE, GRID, Average, drift_mm, without_drift

from neckline.anatomy.body import patient_only, rough_body
from neckline.geometry import Grid, Scan, Structure
from neckline.geometry.registration import registered
from neckline.geometry.warp import Warp
from neckline.io.ct import read_ct, write_scan
from neckline.models.atlas import RULES_NAME, Rules
from neckline.models.bundle import BUILT_IN, read_bundle
from neckline.outcome.settings import read_toml
from neckline.segment.alignment import PASSES, misfit_map, patient_features
from neckline.segment.locate import find_neck
from neckline.segment.organs import find_organs

LEFT_OUT = "HN-HGJ-016"
GUIDES = read_toml(BUILT_IN / RULES_NAME, Rules).guides
ROUNDS = ((40, 0), (40, 2), (40, 3), (40, 5), (40, 5), (60, 6), (None, 6), (None, 6))  # longest scans; passes
KEPT_SHARE = 0.93


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    patient: Scan
    organs: dict[str, Structure]
    shift_mm: np.ndarray

    @property
    def scanned(self) -> Grid:
        return next(iter(self.organs.values())).grid

    def features(self):
        return patient_features(self.patient, self.scanned, self.organs, self.shift_mm, GRID, GUIDES)


def cached_case(name, path, work):
    """The guides are the network's organs, as they will be on a user's scan."""
    cache = work / "cases" / f"{name}.pkl"
    if not cache.exists():
        bundle, scan = read_bundle(), read_ct(path).scan
        patient = patient_only(scan, rough_body(scan))
        location = find_neck(patient, bundle)
        found = find_organs(scan, patient, bundle, location, bundle.description.names)
        organs = {organ.name: organ.structure for organ in found if organ.structure}
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_bytes(pickle.dumps((patient, organs, location.shift_mm)))
    return Case(name, *pickle.loads(cache.read_bytes()))


def training_cases(data, work):
    """Longest first."""
    paths = {path.name: path for path in (data / "unlabelled").iterdir() if path.name != LEFT_OUT}
    paths |= {path.name[1:]: path / "ct.nii.gz" for path in (data / "openkbp" / "train").iterdir()}
    cases = [cached_case(name, paths[name], work) for name in sorted(paths)]
    return sorted(cases, key=lambda c: -np.ptp((c.patient.grid.bounds_mm() - c.shift_mm)[:, 2].clip(-190, 165)))


def aligned(case, atlas, passes):
    """The warp, and how badly lean tissue and bone agree under it."""
    own = case.features()
    warp = registered(own, atlas, Warp.shift(own.grid.bounds_mm(), -case.shift_mm), passes)
    return warp, np.nanmean(misfit_map(own, atlas, warp)) if passes else 0


def main(data, work):
    cases, atlas = training_cases(data, work), None
    for number, (count, passes) in enumerate(ROUNDS, start=1):
        warps, errors = zip(*(aligned(case, atlas, PASSES[:passes]) for case in cases[:count]), strict=True)
        kept = np.flatnonzero(errors <= np.quantile(errors, KEPT_SHARE))
        chosen, warps = [cases[at] for at in kept], [warps[at] for at in kept]
        drift, average = drift_mm(chosen, warps), Average(GUIDES)
        for case, warp in zip(chosen, warps, strict=True):
            average.add(case, without_drift(warp, drift))
        atlas = average.channels()
        print(f"Round {number}: {len(chosen)} scans, median error {np.median(errors):.4f}", flush=True)
    write_scan(Scan(average.hu().round().astype(np.int16), FINE), work / "average.nii.gz")
    np.savez(work / "average.npz", channels=atlas.values)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
