import gzip

import nibabel
import nrrd
import numpy as np
import pytest
from io_phantoms import GRID, codes, grid_at, in_order, scan_on, tilted

from neckline.geometry import Scan
from neckline.io.ct import read_ct, write_scan
from neckline.outcome.errors import RefusedError

HU = scan_on().hu
RAS = np.array([[-1.1, 0, 0, 9.3], [0, -0.8, 0, -20.7], [0, 0, 2.5, -104], [0, 0, 0, 1]])
LPS = {
    "space": "left-posterior-superior",
    "space directions": np.diag([1.1, 0.8, 2.5]),
    "space origin": [-9.3, 20.7, -104],
}


@pytest.fixture
def nifti(tmp_path):
    def write(values=HU.T, sform=RAS, qform=None, unit="mm", kind=nibabel.Nifti1Image):
        image = kind(values, None)
        image.header.set_qform(qform, code=int(qform is not None))
        image.header.set_sform(sform, code=int(sform is not None))
        image.header.set_xyzt_units(unit)
        image.to_filename(tmp_path / "ct.nii.gz")
        return tmp_path / "ct.nii.gz"

    return write


@pytest.fixture
def as_nrrd(tmp_path):
    def write(header):
        nrrd.write(str(tmp_path / "ct.nrrd"), HU.T, dict(header))
        return tmp_path / "ct.nrrd"

    return write


def assert_is_phantom(path):
    scan = read_ct(path).scan
    assert scan.hu.dtype == np.int16
    assert np.array_equal(scan.hu, HU)
    assert scan.grid.matches(GRID, 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sform": None, "qform": RAS},
        {"qform": RAS},
        {"unit": "unknown"},
        {"unit": "meter", "sform": np.diag([1e-3, 1e-3, 1e-3, 1]) @ RAS},
        {"values": HU.T[..., None]},
        {"values": HU.T + 0.4},
        {"kind": nibabel.Nifti2Image},
    ],
    ids=lambda options: "-".join(options),
)
def test_nifti_variants(nifti, options):
    assert_is_phantom(nifti(**options))


def test_nifti_scaling_and_byte_order(tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    image = nibabel.Nifti1Image((HU.T + 1024) * 2, RAS, header, dtype=np.int16)
    image.header.set_slope_inter(0.5, -1024)
    image.to_filename(tmp_path / "ct.nii")
    assert_is_phantom(tmp_path / "ct.nii")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sform": None}, "does not state its orientation"),
        ({"qform": np.diag([-1, 1, 1, 1]) @ RAS}, "two different orientations"),
        ({"qform": RAS + np.outer([0, 0, 30, 0], [0, 0, 0, 1])}, "two different orientations"),
        ({"sform": np.diag([1, 0, 1, 1])}, "impossible voxel size"),
        ({"values": np.stack([HU.T, HU.T], axis=-1)}, "2 volumes"),
        ({"values": HU[0]}, "three-dimensional"),
        ({"values": np.full((3, 3, 3), np.nan)}, "only NaN"),
        ({"values": HU.astype(np.complex64)}, "complex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nifti_that_would_need_a_guess_is_refused(nifti, options, cause):
    with pytest.raises(RefusedError, match=cause):
        read_ct(nifti(**options))


def test_nan_becomes_air_and_is_reported(nifti):
    values = HU.T.astype(np.float32)
    values[0, 0, 0] = np.nan
    ct = read_ct(nifti(values))
    assert ct.scan.hu[0, 0, 0] == -1024
    assert codes(ct.findings) == ["ct-not-a-number"]


def test_slightly_skewed_axes_are_accepted(nifti):
    skewed = RAS.copy()
    skewed[0, 1] = 1e-5
    assert_is_phantom(nifti(sform=skewed, qform=RAS))


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nii", "ct.nrrd"])
def test_a_cut_or_foreign_file_is_refused(tmp_path, name):
    path = tmp_path / name
    write_scan(scan_on(), path)
    for content in (path.read_bytes()[:-100], b"", b"some text" * 100):
        path.write_bytes(content)
        with pytest.raises(RefusedError, match="cut short"):
            read_ct(path)


def test_a_changed_byte_fails_the_checksum(nifti):
    path = nifti()
    content = bytearray(gzip.compress(gzip.decompress(path.read_bytes()), compresslevel=0))
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(RefusedError, match="damaged"):
        read_ct(path)


def test_a_huge_header_is_refused_before_the_voxels(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "ct.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(RefusedError, match="limits"):
        read_ct(tmp_path / "ct.nii")


@pytest.mark.parametrize(
    "header",
    [
        LPS,
        {"space": "RAS", "space directions": RAS[:3, :3], "space origin": RAS[:3, 3]},
        {
            **LPS,
            "space directions": np.diag([0.11, 0.08, 0.25]),
            "space origin": [-0.93, 2.07, -10.4],
            "space units": ["cm"] * 3,
        },
    ],
)
def test_nrrd_spaces_and_units(as_nrrd, header):
    assert_is_phantom(as_nrrd(header))


@pytest.mark.parametrize("header", [{"spacings": [1, 1, 1]}, {**LPS, "space": "3D-right-handed"}])
def test_nrrd_without_an_anatomical_space_is_refused(as_nrrd, header):
    with pytest.raises(RefusedError, match="left and right are unknown"):
        read_ct(as_nrrd(header))


def test_nrrd_that_points_at_another_file_is_refused(tmp_path):
    (tmp_path / "ct.nrrd").write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 1 1 1\ndata file: other.raw\n\n")
    with pytest.raises(RefusedError, match="another file"):
        read_ct(tmp_path / "ct.nrrd")


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nrrd"])
@pytest.mark.parametrize("scan", [Scan(*in_order(HU, (2, 0, 1), [1])), scan_on(tilted())], ids=["turned", "tilted"])
def test_a_written_scan_keeps_its_axis_order_and_tilt(tmp_path, scan, name):
    write_scan(scan, tmp_path / name)
    back = read_ct(tmp_path).scan
    assert np.array_equal(back.hu, scan.hu)
    assert back.grid.matches(scan.grid, 1e-3)


def test_uneven_slices_are_never_stretched_into_a_volume(tmp_path):
    with pytest.raises(RefusedError, match="unevenly"):
        write_scan(scan_on(grid_at([0, 3, 9])), tmp_path / "ct.nii.gz")


def test_a_case_folder_with_two_cts_is_refused(tmp_path, nifti, as_nrrd):
    assert read_ct(nifti()).sha256 == read_ct(as_nrrd(LPS)).sha256
    with pytest.raises(RefusedError, match="both"):
        read_ct(tmp_path)
