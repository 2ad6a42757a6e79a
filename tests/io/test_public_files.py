"""Files from scanners and planning systems, against their known answers."""

import csv
from functools import cache

import numpy as np
import pydicom
import pytest
from io_phantoms import codes, same_voxels, validation_errors, written

from neckline.geometry import Grid
from neckline.geometry.filling import structure_from_outlines
from neckline.geometry.polygons import enclosed_volume_cc
from neckline.geometry.regrid import moved
from neckline.io.ct import read_ct
from neckline.io.masks import read_masks
from neckline.io.rtstruct import read_rtstruct
from neckline.io.structures import read_structures


@cache
def rois(path):
    return {roi.name: roi for roi in read_rtstruct(path).rois}


def known_volumes(formats, prefix):
    with (formats / "known-volumes.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["file"].startswith(prefix)]
    return [(formats / row["file"], row["roi"], float(row["volume_cc"])) for row in rows]


def filled_on_own_planes(roi, pixel_mm=0.5):
    points = np.concatenate(roi.outlines)
    low, step = points.min(axis=0) - [1, 1, 0], np.diff(np.unique(points[:, 2].round(2))).min()
    spacing = np.array([step, pixel_mm, pixel_mm])
    grid = Grid.axial((np.ptp(points, axis=0)[::-1] / spacing + 6).astype(int).tolist(), spacing, low)
    return structure_from_outlines(roi.name, grid, roi.outlines)


@pytest.mark.parametrize("case", ["STS_002", "STS_003"])
def test_ibsi_matches_to_the_voxel(formats, case):
    folder = formats / "ibsi" / case
    ct = read_ct(folder)
    (drawn,), findings = read_structures(folder / "RS.dcm", ct)
    (expected,), _ = read_structures(folder / "mask.nii.gz", ct)
    assert drawn.volume_cc > 1
    assert same_voxels(drawn, expected)
    assert codes(findings) == ["stale-references"]


def test_volumes_agree_with_the_planning_systems(formats):
    for path, name, expected in known_volumes(formats, "structure-sets"):
        roi = rois(path)[name]
        volume, filled = enclosed_volume_cc(roi.outlines), filled_on_own_planes(roi, 2 if name == "BODY" else 0.25)
        assert filled.volume_cc == pytest.approx(volume, rel=0.01), name
        # The known figures come from DVHs, which add no end caps and count only what a coarse dose grid samples.
        assert 0.995 * expected < volume < (1.07 if name == "BODY" else 1.015) * expected + 0.6, name


def test_analytic_volumes(formats):
    for path, name, expected in known_volumes(formats, "nelms"):
        # At 2 and 3 mm a dozen planes or fewer sample the shape.
        tolerance = 0.01 if path.stem.split("_")[1] in ("02", "10") else 0.06
        assert enclosed_volume_cc(rois(path)[name].outlines) == pytest.approx(expected, rel=tolerance), path.name


@pytest.mark.parametrize("shape", ["Sphere_02_0", "Sphere_10_0", "Sphere_10_X05Z05", "Sphere_20_0", "Sphere_30_0"])
def test_a_sphere_of_any_plane_spacing_on_one_millimetre_slices(formats, shape):
    structures, _ = read_structures(formats / "nelms" / "RS" / f"{shape}.dcm", read_ct(formats / "nelms" / "CT_1mm"))
    (sphere,) = (structure for structure in structures if structure.name.startswith("Sphere"))
    assert sphere.volume_cc == pytest.approx(7.238, rel=0.025)
    assert sphere.mask.any(axis=(1, 2)).all()


def test_vitruvian_areas_on_oblong_pixels(formats):
    ct = read_ct(formats / "vitruvian" / "ct")
    with (formats / "vitruvian" / "answers.csv").open(encoding="utf-8") as table:
        answers = list(csv.DictReader(table))
    for number in (8, 12, 16):
        for side in "AB":
            (shape,), _ = read_structures(formats / "vitruvian" / "shapes" / f"LdV_VM_Shape{side}{number}.dcm", ct)
            area_mm2 = shape.mask[len(shape.mask) // 2].sum() * ct.scan.grid.pixel_area_mm2
            assert area_mm2 == pytest.approx(float(answers[number - 1][f"vol{side}"]), rel=0.05)


def test_empty_rois_and_points(formats):
    eclipse = rois(formats / "structure-sets" / "eclipse-empty-rois.dcm")
    assert eclipse["CTV"].is_empty
    assert not eclipse["PTV"].is_empty
    raystation = rois(formats / "structure-sets" / "raystation-points.dcm")
    assert [len(roi.marks) for roi in raystation.values()] == [0] + [1] * 7


@pytest.mark.parametrize(
    "name", ["mim-keyholes", "long-decimals", "matrad", "monaco/box_overlap", "monaco/example_structures"]
)
def test_filling_agrees_with_polygon_areas(formats, name):
    for roi in rois(formats / "structure-sets" / f"{name}.dcm").values():
        if roi.outlines:
            assert filled_on_own_planes(roi, 0.37).volume_cc == pytest.approx(
                enclosed_volume_cc(roi.outlines), rel=0.02
            )


def test_monaco_without_preambles(formats, tmp_path, program):
    case = formats / "structure-sets" / "monaco" / "TinyVMAT"
    ct = read_ct(case)
    structures, _ = read_structures(case, ct)
    assert ct.scan.grid.shape == (5, 5, 5)
    assert structures.names == ["patient", "tumor"]
    assert not structures["patient"].is_empty
    assert validation_errors(program("dciodvfy"), written(tmp_path, ct, *structures)) == []


def test_an_early_slicer_segmentation_encloses_the_rectum_it_was_grown_from(formats):
    (expanded,) = read_masks(formats / "structure-sets" / "slicer.seg.nrrd")
    rectum = filled_on_own_planes(rois(formats / "structure-sets" / "eclipse-empty-rois.dcm")["Rectum"])
    assert expanded.name == "Expanded_5_5_5_Rectum"
    assert moved(expanded, rectum.grid).mask_in(rectum.box)[rectum.mask].mean() > 0.999


def test_a_tilted_series_among_a_localiser_and_screen_captures(formats):
    ct = read_ct(formats / "ct" / "philips-tilt-and-localiser")
    assert ct.scan.grid.shape == (54, 512, 512)
    assert "18.5 degrees" in ct.findings[0].message


def test_lossy_jpeg_2000_agrees_with_another_decoder(unlabelled):
    ct = read_ct(unlabelled / "contrast-neck")
    image = pydicom.dcmread(ct.dicom.headers[100].filename)
    assert ct.scan.grid.shape == (295, 512, 512)
    assert np.abs(ct.scan.hu[100] + 1024 - pydicom.pixel_array(image, decoding_plugin="pillow").astype(int)).max() <= 1
    assert codes(ct.findings) == ["ct-lossy"]


def test_a_clinical_set_leaves_as_it_came(planning_case, tmp_path, program):
    ct = read_ct(planning_case)
    structures, findings = read_structures(planning_case / "clinical.dcm", ct)
    path = written(tmp_path, ct, *structures)
    assert (len(structures), findings) == (16, [])
    assert validation_errors(program("dciodvfy"), path) == []
    for name, roi in rois(planning_case / "clinical.dcm").items():
        assert np.array_equal(np.concatenate(rois(path)[name].outlines), np.concatenate(roi.outlines))
    (curated,), _ = read_structures(planning_case / "pddca" / "Parotid_L.nrrd", ct)
    assert np.linalg.norm(curated.centre_mm - structures["PAROTID_LT"].centre_mm) < 8
