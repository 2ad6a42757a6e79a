import shutil
import subprocess
import zipfile

import numpy as np
import pydicom
import pytest
from io_phantoms import (
    GRID,
    codes,
    edit,
    grid_at,
    in_order,
    multi_frame,
    scan_on,
    series_in,
    tilted,
    validation_errors,
)
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from neckline.geometry import Grid, Scan
from neckline.io.ct import read_ct
from neckline.outcome.errors import RefusedError

HU = scan_on().hu


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Doe Jane"


@pytest.fixture
def slices(folder):
    return series_in(folder)


def assert_is_phantom(ct):
    assert np.array_equal(ct.scan.hu, HU)
    assert ct.scan.grid.matches(GRID, 1e-6)


def refusal(path, series=None):
    with pytest.raises(RefusedError) as caught:
        read_ct(path, series)
    assert "Doe" not in str(caught.value)
    return str(caught.value)


def test_a_written_series_is_valid_and_reads_back(folder, slices, program):
    assert validation_errors(program("dciodvfy"), slices[0]) == []
    ct = read_ct(folder)
    assert_is_phantom(ct)
    assert ct.findings == ()


def test_pixel_spacing_is_rows_then_columns(folder, slices):
    edit(slices, PixelSpacing=[2, 3], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    grid = read_ct(folder).scan.grid
    assert grid.to_patient([0, 1, 10]) - grid.to_patient([0, 0, 0]) == pytest.approx([30, 2, 0])


@pytest.mark.parametrize("turn", [((0, 1, 2), [0, 2]), ((0, 1, 2), [1, 2]), ((0, 2, 1), [1]), ((2, 0, 1), [0])])
def test_every_voxel_keeps_its_place_in_any_patient_position(folder, turn):
    series_in(folder, Scan(*in_order(HU, *turn)))
    scan = read_ct(folder).scan
    indices = np.rint(GRID.to_index(scan.grid.to_patient(np.argwhere(np.ones_like(scan.hu))))).astype(int)
    assert np.array_equal(HU[tuple(indices.T)], scan.hu.ravel())


def test_names_nesting_and_clutter_do_not_matter(folder, slices):
    expected = read_ct(folder).sha256
    (folder / "deep" / "er").mkdir(parents=True)
    for path, name in zip(slices, ["9", "deep/3", "1", "deep/er/7", "5", "0"], strict=True):
        path.rename(folder / name)
    for name in ("notes.txt", "junk.dcm", "._9", "Thumbs.db"):
        (folder / name).write_bytes(b"not an image" * 50)
    assert read_ct(folder).sha256 == expected


@pytest.mark.parametrize("implicit", [True, False])
def test_files_without_preamble_or_meta(folder, slices, implicit):
    for path in slices:
        bare = pydicom.Dataset(pydicom.dcmread(path))
        pydicom.dcmwrite(path, bare, implicit_vr=implicit, little_endian=True)
        assert b"DICM" not in path.read_bytes()[:140]
    assert_is_phantom(read_ct(folder))


@pytest.mark.parametrize(
    ("heights", "code"),
    [([0, 3, 6, 12, 15, 18], "ct-gap"), ([0, 3, 6, 12, 18, 24], "ct-uneven"), ([0, 6, 9, 12, 15, 18], "ct-gap")],
)
def test_uneven_slices_keep_their_positions_and_are_reported(folder, heights, code):
    series_in(folder, scan_on(grid_at(heights)))
    ct = read_ct(folder)
    assert ct.scan.grid.positions_mm.tolist() == heights
    assert codes(ct.findings) == [code]


def test_tilt_is_kept(folder):
    series_in(folder, scan_on(tilted()))
    ct = read_ct(folder)
    assert ct.scan.grid.matches(tilted(), 1e-5)
    assert "20.0 degrees" in ct.findings[0].message


@pytest.mark.parametrize("image_type", [["ORIGINAL", "PRIMARY", "LOCALIZER"], ["ORIGINAL", "PRIMARY"]])
def test_a_scout_view_in_the_series_is_left_out(folder, slices, image_type):
    scout = shutil.copy(slices[0], folder / "0000.dcm")
    edit([scout], ImageType=image_type, ImageOrientationPatient=[0, 1, 0, 0, 0, -1], SOPInstanceUID="1.2.3")
    assert_is_phantom(read_ct(folder))


def test_copies_of_slices_count_once(folder, slices):
    shutil.copy(slices[2], folder / "copy.dcm")
    edit([shutil.copy(slices[3], folder / "resent.dcm")], SOPInstanceUID="1.2.3")
    ct = read_ct(folder)
    assert_is_phantom(ct)
    assert codes(ct.findings) == ["ct-images-left-out"]


def test_two_different_images_at_one_position_are_refused(folder, slices):
    edit([shutil.copy(slices[2], folder / "phase.dcm")], PixelData=HU[0].tobytes(), SOPInstanceUID="1.2.3")
    assert "same position" in refusal(folder)


@pytest.mark.parametrize("change", [{"PixelSpacing": [1, 1]}, {"FrameOfReferenceUID": "1.2"}, {"PatientID": "Other"}])
def test_an_end_slice_that_does_not_fit_is_refused_rather_than_dropped(folder, slices, change):
    edit(slices[-1:], **change)
    assert "Export a single" in refusal(folder)


def test_several_series_are_listed_and_chosen_by_number_or_uid(folder):
    series_in(folder / "a")
    other = series_in(folder / "b", scan_on(grid_at([0, 1, 2])))
    edit(other, SeriesNumber=7, SeriesInstanceUID="1.2.7", SeriesDescription="Doe replan")
    message = refusal(folder)
    assert all(part in message for part in ("--series", 'series 1: "Neck", 6 slices', "series 7: 3 slices, UID 1.2.7"))
    assert_is_phantom(read_ct(folder, "1"))
    assert read_ct(folder, "1.2.7").scan.grid.shape[0] == 3
    assert "No CT series has that number" in refusal(folder, "8")


def test_other_modalities_are_named(folder, slices):
    edit(slices, Modality="MR", SOPClassUID=uid.MRImageStorage)
    assert "MR images" in refusal(folder)


def test_a_modality_that_contradicts_the_class_is_not_taken_for_ct(folder, slices):
    edit(slices, Modality="PT")
    assert "PT images" in refusal(folder)


def test_one_slice_an_empty_folder_and_a_wrong_path_are_refused(tmp_path, slices):
    (tmp_path / "empty").mkdir()
    assert "folder that holds all" in refusal(slices[0])
    assert "no CT series" in refusal(tmp_path / "empty")
    assert "does not exist" in refusal(tmp_path / "nowhere")


def test_an_end_slice_cut_anywhere_never_gives_a_shorter_scan(folder):
    last = series_in(folder, scan_on(grid_at([0, 1, 2])))[-1]
    content = last.read_bytes()
    for damaged in [bytes(len(content)), content[:-1], *(content[:size] for size in range(0, len(content), 7))]:
        last.write_bytes(damaged)
        assert "file 3 of 3" in refusal(folder)


@pytest.mark.parametrize(
    "change",
    [
        {"ImagePositionPatient": ...},
        {"ImageOrientationPatient": [0] * 6},
        {"PixelSpacing": [0, 0]},
        {"RescaleSlope": 0},
        {"PixelData": ...},
        {"Rows": 0},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_impossible_slice_is_refused(folder, slices, change):
    edit(slices[:1], **change)
    assert "file 1 of 6" in refusal(folder)


def test_a_scan_past_the_limits_is_refused_from_its_headers(folder, slices):
    edit(slices, Rows=60000, Columns=60000)
    assert "limits" in refusal(folder)


def test_each_slice_has_its_own_rescale_and_values_are_rounded(folder, slices):
    edit(slices[1:2], RescaleSlope=1.001, RescaleIntercept=-7.4)
    edit(slices[2:3], RescaleSlope=100)
    hu = read_ct(folder).scan.hu
    assert np.array_equal(hu[0], HU[0])
    assert np.abs(hu[1] - (HU[1] * 1.001 - 7.4)).max() <= 0.501
    assert np.array_equal(hu[2], np.clip(HU[2] * 100.0, -32768, 32767))


@pytest.mark.parametrize(("stored", "marker", "expected"), [(-2000, -2000, -1024), (32767, 32767, -1024), (0, 0, 0)])
def test_padding_becomes_air_unless_its_value_is_a_tissue(folder, stored, marker, expected):
    hu = HU.copy()
    hu[:, 0] = stored
    for path in series_in(folder, Scan(hu, GRID)):
        dataset = pydicom.dcmread(path)
        dataset.add_new("PixelPaddingValue", "SS", marker)
        dataset.save_as(path)
    assert (read_ct(folder).scan.hu[:, 0] == expected).all()


@pytest.mark.parametrize(
    "command", ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpls", "dcmcrle", "dcmconv +td", "dcmconv +tb", "dcmconv +te"]
)
def test_lossless_transfer_syntaxes(folder, slices, program, command):
    name, *options = command.split()
    for path in slices:
        subprocess.run([program(name), *options, path, folder / "packed"], check=True)
        (folder / "packed").replace(path)
    assert pydicom.dcmread(slices[0]).file_meta.TransferSyntaxUID != uid.ImplicitVRLittleEndian
    assert_is_phantom(read_ct(folder))


@pytest.mark.parametrize("bits", [13, 16])
@pytest.mark.parametrize(
    "syntax", [uid.JPEG2000Lossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless], ids=lambda s: s.name
)
def test_signed_compressed_values_and_cut_streams(folder, slices, syntax, bits):
    import imagecodecs

    for path, plane in zip(slices, HU, strict=True):
        unsigned = plane.view(np.uint16) & np.uint16(2**bits - 1)
        if syntax == uid.JPEG2000Lossless:
            stream = imagecodecs.jpeg2k_encode(plane, codecformat="j2k", reversible=True, bitspersample=bits)
        elif syntax == uid.JPEGLosslessSV1:
            stream = imagecodecs.jpeg8_encode(unsigned, lossless=True, bitspersample=bits)
        else:
            stream = imagecodecs.jpegls_encode(plane.view(np.uint16))
        dataset = pydicom.dcmread(path)
        dataset.update({"BitsStored": bits, "HighBit": bits - 1, "PixelData": encapsulate([bytes(stream)])})
        dataset.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(path, dataset)
    assert_is_phantom(read_ct(folder))
    frame = next(generate_frames(pydicom.dcmread(slices[-1]).PixelData))
    edit(slices[-1:], PixelData=encapsulate([frame[:-60]]))
    assert "file 6 of 6" in refusal(folder)


def test_enhanced_multi_frame(tmp_path, slices):
    ct = read_ct(multi_frame(slices, tmp_path / "enhanced.dcm"))
    assert_is_phantom(ct)
    assert ct.dicom.frame_numbers == (6, 5, 4, 3, 2, 1)


def test_a_zip_is_read_without_unpacking_anything(tmp_path, slices):
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in" / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in slices:
            archive.writestr(f"../{path.name}", path.read_bytes())
        archive.writestr("__MACOSX/0001.dcm", b"resource fork")
    before = set(tmp_path.rglob("*"))
    assert_is_phantom(read_ct(tmp_path / "in" / "export.zip"))
    assert_is_phantom(read_ct(tmp_path / "in"))
    assert set(tmp_path.rglob("*")) == before


def test_a_cut_zip_and_one_that_swells_are_refused(tmp_path):
    path = tmp_path / "export.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a", "w") as member:
        for _ in range(260):
            member.write(bytes(2**20))
    assert "would unpack" in refusal(path)
    path.write_bytes(path.read_bytes()[:1000])
    assert "damaged or incomplete" in refusal(path)


def test_a_deflated_file_is_measured_before_it_is_inflated(folder, monkeypatch):
    grid = Grid.axial((2, 200, 200), (1, 1, 1))
    for path in series_in(folder, Scan(np.zeros(grid.shape, np.int16), grid)):
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        pydicom.dcmwrite(path, dataset)
    monkeypatch.setattr("neckline.io.dicom_files.MAX_FILE_BYTES", 50_000)
    assert "A DICOM file is over" in refusal(folder)
