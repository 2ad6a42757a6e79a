"""What a difference in contours does to the dose that is reported for a structure."""

from dataclasses import dataclass, fields
from math import nan

import numpy as np

from neckline.geometry import Dose, Structure
from neckline.geometry.resample import resampled
from neckline.metrics.pairs import paired

MOST_UNCOVERED = 0.01  # of a structure's volume, beyond the dose grid
_HOTTEST_CC = 0.03
_DVH_STEP_GY = 0.1


@dataclass(frozen=True)
class DoseChange:
    """One field per column of `metrics.csv`. A change is the test's value less the reference's."""

    dose_mean_reference_gy: float = nan
    dose_mean_test_gy: float = nan
    dose_mean_change_gy: float = nan
    dose_d2_reference_gy: float = nan
    dose_d2_test_gy: float = nan
    dose_d2_change_gy: float = nan
    dose_d003cc_reference_gy: float = nan
    dose_d003cc_test_gy: float = nan
    dose_d003cc_change_gy: float = nan


DOSE_COLUMNS = tuple(field.name for field in fields(DoseChange))


@dataclass(frozen=True, eq=False)
class Dvh:
    """A cumulative dose-volume histogram, with values taken before binning."""

    doses_gy: np.ndarray
    percent: np.ndarray  # of the volume that gets at least each dose
    mean_gy: float
    d2_gy: float
    d003cc_gy: float


@dataclass(frozen=True, eq=False)
class DoseComparison:
    reference: Dvh | None  # None if the structure is empty or reaches beyond the dose
    test: Dvh | None
    uncovered: float  # the larger share of the two that lies beyond the dose

    @property
    def change(self) -> DoseChange:
        values = []
        for measure in ("mean_gy", "d2_gy", "d003cc_gy"):
            reference, test = (getattr(dvh, measure, nan) for dvh in (self.reference, self.test))
            values += [reference, test, test - reference]
        return DoseChange(*values)


def compare_dose(reference: Structure, test: Structure, dose: Dose) -> DoseComparison:
    """Of the whole structures, with the dose interpolated at the centre of each voxel."""
    voxels = paired(reference, test).voxels()
    gy = resampled(dose.gy, dose.grid, voxels.grid, outside=nan)
    voxel_cc = np.broadcast_to(voxels.grid.thicknesses_mm[:, None, None] * voxels.grid.pixel_area_mm2 / 1000, gy.shape)
    dvhs, uncovered = [], []
    for mask in (voxels.reference, voxels.test):
        doses, volumes = gy[mask], voxel_cc[mask]
        known = np.isfinite(doses)
        uncovered.append(float(volumes[~known].sum() / volumes.sum()) if doses.size else 0.0)
        dvhs.append(_dvh(doses[known], volumes[known]) if doses.size and uncovered[-1] <= MOST_UNCOVERED else None)
    return DoseComparison(dvhs[0], dvhs[1], max(uncovered))


def _dvh(doses_gy: np.ndarray, volumes_cc: np.ndarray) -> Dvh:
    order = np.argsort(-doses_gy)
    falling, hotter_cc = doses_gy[order].clip(0).astype(float), np.cumsum(volumes_cc[order])
    total_cc = hotter_cc[-1]

    def dose_to_hottest(volume_cc: float) -> float:
        return float(falling[np.searchsorted(hotter_cc, volume_cc * (1 - 1e-9))]) if volume_cc <= total_cc else nan

    levels = np.arange(int(falling[0] / _DVH_STEP_GY) + 2) * _DVH_STEP_GY
    reached = np.searchsorted(-falling, -levels + 1e-5)  # doses are stored in single precision
    percent = np.concatenate([[0], hotter_cc])[reached] / total_cc * 100
    mean_gy = float(np.average(falling, weights=volumes_cc[order]))
    return Dvh(levels, percent, mean_gy, dose_to_hottest(0.02 * total_cc), dose_to_hottest(_HOTTEST_CC))
