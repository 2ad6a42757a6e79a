import random
import shutil
import stat
import subprocess
import zipfile

import pytest

from neckline.io import zips
from neckline.io.split_zip import open_zip
from neckline.models.unpacking import unpack
from neckline.outcome.errors import RefusedError

FOLDER = "trainer__plans__3d"
NEEDED = {"plans.json": b"{}", "dataset.json": b"[]", "fold_0/checkpoint_final.pth": b"weights"}


def archive(folder, extra=(), top="Dataset1/"):
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in (*((f"{top}{FOLDER}/{name}", data) for name, data in NEEDED.items()), *extra):
            packed.writestr(name, data)
    return folder / "a.zip"


def unpacked(volumes, folder):
    (folder / "out").mkdir()
    (found,) = unpack(volumes, [FOLDER], ["0"], folder / "out")
    return {path.relative_to(found).as_posix(): path.read_bytes() for path in folder.glob("out/**/*") if path.is_file()}


@pytest.mark.parametrize("top", ["", "Dataset1/", "./a/b/"])
def test_only_what_conversion_needs_is_unpacked(tmp_path, top):
    others = ("fold_1/checkpoint_final.pth", "fold_0/checkpoint_best.pth", "._plans.json", "run.py")
    extra = [(f"{top}{FOLDER}/{name}", b"x") for name in others] + [(f"__MACOSX/{FOLDER}/plans.json", b"x")]
    assert unpacked([archive(tmp_path, extra, top)], tmp_path) == NEEDED


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "/x", "C:x", link(f"Dataset1/{FOLDER}/plans.pkl")])
def test_a_path_that_climbs_or_a_link_refuses_the_archive(tmp_path, name):
    with pytest.raises(RefusedError, match="link, or a path"):
        unpacked([archive(tmp_path, [(name, b"x")])], tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "out"]


def test_a_bomb_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(zips, "_BOMB_BYTES", 10**5)
    with pytest.raises(RefusedError, match="far more"):
        unpacked([archive(tmp_path, [(f"Dataset1/{FOLDER}/plans.pkl", bytes(10**6))])], tmp_path)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_full_disk_is_told_beforehand(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=5)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(RefusedError, match="Make room"):
        unpacked([archive(tmp_path)], tmp_path)


def test_an_archive_of_another_layout_says_what_it_holds(tmp_path):
    with pytest.raises(RefusedError, match=f"It has plans in: Dataset1/{FOLDER}"):
        unpack([archive(tmp_path)], ["other"], ["0"], tmp_path)


def split(folder, program, *options):
    content = {f"{FOLDER}/fold_{n}/checkpoint_final.pth": random.Random(n).randbytes(50_000) for n in range(4)}
    content |= {f"{FOLDER}/{'long' * 50}{n}": b"x" for n in range(300)}  # the directory spans volumes too
    for name, data in content.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    subprocess.run([program("zip"), "-qrD", "-s", "64k", *options, "a.zip", FOLDER], cwd=folder, check=True)
    return sorted(folder.glob("a.z*")), content


@pytest.mark.parametrize("options", [(), ("-fz",)], ids=["plain", "zip64"])
def test_a_split_zip_reads_as_a_whole(tmp_path, program, options):
    volumes, content = split(tmp_path, program, *options)
    assert len(volumes) > 4
    with open_zip(volumes) as packed:
        assert {name: packed.read(name) for name in packed.namelist()} == content


@pytest.mark.parametrize("fault", ["volume missing", "volume short", "byte changed", "last alone", "empty"])
def test_a_damaged_split_zip_is_refused(tmp_path, program, fault):
    volumes, _ = split(tmp_path, program)
    if fault in ("volume short", "byte changed", "empty"):
        for path in volumes:
            data = path.read_bytes()
            changed = data.replace(random.Random(0).randbytes(50_000)[9000:9004], b"evil")
            path.write_bytes({"volume short": data[:-9000], "byte changed": changed, "empty": b""}[fault])
    with pytest.raises(RefusedError, match="damaged, incomplete"):
        unpacked({"volume missing": volumes[1:], "last alone": volumes[-1:]}.get(fault, volumes), tmp_path)
