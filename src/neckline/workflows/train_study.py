"""Handing held-out contours to `study`, and keeping of its result what may travel with a model."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from neckline.geometry import Scan, Structure
from neckline.geometry.resample import axial_grid, resampled
from neckline.geometry.scan import AIR_HU
from neckline.geometry.upright import Upright
from neckline.io.volumes import is_nearly_regular, write_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.outcome.record import recorded_outputs
from neckline.study.plan import PLAN_NAME
from neckline.study.pseudonyms import write_pseudonyms
from neckline.workflows.study import study

REFERENCE = "reference"
STUDY_FOLDER = "validation"
_MARGIN_MM = 40  # of CT around the contours, for pictures


def write_patient(folder: Path, scan: Scan, sources: Mapping[str, Mapping[str, Structure]]) -> None:
    """An empty contour is written too, since the study counts it as a failure."""
    if all(structure.is_empty for structure in sources[REFERENCE].values()):
        return
    corners = np.concatenate([s.bounds_mm() for each in sources.values() for s in each.values() if not s.is_empty])
    box = scan.grid.box_around(np.stack([corners.min(axis=0) - _MARGIN_MM, corners.max(axis=0) + _MARGIN_MM]))
    grid = scan.grid.cropped(box)

    def write(values: np.ndarray, outside: float, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_nearly_regular(grid):
            write_volume(values, grid, path)
        else:  # NIfTI has one slice spacing
            even = axial_grid(grid.bounds_mm(), tuple(Upright.of(grid).spacing_mm(grid)))
            write_volume(resampled(values, grid, even, outside).round().astype(values.dtype), even, path)

    write(scan.hu[box], AIR_HU, folder / "ct.nii.gz")
    for source, structures in sources.items():
        for name, structure in structures.items():
            write(structure.mask_in(box).astype(np.uint8), 0, folder / source / f"{name}.nii.gz")


def write_study(patients: Path, target: Path, title: str, sources: Sequence[str], progress: Progress) -> None:
    out = patients.with_name("study")
    names = sorted(folder.name for folder in patients.iterdir())
    out.mkdir()
    write_pseudonyms(out, {name: name for name in names})  # the data set's own, so that a bad case can be looked up
    structures = sorted({file.name.removesuffix(".nii.gz") for file in patients.glob(f"*/{REFERENCE}/*")})
    plan = [f"structures = {json.dumps(structures, ensure_ascii=False)}", *(f"[sources.{name}]" for name in sources)]
    (patients / PLAN_NAME).write_text("\n".join(plan), encoding="utf-8")
    if failed := study(patients, out, reference=REFERENCE, title=title, progress=progress).failed:
        raise RefusedError(next(iter(failed.values())))
    target.mkdir()
    for file in recorded_outputs(out):  # which leaves out the private folder with the contours
        shutil.copy(file, target)
