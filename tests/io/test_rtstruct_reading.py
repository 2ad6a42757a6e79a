import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from io_phantoms import (
    GRID,
    bullseye,
    codes,
    dicom_ct,
    edit,
    grid_at,
    hook,
    item,
    same_voxels,
    scan_on,
    tilted,
    written,
)

from neckline.geometry import Grid, Structure
from neckline.io.ct import Ct
from neckline.io.rtstruct import read_rtstruct
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return dicom_ct(tmp_path_factory.mktemp("ct"))


@pytest.fixture
def path(tmp_path, ct):
    return written(tmp_path, ct, hook(), bullseye())


@pytest.fixture
def dataset(path):
    return pydicom.dcmread(path)


@pytest.fixture
def read(path, dataset, ct):
    """Read the file with whatever the test has changed in `dataset`."""

    def saved_and_read(**options):
        pydicom.dcmwrite(path, dataset)
        return read_structures(path, ct, **options)

    return saved_and_read


def contour(points, kind="CLOSED_PLANAR"):
    data = np.round(points, 4).ravel().tolist()
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=data)


def square(z):
    """Covers 5 by 5 voxels."""
    return contour([[-6.5, 21.9, z], [-1, 21.9, z], [-1, 25.9, z], [-6.5, 25.9, z]])


def shift(dataset, by):
    for roi in dataset.ROIContourSequence:
        roi.ContourSequence = [contour(np.reshape(c.ContourData, (-1, 3)) + by) for c in roi.ContourSequence]


def test_rois_are_joined_by_number_and_one_left_out_is_empty(dataset, read):
    dataset.StructureSetROISequence.insert(0, item(ROINumber=9, ROIName="Not drawn"))
    dataset.ROIContourSequence = dataset.ROIContourSequence[::-1]
    structures, _ = read()
    assert structures["Not drawn"].is_empty
    assert same_voxels(structures["Hook"], hook())
    assert same_voxels(structures["Bullseye"], bullseye())


def test_an_roi_without_contours_is_empty_not_absent(dataset, read, path):
    del dataset.ROIContourSequence[0].ContourSequence
    assert read()[0]["Hook"].is_empty
    assert [roi.is_empty for roi in read_rtstruct(path).rois] == [True, False]


def test_numbers_that_do_not_pair_up_are_refused(dataset, read):
    dataset.StructureSetROISequence[1].ROINumber = 1
    with pytest.raises(RefusedError, match="ROI numbers"):
        read()


@pytest.mark.parametrize(
    ("kind", "count"), [("POINT", 1), ("OPEN_PLANAR", 4), ("OPEN_NONPLANAR", 4), ("CLOSED_PLANAR", 2)]
)
def test_points_and_lines_are_named_and_skipped(dataset, read, kind, count):
    dataset.ROIContourSequence[0].ContourSequence = [
        contour(np.reshape(square(-99).ContourData, (-1, 3))[:count], kind)
    ]
    structures, findings = read()
    assert structures.names == ["Bullseye"]
    assert codes(findings) == ["no-volume"]
    assert "Hook" in findings[0].message


def test_degenerate_and_repeated_contours_do_not_harm_their_slice(dataset, read):
    contours = dataset.ROIContourSequence[0].ContourSequence
    contours.extend([contours[0], contour([[-5, 23, -101.5]]), contour([[-5, 23, -101.5]] * 4)])
    assert same_voxels(read()[0]["Hook"], hook())


def test_xor_contours_are_read_as_nested_ones(dataset, read):
    for nested in dataset.ROIContourSequence[1].ContourSequence:
        nested.ContourGeometricType = "CLOSEDPLANAR_XOR"
    assert same_voxels(read()[0]["Bullseye"], bullseye())


@pytest.mark.filterwarnings("ignore:The value for the data element")
def test_a_long_contour_stored_as_unknown_vr(dataset, read, path):
    angles = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    circle = np.column_stack([4 * np.cos(angles), 26 + 4 * np.sin(angles), np.full(4000, -99)])
    dataset.ROIContourSequence[0].ContourSequence = [contour(circle)]
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    assert read()[0]["Hook"].volume_cc == pytest.approx(np.pi * 16 * 2.5 / 1000, rel=0.05)
    assert b"\x06\x30\x50\x00UN" in path.read_bytes()


def test_absent_slice_references_are_reported_and_position_decides(dataset, read):
    del dataset.ReferencedFrameOfReferenceSequence
    shift(dataset, [0, 0, 0.13])
    structures, findings = read()
    assert same_voxels(structures["Hook"], hook())
    assert codes(findings) == ["stale-references"]


def test_another_frame_of_reference_is_refused_unless_insisted_on(dataset, read):
    dataset.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.2.3"
    with pytest.raises(RefusedError, match="--ignore-frame"):
        read()
    structures, findings = read(ignore_frame=True)
    assert same_voxels(structures["Bullseye"], bullseye())
    assert codes(findings) == ["other-frame"]


def test_another_series_or_patient_in_the_same_frame_is_reported(dataset, read):
    study = dataset.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    study.RTReferencedSeriesSequence[0].SeriesInstanceUID = "1.2.3"
    dataset.PatientID = "Other"
    assert codes(read()[1]) == ["other-patient", "other-series"]


def test_what_lies_outside_the_scan_is_reported(dataset, read):
    dataset.ROIContourSequence[0].ContourSequence = [square(0)]
    assert codes(read()[1]) == ["outside-scan"]
    shift(dataset, [10, 0, 0])
    assert codes(read()[1]) == ["outside-scan", "partly-outside-scan"]
    shift(dataset, [0, 0, 300])
    with pytest.raises(RefusedError, match="All the structures lie outside"):
        read()


def test_finer_planes_do_not_cancel_each_other(dataset, read):
    dataset.ROIContourSequence[0].ContourSequence = [square(z) for z in np.arange(-102.5, -95.4, 0.5)]
    structures, findings = read()
    assert structures["Hook"].mask.sum(axis=(1, 2)).tolist() == [25, 25, 25]
    assert codes(findings) == ["other-planes"]


@pytest.mark.parametrize("start", [-110, -110.1])
def test_coarser_planes_leave_no_gaps_on_a_finer_scan(path, start):
    structures, findings = read_structures(path, Ct(scan_on(grid_at(start + np.arange(50) * 0.5))))
    assert structures["Hook"].volume_cc == pytest.approx(hook().volume_cc)
    assert structures["Hook"].mask.any(axis=(1, 2)).tolist() == [True] * 15
    assert "other-planes" in codes(findings)


def test_slices_skipped_on_the_same_scan_stay_empty(tmp_path, ct):
    mask = np.zeros(GRID.shape, dtype=bool)
    mask[::2, 3:6, 3:6] = True
    stripes = Structure.from_mask("Stripes", GRID, mask)
    for reader in (ct, Ct(ct.scan)):
        assert same_voxels(read_structures(written(tmp_path, ct, stripes), reader)[0]["Stripes"], stripes)


def test_sparse_drawing_is_reported_also_if_only_the_drawn_slices_are_listed(tmp_path):
    ct = dicom_ct(tmp_path / "ct", grid_at(range(9)))
    mask = np.zeros(ct.scan.grid.shape, dtype=bool)
    mask[::2, 3:6, 3:6] = True
    dataset = pydicom.dcmread(written(tmp_path, ct, Structure.from_mask("Stripes", ct.scan.grid, mask)))
    (series,) = dataset.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence
    series.ContourImageSequence = series.ContourImageSequence[::2]
    dataset.save_as(dataset.filename)
    structures, findings = read_structures(tmp_path, ct)
    assert structures["Stripes"].mask.sum() == mask.sum()
    assert codes(findings) == ["skipped-slices"]


def test_tilted_planes_are_placed_along_their_normal(tmp_path):
    ct = dicom_ct(tmp_path / "ct", tilted())
    path = written(tmp_path, ct, bullseye(grid=ct.scan.grid))
    assert np.ptp(read_rtstruct(path).rois[0].outlines[0][:, 2]) > 2.5
    assert same_voxels(read_structures(path, ct)[0]["Bullseye"], bullseye(grid=ct.scan.grid))
    with pytest.raises(RefusedError, match="not parallel"):
        read_structures(path, Ct(scan_on(Grid.axial((20, 30, 30), (1, 1, 1), (-10, 15, -110)))))


def test_one_oblique_roi_is_withheld_and_the_rest_are_read(dataset, read):
    dataset.ROIContourSequence[0].ContourSequence = [contour([[-5, 22, -102], [2, 22, -96], [2, 28, -92]])]
    structures, findings = read()
    assert structures.names == ["Bullseye"]
    assert [(finding.severity, finding.structure) for finding in findings] == [("problem", "Hook")]


def test_two_rois_of_one_name_stay_apart(dataset, read):
    dataset.StructureSetROISequence[1].ROIName = "Hook"
    first, second = read()[0]
    assert same_voxels(first, hook())
    assert same_voxels(second, bullseye())


@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_a_file_cut_within_its_rois_is_refused(path, dataset, ct, undefined_lengths):
    for element in dataset.iterall():
        element.is_undefined_length = undefined_lengths and element.VR == "SQ"
    dataset.save_as(path)
    content = path.read_bytes()
    for size in range(0, content.index(b"\x06\x30\x80\x00"), 23):
        path.write_bytes(content[:size])
        with pytest.raises(RefusedError):
            read_structures(path, ct)


def test_a_contour_with_impossible_numbers_is_refused(path, ct):
    path.write_bytes(path.read_bytes().replace(b"\\-101.5\\", b"\\   nan\\", 1))
    with pytest.raises(RefusedError, match="damaged"):
        read_structures(path, ct)


def test_a_folder_or_zip_must_hold_exactly_one_set(tmp_path, tmp_path_factory, path, ct):
    copy = shutil.copy(path, tmp_path / "copy.dcm")
    archive = shutil.make_archive(tmp_path_factory.mktemp("zip") / "case", "zip", tmp_path)
    assert read_structures(Path(archive), ct)[0].names == ["Hook", "Bullseye"]
    edit([copy], SOPInstanceUID="1.2.3")
    with pytest.raises(RefusedError, match="2 RTSTRUCT or SEG files"):
        read_structures(tmp_path, ct)
