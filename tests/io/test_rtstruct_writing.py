import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from io_phantoms import (
    GRID,
    TURNS,
    bullseye,
    codes,
    dicom_ct,
    edit,
    grids,
    hook,
    in_order,
    masks_on,
    multi_frame,
    noise,
    same_voxels,
    scan_on,
    series_in,
    validation_errors,
    whole,
    written,
)

from neckline.geometry import Grid, Origin, Scan, Structure, StructureSet
from neckline.geometry.outlines import structure_from_field
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.rtstruct import read_rtstruct
from neckline.io.structures import check_writable, read_structures, write_structures
from neckline.outcome.errors import RefusedError


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return dicom_ct(tmp_path_factory.mktemp("ct"))


def contours(path):
    return [c for roi in pydicom.dcmread(path).ROIContourSequence for c in roi.get("ContourSequence", [])]


@given(data=st.data(), grid=grids(), keyhole=st.booleans())
def test_any_mask_on_any_grid_comes_back_exactly(tmp_path_factory, data, grid, keyhole):
    folder = tmp_path_factory.mktemp("any")
    ct = dicom_ct(folder / "ct", grid)
    structure = Structure.from_mask("Any", ct.scan.grid, data.draw(masks_on(ct.scan.grid)))
    back, findings = read_structures(written(folder, ct, structure, keyhole=keyhole), ct)
    assert same_voxels(back["Any"], structure)
    assert findings == []


def test_the_file_is_valid_and_points_at_its_ct(tmp_path, ct, program):
    empty = Structure.from_mask("Empty", GRID, np.zeros(GRID.shape, bool))
    path = written(tmp_path, ct, hook("GTVp"), empty, bullseye("Body"), hook("Cord", kind="AVOIDANCE"), label="x" * 30)
    assert validation_errors(program("dciodvfy"), path) == []
    made, image = pydicom.dcmread(path), ct.dicom.headers[0]
    assert made.file_meta.TransferSyntaxUID == pydicom.uid.ImplicitVRLittleEndian
    assert (made.StructureSetLabel, made.ApprovalStatus) == ("x" * 16, "UNAPPROVED")
    assert all(
        made[key] == image[key] for key in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
    )
    assert made.SeriesInstanceUID != image.SeriesInstanceUID
    (frame,) = made.ReferencedFrameOfReferenceSequence
    frame_uids = {roi.ReferencedFrameOfReferenceUID for roi in made.StructureSetROISequence}
    assert frame_uids == {frame.FrameOfReferenceUID} == {image.FrameOfReferenceUID}
    (series,) = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence
    heights = {header.SOPInstanceUID: header.ImagePositionPatient[2] for header in ct.dicom.headers}
    assert series.SeriesInstanceUID == image.SeriesInstanceUID
    assert [item.ReferencedSOPInstanceUID for item in series.ContourImageSequence] == list(heights)
    assert all(heights[c.ContourImageSequence[0].ReferencedSOPInstanceUID] == c.ContourData[2] for c in contours(path))
    assert [roi.ReferencedROINumber for roi in made.ROIContourSequence] == [1, 2, 3, 4]
    kinds = [roi.RTROIInterpretedType for roi in made.RTROIObservationsSequence]
    assert kinds == ["GTV", "ORGAN", "EXTERNAL", "AVOIDANCE"]


def test_decimals_are_short_and_every_contour_has_three_points(tmp_path):
    ct = dicom_ct(tmp_path / "ct", Grid.axial(GRID.shape, (np.pi, 1 / 3, 2 / 3), (-1e3 / 7, 1e-7, -1e3 / 3)))
    awkward = np.array([[-1234.56789012345678, -1.234567890123e-5, 0], [1 / 3, 0, 0], [0, 1e-30, 0]])
    kept = hook("Kept", ct.scan.grid, outlines=(awkward,))
    for contour in contours(written(tmp_path, ct, noise(grid=ct.scan.grid, share=0.1), kept)):
        assert max(map(len, contour.get_item("ContourData").value.split(b"\\"))) <= 16
        assert len(np.unique(np.reshape(contour.ContourData, (-1, 3)), axis=0)) == contour.NumberOfContourPoints >= 3


@pytest.mark.parametrize("keyhole", [False, True])
def test_a_contour_too_long_for_explicit_vr_is_cut(tmp_path, keyhole):
    ct = dicom_ct(tmp_path / "ct", Grid.axial((2, 150, 150), (3, 0.9765, 0.9765), (-300.123, -400.456, -1000.789)))
    maze = noise(grid=ct.scan.grid, share=0.62)
    path = written(tmp_path, ct, maze, keyhole=keyhole)
    sizes = [contour.get_item("ContourData").length for contour in contours(path)]
    assert 10_000 < max(sizes) <= 65_534
    assert same_voxels(read_structures(path, ct)[0]["Noise"], maze)


@pytest.mark.parametrize("keyhole", [False, True])
def test_plastimatch_reads_the_same_voxels(tmp_path, program, keyhole):
    ct = dicom_ct(tmp_path / "ct", Grid.axial((6, 40, 50), (2.5, 0.8, 1.1), (-209.3, 120.7, -1104)))
    grid = ct.scan.grid
    field = np.random.default_rng(2).normal(size=grid.shape) ** 3
    structures = (
        hook(grid=grid),
        bullseye(grid=grid),
        noise(grid=grid),
        structure_from_field("Field", grid, field, grid.whole),
    )
    path = written(tmp_path, ct, *structures, keyhole=keyhole)
    command = [program("plastimatch"), "convert", "--input", path, "--referenced-ct", tmp_path / "ct"]
    # By default plastimatch fills each contour on its own, which is what keyholes are for.
    options = ["--output-prefix", tmp_path / "masks", "--prefix-format", "nrrd", *["--xor-contours"] * (not keyhole)]
    subprocess.run(command + options, check=True, capture_output=True)
    back, _ = read_structures(tmp_path / "masks", ct)
    assert all(same_voxels(back[structure.name], structure) for structure in structures)


def test_origin_colour_and_kind_survive(tmp_path, ct):
    structures = (
        hook("Drawn", colour=(1, 2, 3), kind="PTV"),
        hook("Predicted", origin=Origin.PREDICTED),
        hook("LN_Neck_IVA_L", origin=Origin.ESTIMATED),
        hook("Musc_Constric_S", origin=Origin.ESTIMATED),
        hook("Caret^"),
    )
    path = written(tmp_path, ct, *structures)
    rois = pydicom.dcmread(path).StructureSetROISequence
    assert [roi.ROIName for roi in rois] == ["Drawn", "Predicted", "LN_Neck_IVA_L^e", "Musc_Constric_S^", "Caret^"]
    assert [roi.ROIGenerationAlgorithm for roi in rois] == ["", "AUTOMATIC", "AUTOMATIC", "AUTOMATIC", ""]
    back, _ = read_structures(path, ct)
    assert [(found.name, found.origin) for found in back] == [(given.name, given.origin) for given in structures]
    assert (back["Drawn"].colour, back["Drawn"].kind) == ((1, 2, 3), "PTV")


def test_names_are_kept_unless_dicom_cannot_hold_them(tmp_path, ct, program):
    names = ["A name of more than sixteen", "gtv", "GTV", "GTV_2", "a\\b", "x" * 70, "x" * 71]
    findings = write_structures(StructureSet(GRID, tuple(map(hook, names))), ct, tmp_path, StructureFormat.RTSTRUCT)
    expected = [names[0], "gtv", "GTV_3", "GTV_2", "a_b", "x" * 64, "x" * 62 + "_2"]
    assert read_structures(tmp_path, ct)[0].names == expected
    assert codes(findings) == ["renamed"] * 4
    assert validation_errors(program("dciodvfy"), tmp_path / "rtstruct.dcm") == []


@pytest.mark.parametrize("format", ["rtstruct", "seg"])
@pytest.mark.parametrize(
    ("declared", "patient", "name", "expected"),
    [
        ("ISO_IR 100", "Muñoz^José", "Glándula", "ISO_IR 100"),
        ("ISO_IR 100", "Muñoz^José", "耳下腺", "ISO_IR 192"),
        ("ISO_IR 144", "Иванов^Иван", "Cord", "ISO_IR 144"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "耳下腺", ["", "ISO 2022 IR 87"]),
        (..., "Doe^Jane", "Œsophage", "ISO_IR 192"),
    ],
)
def test_the_patients_name_and_character_set_are_kept(tmp_path, format, declared, patient, name, expected):
    edit(series_in(tmp_path / "ct"), SpecificCharacterSet=declared, PatientName=patient)
    ct = read_ct(tmp_path / "ct")
    path = written(tmp_path, ct, hook(name), format=format)
    made = pydicom.dcmread(path)
    assert (made.SpecificCharacterSet, made.PatientName) == (expected, patient)
    assert read_structures(path, ct)[0].names == [name]


def test_outlines_leave_as_they_came_even_outside_the_scan(tmp_path, ct):
    outlines = tuple(np.array([[-5.123456, 22.2, z], [3.3, 22.7, z], [0.1, 29.987654, z]]) for z in (-101.37, 50))
    first = read_structures(written(tmp_path / "1", ct, replace(hook(), outlines=outlines)), ct)
    assert codes(first[1]) == ["partly-outside-scan"]
    (roi,) = read_rtstruct(written(tmp_path / "2", ct, *first[0])).rois
    assert np.array_equal(roi.outlines, outlines)


@pytest.mark.parametrize("turn", TURNS[::5])
def test_a_volume_ct_is_written_beside_as_an_axial_series(tmp_path, turn):
    source = Ct(Scan(*in_order(scan_on().hu, *turn)))
    structure = Structure.from_mask("Hook", source.scan.grid, in_order(whole(hook()), *turn)[0])
    path = written(tmp_path, source, structure)
    series = read_ct(tmp_path / "ct")
    assert np.array_equal(series.scan.hu, scan_on().hu)
    assert series.scan.grid.matches(GRID)
    back, findings = read_structures(path, series)
    assert same_voxels(back["Hook"], hook())
    assert findings == []
    assert same_voxels(read_structures(path, source)[0]["Hook"], structure)


def test_contours_on_a_multi_frame_ct_name_their_frame(tmp_path):
    ct = read_ct(multi_frame(series_in(tmp_path / "ct"), tmp_path / "enhanced.dcm"))
    path = written(tmp_path, ct, hook())
    assert [contour.ContourImageSequence[0].ReferencedFrameNumber for contour in contours(path)] == [5, 4, 3]
    back, findings = read_structures(path, ct)
    assert same_voxels(back["Hook"], hook())
    assert findings == []


def test_a_set_without_structures_is_never_written(tmp_path, ct):
    with pytest.raises(RefusedError, match="no structure"):
        written(tmp_path, ct)


def test_a_ct_that_cannot_be_pointed_at_is_refused_early(tmp_path):
    edit(series_in(tmp_path), FrameOfReferenceUID=...)
    check_writable(read_ct(tmp_path), StructureFormat.NIFTI)
    with pytest.raises(RefusedError, match=r"FrameOfReferenceUID.*--format nifti"):
        check_writable(read_ct(tmp_path), StructureFormat.RTSTRUCT)
