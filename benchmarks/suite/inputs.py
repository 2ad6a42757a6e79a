"""One real neck at three sizes, with two sets of structures and a made-up tumour. Made once, and kept."""

import os
import pickle
import shutil
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from planted import plant
from targets import RUNS, ellipsoid, made_up_gtvs
from timing import finished

from neckline.anatomy.catalogue import BODY
from neckline.geometry import Grid, Scan, Structure, StructureSet
from neckline.geometry.outlines import outlines_of
from neckline.geometry.regrid import moved
from neckline.geometry.resample import resampled
from neckline.geometry.scan import AIR_HU
from neckline.io.ct import read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.rtstruct_writing import write_rtstruct
from neckline.models.bundle import read_bundle
from neckline.segment.anatomy import available_names, default_names, segment
from suite.sizes import PROTOCOL, SIZES, Inputs

THREE_ORGANS = ("Brainstem", "Parotid_L", "Parotid_R")
_PATIENTS = 3
_CHEST_SLICES = 30
_SLICES_AT_ONCE = 256


def inputs_for(size: str, data: Path, work: Path) -> Inputs:
    inputs, unfinished = Inputs(size, work / size), work / f"{size}.unfinished"
    if not inputs.folder.exists():
        print(f"Making the {size} inputs, once", flush=True)
        shutil.rmtree(unfinished, ignore_errors=True)
        _make(read_ct(data / "unlabelled" / "HN-CHUS-005").scan, unfinished, *SIZES[size])
        unfinished.rename(inputs.folder)
    return inputs


def learned_model(data: Path, work: Path) -> Path:
    """From a few planted tumours, each with a node. How well it draws plays no part here."""
    model, cases = work / "model", work / "planted"
    if not model.exists():
        print("Training a learned target, once", flush=True)
        shutil.rmtree(cases, ignore_errors=True)
        scans = enumerate(sorted((data / "openkbp" / "train").glob("*/ct.nii.gz")))
        list(islice((at for at, ct in scans if plant(ct, cases / f"{at:03}", 3 * at + 1)), _PATIENTS))
        names = "--from", "GTVp", "--from", "GTVn", "--to", "CTV_High"
        finished(sys.executable, "-m", "neckline", "train", "target", cases, *names, "--folds", 3, "-o", model)
    return model


def _make(source: Scan, folder: Path, shape: tuple, spacing_mm: tuple, count: int) -> None:
    source, bundles = _lengthened(source, shape[0] * spacing_mm[0]), [read_bundle()]
    known = segment(source, bundles, available_names(bundles)).known
    extent_mm = ((np.array(shape) - 1) * spacing_mm)[::-1]
    middle_mm, top_mm = known[BODY].bounds_mm().mean(axis=0), source.grid.bounds_mm()[1, 2]
    grid = Grid.axial(shape, spacing_mm, [*(middle_mm - extent_mm / 2)[:2].round(), top_mm - extent_mm[2]])
    scan = _resampled(source, grid)
    series = write_ct_series(scan, folder / "ct", patient_name="Made^Up", patient_id="made-up", description="Timing")
    anatomy = {name: own for name, structure in known.items() if not (own := moved(structure, grid)).is_empty}
    names = [name for name in dict.fromkeys([*THREE_ORGANS, BODY, *default_names(bundles)]) if name in anatomy]
    organs = [anatomy[name] for name in names][:count]
    reference = [_outlined(each) for each in (*organs, *_lumps(grid, count - len(organs)))]
    test = [_outlined(_shifted(each)) for each in reference]
    gtvs = made_up_gtvs(grid, anatomy, *RUNS[PROTOCOL][2:])
    tumour = [gtvs.primary[0], Structure.union("GTVn", gtvs.nodal)]
    sets = {"clinical": reference, "test": test, "three": test[: len(THREE_ORGANS)], "gtv": tumour}
    for name, structures in sets.items():
        write_rtstruct(StructureSet(grid, tuple(structures)), series, folder / f"{name}.dcm", name, False)
    np.save(folder / "hu.npy", scan.hu)
    kept = {"grid": grid, "clinical": reference, "test": test, "anatomy": anatomy, "gtvs": gtvs}
    for name, value in (kept | {"tumour": (gtvs.primary, gtvs.nodal)}).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    for cohort, files in {"study": ("clinical.dcm", "test.dcm"), "archive": ("clinical.dcm",)}.items():
        shutil.copytree(folder / "ct", folder / cohort / "patient" / "ct", copy_function=os.link)
        for name in files:
            os.link(folder / name, folder / cohort / "patient" / name)


def _lengthened(scan: Scan, length_mm: float) -> Scan:
    """The chest, mirrored again and again, stands in for the rest of the body."""
    grid = scan.grid
    more = max(int(np.ceil(length_mm / grid.spacing_mm[0])) + 1 - grid.shape[0], 0)
    order = np.concatenate([np.pad(np.arange(_CHEST_SLICES), (more, 0), "reflect")[:more], np.arange(grid.shape[0])])
    origin_mm = grid.slice_origins_mm[0] - [0, 0, more * grid.spacing_mm[0]]
    return Scan(scan.hu[order], Grid.axial((len(order), *grid.shape[1:]), grid.spacing_mm, origin_mm))


def _resampled(scan: Scan, grid: Grid) -> Scan:
    hu = np.empty(grid.shape, np.int16)
    for start in range(0, len(hu), _SLICES_AT_ONCE):
        box = (slice(start, min(start + _SLICES_AT_ONCE, len(hu))), *grid.whole[1:])
        hu[box] = np.rint(resampled(scan.hu, scan.grid, grid.cropped(box), AIR_HU))
    return Scan(hu, grid)


def _lumps(grid: Grid, count: int) -> list[Structure]:
    """Along the trunk, from the size of a node to that of a kidney."""
    random, (low, high) = np.random.default_rng(0), grid.bounds_mm()
    middle, reach = (low + high)[:2] / 2, np.array([80, 30])
    corners = [*(middle - reach), low[2] + 60], [*(middle + reach), high[2] - 60]
    return [
        ellipsoid(f"Lump_{number:03}", grid, random.uniform(*corners), random.uniform(6, 40, 3))
        for number in range(count)
    ]


def _shifted(structure: Structure) -> Structure:
    """By a row and a column."""
    grid = structure.grid
    beside = replace(grid, slice_origins_mm=grid.slice_origins_mm + grid.row_step_mm + grid.column_step_mm)
    return moved(replace(structure, grid=beside, outlines=None), grid)


def _outlined(structure: Structure) -> Structure:
    """As if a person had drawn it, so that its name is exported as it is."""
    return Structure(structure.name, structure.grid, structure.box, structure.mask, outlines_of(structure))
