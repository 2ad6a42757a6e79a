"""Targets as the written files hold them."""

from dataclasses import replace

import numpy as np
import pytest
from target_phantoms import ball, built, case, neck, stored_as, whole

from neckline.geometry import StructureSet
from neckline.geometry.outlines import outlines_of
from neckline.io.ct import Ct, read_ct
from neckline.io.dicom_writing import write_ct_series
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_back
from neckline.targets.engine import build
from neckline.workflows.contouring import Inputs, Settings
from neckline.workflows.targets_export import Extras, export

SETTINGS = Settings()


def exported(targets, folder, format, *, dicom=False, extras=None):
    scan, format = targets.case.scan, StructureFormat(format)
    ct = Ct(scan)
    if dicom:
        write_ct_series(scan, folder / "input", patient_name="A^", patient_id="a", description="")
        ct = read_ct(folder / "input")
    written, _ = export(
        targets, [], extras or Extras(), Inputs(ct, format, StructureSet(scan.grid, ()), []), folder, SETTINGS
    )
    return read_back(folder, ct, format, written.names)


@pytest.mark.parametrize("format", StructureFormat)
@pytest.mark.parametrize("kind", ["uneven", "tilted", "sagittal"])
def test_every_format_gives_the_targets_back_on_an_awkward_ct(tmp_path, format, kind):
    patient = neck((5, 4, 4), **{"uneven": {"uneven": True}, "tilted": {"tilt": 0.1}}.get(kind, {}))
    one = case(nodes=["II_L"], patient=patient)
    targets = build(stored_as(one, (2, 1, 0), (1,)) if kind == "sagittal" else one)
    back = exported(targets, tmp_path, format, dicom=kind != "sagittal")
    for structure in (*targets.ctvs.values(), *targets.case.gtvs.all):
        assert (whole(back[structure.name]) == whole(structure)).all()


@pytest.mark.parametrize("spacing_mm", [(3.27, 1, 1), (1, 3, 3), (5, 2, 2), (2, 5, 5)])
def test_margins_around_a_ball_are_true_to_half_a_millimetre_and_half_a_slice(tmp_path, spacing_mm):
    scan, anatomy = neck(spacing_mm, z_mm=(-135, -55))
    scan, grid = replace(scan, hu=np.zeros_like(scan.hu)), scan.grid
    centre = np.array([0.4, -40.3, grid.slice_origins_mm[grid.shape[0] // 2, 2]])
    anatomy = {name: anatomy[name] for name in ("Body", "SpinalCord", "SpinalCanal")}
    primary = ball("GTVp", grid, centre, 12)
    back = exported(
        built("dahanca", "larynx", 2, primary=primary, patient=(scan, anatomy)),
        tmp_path,
        "rtstruct",
        extras=Extras(ptv_mm=3),
    )
    for name, margin_mm in {"CTV_High": 5, "CTV_Mid": 10, "CTV_Low": 10, "PTV_High": 8}.items():
        points = np.concatenate(outlines_of(back[name])) - centre
        radii = np.linalg.norm(points[np.abs(points[:, 2]) < 0.01], axis=1)
        # A PTV cuts the corners of outlines twice, which shows on 5 mm pixels.
        assert radii == pytest.approx(12 + margin_mm, abs=0.7 if (name[0], spacing_mm[1]) == ("P", 5) else 0.5), name
        if name != "PTV_High":
            beyond = back[name].bounds_mm()[:, 2] - primary.bounds_mm()[:, 2]
            assert beyond == pytest.approx([-margin_mm, margin_mm], abs=spacing_mm[0] / 2 + 0.01), name
