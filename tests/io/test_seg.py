import highdicom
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
    in_order,
    multi_frame,
    noise,
    same_voxels,
    scan_on,
    series_in,
    tilted,
    validation_errors,
    whole,
    written,
)
from pydicom.sr.coding import Code

from neckline.geometry import Grid, Origin, Structure
from neckline.io.ct import Ct, read_ct
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError

TISSUE = Code("85756007", "SCT", "Tissue")


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return dicom_ct(tmp_path_factory.mktemp("ct"))


def foreign_seg(path, ct, pixels, kind, names, **options):
    segments = [
        highdicom.seg.SegmentDescription(number, name, TISSUE, TISSUE, "MANUAL") for number, name in enumerate(names, 1)
    ]
    identity = highdicom.UID(), 1, highdicom.UID(), 1, "Maker", "Model", "1", "1"
    highdicom.seg.Segmentation(ct.dicom.headers, pixels, kind, segments, *identity, **options).save_as(path)
    return path


@pytest.mark.parametrize(
    "grid",
    [GRID, tilted(), grid_at([0, 3, 6, 12, 18, 19]), in_order(scan_on().hu, (0, 1, 2), [1])[1]],
    ids=["axial", "tilted", "uneven", "mirrored"],
)
def test_overlapping_and_empty_segments_come_back(tmp_path, grid, program):
    ct = dicom_ct(tmp_path / "ct", grid)
    grid = ct.scan.grid
    empty = Structure.from_mask("Empty", grid, np.zeros(grid.shape, bool))
    structures = hook(grid=grid, origin=Origin.ESTIMATED, colour=(200, 30, 90)), empty, noise(grid=grid)
    path = written(tmp_path, ct, *structures, format="seg")
    assert validation_errors(program("dciodvfy"), path) == []
    back, findings = read_structures(path, ct)
    assert all(same_voxels(back[structure.name], structure) for structure in structures)
    assert (back["Hook"].origin, findings) == (Origin.ESTIMATED, [])
    assert back["Hook"].colour == pytest.approx((200, 30, 90), abs=1)


def test_highdicom_finds_each_frame_on_its_source_slice(tmp_path, ct):
    made = highdicom.seg.segread(written(tmp_path, ct, hook(), format="seg"))
    sources = [header.SOPInstanceUID for header in ct.dicom.headers]
    assert np.array_equal(made.get_pixels_by_source_instance(sources)[..., 0], whole(hook()))


@pytest.mark.parametrize("makers", [[hook], [hook, noise, bullseye], [hook, None], [None, None]])
def test_the_frames_are_those_that_highdicom_makes_of_whole_arrays(tmp_path, ct, makers):
    structures = [make() if make else Structure.empty(f"Empty{at}", GRID) for at, make in enumerate(makers)]
    pixels, names = np.stack(list(map(whole, structures)), axis=-1), [each.name for each in structures]
    theirs = pydicom.dcmread(foreign_seg(tmp_path / "theirs.dcm", ct, pixels, "BINARY", names))
    ours = pydicom.dcmread(written(tmp_path, ct, *structures, format="seg"))
    groups = "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"
    for keyword in (*groups, "SegmentsOverlap", "DimensionOrganizationType"):
        assert ours.get(keyword) == theirs.get(keyword)
    assert np.array_equal(ours.pixel_array, theirs.pixel_array)


def test_frames_that_end_within_a_byte(tmp_path):
    ct = dicom_ct(tmp_path / "ct", Grid.axial((4, 5, 7), (2, 1, 1)))
    masks = np.random.default_rng(0).random((2, 4, 5, 7)) < 0.5
    made = [Structure.from_mask(name, ct.scan.grid, mask) for name, mask in zip("AB", masks, strict=True)]
    frames = pydicom.dcmread(written(tmp_path, ct, *made, format="seg")).pixel_array
    assert np.array_equal(frames.reshape(masks.shape)[:, ::-1], masks)


def test_only_empty_segments(tmp_path, ct):
    path = written(tmp_path, ct, Structure.from_mask("Empty", GRID, np.zeros(GRID.shape, bool)), format="seg")
    assert read_structures(path, ct)[0]["Empty"].is_empty


def test_on_a_multi_frame_ct(tmp_path):
    ct = read_ct(multi_frame(series_in(tmp_path / "ct"), tmp_path / "enhanced.dcm"))
    assert same_voxels(read_structures(written(tmp_path, ct, hook(), format="seg"), ct)[0]["Hook"], hook())


def test_on_a_ct_with_a_sparse_header(tmp_path):
    edit(series_in(tmp_path / "ct"), SliceThickness=..., StudyTime=..., PatientSex="U", SeriesNumber=...)
    ct = read_ct(tmp_path / "ct")
    path = written(tmp_path, ct, hook(), format="seg")
    assert same_voxels(read_structures(path, ct)[0]["Hook"], hook())
    assert pydicom.dcmread(path).PatientSex == ct.dicom.headers[0].PatientSex == "U"


def test_fractions_count_from_one_half(tmp_path, ct):
    path = foreign_seg(tmp_path / "seg.dcm", ct, np.where(whole(hook()), 0.6, 0.4), "FRACTIONAL", ["Hook"])
    assert same_voxels(read_structures(path, ct)[0]["Hook"], hook())


@pytest.mark.parametrize("syntax", [pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.JPEGLSLossless])
def test_a_label_map(tmp_path, ct, syntax):
    labels = np.where(whole(hook()), 1, 2 * whole(bullseye())).astype(np.uint8)
    path = foreign_seg(tmp_path / "seg.dcm", ct, labels, "LABELMAP", ["One", "Two"], transfer_syntax_uid=syntax)
    back, _ = read_structures(path, ct)
    assert back.names == ["One", "Two"]
    assert np.array_equal(whole(back["One"]) + 2 * whole(back["Two"]), labels)


@pytest.mark.parametrize("turn", [((0, 1, 2), [0, 1]), ((2, 0, 1), [])])
def test_frames_in_another_orientation_map_through_patient_coordinates(tmp_path, ct, turn):
    mask, grid = in_order(whole(hook()), *turn)
    back, _ = read_structures(written(tmp_path, ct, hook(), format="seg"), Ct(scan_on(grid)))
    assert np.array_equal(whole(back["Hook"]), mask)


def test_coarser_frames_leave_no_gaps_on_a_finer_scan(tmp_path, ct):
    back, findings = read_structures(
        written(tmp_path, ct, hook(), format="seg"), Ct(scan_on(grid_at(np.arange(-110, -85, 0.5))))
    )
    assert back["Hook"].volume_cc == pytest.approx(hook().volume_cc)
    assert "resampled" in codes(findings)


def test_another_frame_of_reference_and_a_cut_file_are_refused(tmp_path, ct):
    path = written(tmp_path, ct, hook(), format="seg")
    with pytest.raises(RefusedError, match="another frame of reference"):
        read_structures(path, dicom_ct(tmp_path / "other"))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(RefusedError, match="cut short"):
        read_structures(path, ct)
