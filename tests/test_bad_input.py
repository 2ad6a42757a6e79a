"""Every reader meets damaged, foreign and hostile files, and answers with one refusal."""

import gzip
import io
import os
import pickle
import zipfile
from contextlib import nullcontext, suppress
from pathlib import Path
from random import Random

import imagecodecs
import numpy as np
import pydicom
import pytest
from bad_files import (
    DEEP,
    deflated_zeros,
    gzip_bomb,
    members_of,
    mutated,
    npy_header,
    patched,
    within_memory,
    zip_bomb,
    zipped,
)
from readers import SETTINGS, holding, readers_in

from neckline.io.ct import read_ct
from neckline.node.case import parse_case
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes
from neckline.outcome.whole import whole_result

ROUNDS = int(os.environ.get("NECKLINE_FUZZ_ROUNDS", 12))
VOLUMES = ["ct.nii", "ct.nii.gz", "ct.nrrd", "a.seg.nrrd", "structures/Hook.nii.gz"]
DICOM = ["ct/0003.dcm", "frames.dcm", "rtstruct.dcm", "seg.dcm", "dose.dcm"]
ARRAYS = ["atlas/atlas.npz", "learned/weights.npz", "pack.npz", "study/private/P001.npz", "dataset/cache/a.npz"]
JSON = [
    *(f"{model}/model.json" for model in ("bundle", "hnlnl", "learned")),
    *("study/private/inventory.json", "study/private/pseudonyms.json"),
    *("dataset/dataset.json", "dataset/private/register.json"),
]
OTHERS = ["ct.zip", "times.csv", "times.xlsx", "model.zip", "bundle/a.onnx", "proposed.json.gz"]
FILES = [*VOLUMES, *DICOM, *ARRAYS, *JSON, *SETTINGS, *OTHERS, "study/private/ratings.sqlite"]


def swapped(old, new):
    return lambda data: data.replace(old, new) if old in data else pytest.fail(f"No {old} to replace.")


def nrrd_header(data):
    return data[: data.index(b"\n\n") + 2]


def with_pixels(syntax, encode):
    """A stream whose picture is far larger than the header says."""

    def damage(data):
        image = pydicom.dcmread(io.BytesIO(data))
        image.file_meta.TransferSyntaxUID = syntax
        image.add_new("PixelData", "OB", pydicom.encaps.encapsulate([encode(np.zeros((32, 32), np.uint16))]))
        pydicom.dcmwrite(stream := io.BytesIO(), image)
        return stream.getvalue()

    return damage


def vast_jpeg_ls(pixels):
    data = bytes(imagecodecs.jpegls_encode(pixels))
    data = data[:2] + data[data.index(b"\xff\xf7") :]
    return patched(data, 7, ">2H", 30_000, 30_000)


def vast_jpeg_2000(pixels):
    data = bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"))
    return patched(data, 8, ">6L", 30_000, 30_000, 0, 0, 30_000, 30_000)


def blank_from(marker):
    return lambda data: data[: data.rindex(marker)].ljust(len(data), b"\0")


HOSTILE = [
    ("vast", ["ct.nii"], lambda data: patched(patched(data, 42, "<3h", 1024, 1024, 1024), 70, "<2h", 64, 64)),
    ("layers", ["ct.nii"], lambda data: patched(data, 40, "<6h", 5, 1, 1, 1, 40, 30)),
    ("far voxels", ["ct.nii.gz"], lambda data: gzip_bomb(patched(gzip.decompress(data), 108, "<f", 2**28))),
    ("blank tail", ["ct.nii.gz"], lambda data: data + bytes(2**22)),
    ("bomb", ["ct.nrrd"], lambda data: nrrd_header(data) + gzip_bomb()),
    ("skipping", ["ct.nrrd", "a.seg.nrrd"], swapped(b"\nencoding", b"\nline skip: 9999999999\nencoding")),
    ("no checksum", ["ct.nrrd"], lambda data: data[:-8]),
    ("endless name", ["a.seg.nrrd"], swapped(b"Hook", b"x" * 200_000)),
    ("vast JPEG-LS", ["ct/0003.dcm"], with_pixels(pydicom.uid.JPEGLSLossless, vast_jpeg_ls)),
    ("vast JPEG 2000", ["ct/0003.dcm"], with_pixels(pydicom.uid.JPEG2000Lossless, vast_jpeg_2000)),
    ("vast element", DICOM, lambda data: data[:132] + b"\2\0\1\0OB\0\0\0\0\0\x7f" + data[132:]),
    ("metres for mm", ["ct.nrrd"], swapped(b"2.5)", b"2500)")),
    ("never filled", DICOM, lambda data: data[:132] + bytes(2**23)),
    ("blank end", ["rtstruct.dcm"], blank_from(b"\x06\x30\x42\x00")),
    ("bzip2", ["ct.zip", "model.zip", "pack.npz"], lambda data: zipped(members_of(data), zipfile.ZIP_BZIP2)),
    ("bomb", ["times.xlsx"], lambda data: zip_bomb(members_of(data), "xl/workbook.xml", file_size=100)),
    ("bomb", ["model.zip"], lambda data: zip_bomb(members_of(data), "m/plans.json", compress_size=2**30)),
    ("climbing", ["model.zip"], lambda data: zipped(members_of(data) | {"../plans.json": ""})),
    ("bomb", ["proposed.json.gz"], lambda data: gzip_bomb()),
    ("bomb", ARRAYS, lambda data: zip_bomb(members_of(data), min(members_of(data)), npy_header(300 * 2**20))),
    ("vast", ARRAYS, lambda data: zipped(dict.fromkeys(members_of(data), npy_header(2**31)))),
    ("garbled", ["study/private/ratings.sqlite"], swapped(b"CREATE TABLE times", b"CREATE \xffABLE times")),
    ("wide", ["times.csv"], lambda data: b"," * 2**22),
    ("deep", JSON, lambda data: b"[" * DEEP + b"]" * DEEP),
    ("a list", JSON, lambda data: b"[]"),
    ("bare", JSON, lambda data: b'{"format": 1}'),
    ("deep", SETTINGS, lambda data: b"a = " + b"[" * DEEP + b"]" * DEEP),
    ("deep key", SETTINGS, lambda data: b"a." * 20_000 + b"a = 1"),
    ("long key", SETTINGS, lambda data: b"a" * 20_000 + b" = 1\n" + data),
    ("long number", SETTINGS, lambda data: b"a = " + b"9" * 20_000),
    ("oversized", SETTINGS, lambda data: data + b" " * 4_000_000),
    ("climbing", ["bundle/model.json"], swapped(b'"a.onnx', b'"../bundle/a.onnx')),
    ("climbing", ["dataset/dataset.json"], swapped(b'"a.npz', b'"../cache/a.npz')),
    ("climbing name", ["dataset/dataset.json"], swapped(b'"P001-1', b'"../P001-1')),
    ("climbing", ["study/private/inventory.json"], swapped(b'"P001.npz', b'"../private/P001.npz')),
    ("climbing", ["study/private/pseudonyms.json"], swapped(b'"P001', b'"..\\\\P001')),
]
COMMON = [
    ("empty", set(FILES) - {"study.toml", "study/private/ratings.sqlite"}, lambda data: b""),
    ("cut", set(FILES) - {*SETTINGS, "times.csv"}, lambda data: data[: len(data) * 2 // 3]),
    ("a picture", FILES, lambda data: b"\x89PNG\r\n\x1a\n" + Random(0).randbytes(2000)),
    ("another zip", FILES, lambda data: zipped({"letter.txt": "Dear colleague"})),
]


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    """Reads a file as `damage` leaves it, checks that reading did not change it, and puts the sound one back."""
    home = tmp_path_factory.mktemp("sound")
    readers = readers_in(home)
    assert readers.keys() == set(FILES)
    for name, read in readers.items():
        read(home / name)

    def read(name, damage, guard=nullcontext):
        with holding(path := home / name, data := damage(path.read_bytes())):
            try:
                with guard():
                    return readers[name](path)
            finally:
                assert path.read_bytes() == data

    return read


def cases(table):
    return [pytest.param(name, damage, id=f"{name}: {how}") for how, names, damage in table for name in sorted(names)]


@pytest.mark.parametrize(("name", "damage"), cases(COMMON + HOSTILE))
def test_a_bad_file_gets_one_short_refusal(reading, name, damage):
    with pytest.raises(RefusedError) as refusal:
        reading(name, damage, within_memory)
    assert 20 < len(str(refusal.value)) < 1000


@pytest.mark.parametrize("name", FILES)
def test_a_file_changed_at_random_is_read_or_refused(reading, name):
    for seed in range(ROUNDS):
        with suppress(RefusedError):
            reading(name, lambda data, seed=seed: mutated(data, Random(seed), 400 if name in VOLUMES else None))


def test_a_bomb_that_overstates_its_packed_size_is_still_known(reading):
    with pytest.raises(RefusedError, match="would unpack"):
        reading("ct.zip", lambda data: zip_bomb({}, "a.dcm", compress_size=2**30))


def test_a_member_that_understates_its_size_is_not_inflated(reading):
    head = bytes(128) + b"DICM\x08\x00\x16\x00" + (2**30).to_bytes(4, "little")
    with pytest.raises(RefusedError):
        reading("ct.zip", lambda data: zip_bomb({}, "a.dcm", head, file_size=2**20), within_memory)


def test_a_deflated_file_without_a_group_length_is_measured_too(tmp_path, monkeypatch):
    monkeypatch.setattr("neckline.io.dicom_files.MAX_FILE_BYTES", 2**20)
    meta = b"\x02\x00\x10\x00UI\x16\x00" + pydicom.uid.DeflatedExplicitVRLittleEndian.encode()
    (tmp_path / "a.dcm").write_bytes(bytes(128) + b"DICM" + meta + deflated_zeros())
    with pytest.raises(RefusedError, match="A DICOM file is over"), within_memory():
        read_ct(tmp_path)


def test_an_unseen_space_in_a_settings_file_is_named(reading):
    with pytest.raises(RefusedError, match=r"line 1.*no-break spaces"):
        reading("aliases.toml", swapped(b"= 1", "=\xa01".encode()))


def test_only_a_plain_file_within_the_limit_is_read_whole(tmp_path):
    (tmp_path / "large").write_bytes(bytes(11))
    for path in (tmp_path / "large", Path(os.devnull)):
        with pytest.raises(OSError):
            read_bytes(path, 10)


@pytest.mark.parametrize("record", ["[" * DEEP, '{"outputs": "a"}', '{"outputs": ["a/../../a"]}', '{"outputs": [1]}'])
def test_a_damaged_record_gives_no_right_to_replace_files(tmp_path, record):
    (tmp_path / "run.json").write_text(record)
    (tmp_path / "a").write_text("theirs")
    with pytest.raises(RefusedError, match="did not write"), whole_result(tmp_path, overwrite=True) as folder:
        (folder / "a").write_text("ours")
    assert (tmp_path / "a").read_text() == "theirs"


def test_a_pickle_is_read_or_refused_within_memory(tmp_path):
    pytest.importorskip("torch")
    from neckline.train.nnunet.pickles import read_pickle

    sound = pickle.dumps({"spacing": np.ones(3), "mean": np.float32(1), "axes": [(1, 2)]}, protocol=3)
    for data in [b"Nr\x00\x00\x00\x01.", b"B\x00\x00\x00\x10."]:  # a far slot of the memo, and a long string
        (tmp_path / "plans.pkl").write_bytes(data)
        with pytest.raises(RefusedError), within_memory():
            read_pickle(tmp_path / "plans.pkl")
    for seed in range(10 * ROUNDS):
        (tmp_path / "plans.pkl").write_bytes(mutated(sound, Random(seed)))
        with within_memory(), suppress(RefusedError):
            read_pickle(tmp_path / "plans.pkl")


def test_a_mistyped_case_line_is_read_or_refused():
    line = b'T3 N2b protocol=hn001 site=nasopharynx invaded=clivus,skull gtvn="Node 1" ene=no'
    assert parse_case(line.decode()).gtvn == ("Node 1",)
    for seed in range(10 * ROUNDS):
        with suppress(RefusedError):
            assert parse_case(mutated(line, Random(seed)).decode("latin-1")).models == ()
