"""`neckline models`, with small trained networks in the published layouts, served from this computer."""

import hashlib
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from local_server import serving
from nnunet_trained import folders, imported, phantom_scan
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.models.listed import read_listed
from neckline.models.listing import read_listing, shipped_listings
from neckline.models.store import installed_folders, models_folder
from neckline.outcome.errors import RefusedError
from neckline.segment.label_map import label_map
from neckline.workflows import train_preparing

LABELS = """
[labels]
1 = "gland_left"
2 = "gland_right"
3 = "bone"
4 = "airway"
[structures]
Parotid_L = { labels = ["gland_left"] }
Parotid_R = { labels = ["gland_right"] }
"""


def neckline(*arguments, answer=None):
    result = CliRunner().invoke(app, ["models", *map(str, arguments)], input=answer, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def files_in_store():
    return sorted(path.name for path in models_folder().rglob("*") if path.is_file())


class Publisher:
    def __init__(self, server, folder, program):
        self.server, self.folder, self.program = server, folder, program

    def publish(self, like, kind, *, checksums=False, labels=LABELS):
        """A listing like an open model's: the same file names and folders, around a small network."""
        archive, tree = read_listing(shipped_listings()[like]).archive, self.folder / "tree"
        for inner, source in zip(archive.folders, folders(kind), strict=True):
            shutil.copytree(source, tree / inner, dirs_exist_ok=True)
            (tree / "__MACOSX" / inner).mkdir(parents=True, exist_ok=True)
            (tree / "__MACOSX" / inner / "._plans.json").write_bytes(b"x")
        fold, self.zip = str(archive.folds[0]), self.folder / archive.files[-1].name
        if fold == "all" and (first := tree / archive.folders[0] / "fold_0").exists():
            first.rename(first.with_name("fold_all"))
        size = sum(path.stat().st_size for path in tree.rglob("*"))
        split = ["-0", "-fz", "-s", f"{size * 2 // 3000}k"] if len(archive.files) > 1 else []
        subprocess.run([self.program("zip"), "-qr", *split, self.zip, "."], cwd=tree, check=True)
        lines = ['format = 1\nname = "tiny"\n[licence]\nname = "Some-1.0"', "[archive]"]
        lines += [f"folders = {json.dumps(archive.folders)}", f'folds = ["{fold}"]']
        for file in archive.files:
            data = self.server.files[file.name] = (self.folder / file.name).read_bytes()
            lines += ["[[archive.files]]", f'address = "{self.server.address(file.name)}"', f"bytes = {len(data)}"]
            lines += [f'sha256 = "{hashlib.sha256(data).hexdigest()}"'] * checksums
        (self.folder / "tiny.toml").write_text("\n".join(lines) + labels)
        return self.folder / "tiny.toml"


@pytest.fixture
def publisher(tmp_path, monkeypatch, program):
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "data" / "models"))
    with serving() as server:
        yield Publisher(server, tmp_path, program)


@pytest.mark.parametrize(
    ("like", "kind"), [("totalseg-glands", "old"), ("cads-head-neck", "residual"), ("hnlnl", "v1-ensemble")]
)
def test_each_published_layout_installs_through_a_broken_connection(publisher, like, kind):
    listing, publisher.server.cuts = publisher.publish(like, kind, checksums=True), [30_000, 30_000]
    said = neckline("install", listing, answer="y\n")
    assert said.index("Licence: Some-1.0") < said.index("Do you accept") < said.index("Installed tiny")
    assert ("do not confirm" in said) == (like == "hnlnl")
    model = read_listed(installed_folders()["tiny"]).imported
    assert [f.sha256 for c in model.description.configurations for f in c.folds] == [
        part.folds[0].sha256 for part in imported(kind).description.configurations
    ]
    networks = [name for name in files_in_store() if name.endswith(".onnx")]
    assert set(files_in_store()) - set(networks) <= {"listing.toml", "model-card.md", "model.json", "run.json"}


def test_a_model_is_listed_shown_kept_and_removed(publisher):
    listing = publisher.publish("totalseg-glands", "old")
    neckline("install", listing, "--accept-licence")
    scan = phantom_scan("thick")
    assert set(np.unique(label_map(scan, read_listed(installed_folders()["tiny"]).imported, scan.grid.whole))) == {
        0,
        1,
        2,
        3,
        4,
    }
    assert [line.split()[:2] for line in neckline("list").splitlines()[1:3]] == [
        ["tiny", "installed"],
        ["cads-head-neck", "available"],
    ]
    assert "Not used: bone, airway" in neckline("show", "tiny")
    assert neckline("show", "tiny", "--listing") == listing.read_text()
    assert "never been run" in neckline("show", "hnlnl")
    with pytest.raises(RefusedError, match="--overwrite"):
        neckline("install", listing, "--accept-licence")
    neckline("install", listing, "--accept-licence", "--overwrite")
    (installed_folders()["tiny"] / "listing.toml").write_text("broken")
    assert "damaged" in neckline("list")
    neckline("remove", "tiny")
    assert files_in_store() == ["checksums.json"]
    for name in ("tiny", "..", "built-in"):
        with pytest.raises(RefusedError, match="installed"):
            neckline("remove", name)


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_nothing_is_fetched_without_a_yes(publisher, answer):
    with pytest.raises(RefusedError, match="--accept-licence"):
        neckline("install", publisher.publish("totalseg-glands", "old"), answer=answer)
    assert (publisher.server.requests, files_in_store()) == ([], [])


def test_a_missing_extra_or_a_full_disk_is_told_before_the_download(publisher, monkeypatch):
    listing, usage = publisher.publish("totalseg-glands", "old"), shutil.disk_usage(publisher.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=400_000))
    with pytest.raises(RefusedError, match="Make room"):
        neckline("install", listing, "--accept-licence")
    monkeypatch.setattr(train_preparing, "find_spec", lambda name: None)
    with pytest.raises(RefusedError, match=r"Converting.*\[train\]"):
        neckline("install", listing)
    assert publisher.server.requests == []


def test_an_interrupted_installation_leaves_no_model_and_resumes(publisher):
    listing, publisher.server.cuts = publisher.publish("totalseg-glands", "old"), [50_000, 0, 0, 0]
    with pytest.raises(RefusedError, match="broke off"):
        neckline("install", listing, "--accept-licence")
    assert installed_folders() == {}
    neckline("install", listing, "--accept-licence")
    assert (publisher.server.requests[-1][1], list(installed_folders())) == ("bytes=50000-", ["tiny"])


@pytest.mark.parametrize(("checksums", "cause"), [(True, "not the file that its listing"), (False, "first installed")])
def test_a_file_that_changed_is_refused_and_the_installed_model_stays(publisher, checksums, cause):
    listing = publisher.publish("totalseg-glands", "old", checksums=checksums)
    assert ("was recorded" in neckline("install", listing, "--accept-licence")) != checksums
    before = files_in_store()
    with zipfile.ZipFile(publisher.zip, "a") as packed:
        packed.writestr("more", "x")
    publisher.server.files[publisher.zip.name] = publisher.zip.read_bytes()
    for options in ([], ["--from", publisher.zip]):
        with pytest.raises(RefusedError, match=cause):
            neckline("install", listing, "--accept-licence", "--overwrite", *options)
    assert (files_in_store(), publisher.zip.exists()) == (before, True)


def test_a_page_in_place_of_the_file_is_not_recorded_or_kept(publisher):
    listing = publisher.publish("totalseg-glands", "old")
    publisher.server.files[publisher.zip.name] = b"<html>Please log in to the hospital's network</html>"
    with pytest.raises(RefusedError, match="no zip file"):
        neckline("install", listing, "--accept-licence")
    assert files_in_store() == []


def test_labels_that_contradict_the_listing_install_nothing(publisher):
    swapped = LABELS.replace('1 = "gland_left"\n2 = "gland_right"', '1 = "gland_right"\n2 = "gland_left"')
    listing = publisher.publish("totalseg-glands", "old", labels=swapped)
    with pytest.raises(RefusedError, match="calls label 2 'gland_right'"):
        neckline("install", listing, "--accept-licence")
    assert files_in_store() == [publisher.zip.name]  # so that a corrected listing needs no second download


@pytest.mark.parametrize("given", ["", "NnunetModelExport.zip", "NnunetModelExport.z01"])
def test_carried_files_install_without_a_connection(publisher, given):
    listing = publisher.publish("hnlnl", "v1-ensemble", checksums=True)
    neckline("install", listing, "--accept-licence", "--from", publisher.folder / given)
    assert (publisher.server.requests, list(installed_folders())) == ([], ["tiny"])
    publisher.zip.with_suffix(".z01").unlink()
    with pytest.raises(RefusedError, match=r"z01 is not in that folder\. Fetch it from"):
        neckline("install", listing, "--accept-licence", "--overwrite", "--from", publisher.zip)


def test_import_shows_how_it_matched_the_names(publisher, tmp_path):
    (tmp_path / "aliases.toml").write_text('[aliases]\ngland_left = "Parotid_L"')
    said = neckline("import", *folders("old"), "--aliases", tmp_path / "aliases.toml", "--orientation", "ipl")
    assert [line.split() for line in said.splitlines() if " from " in line][:2] == [
        ["Parotid_L", "from", "gland_left"],
        ["gland_right", "from", "gland_right"],
    ]
    assert read_listed(installed_folders()["dataset001-old"]).imported.description.handling.orientation == "IPL"


def test_import_into_a_folder_installs_nothing_and_keeps_regions_whole(publisher, tmp_path):
    neckline("import", *folders("regions"), "-o", tmp_path / "My Model")
    model = read_listed(tmp_path / "My Model")
    assert (model.name, installed_folders()) == ("my-model", {})
    published = json.loads(Path(folders("regions")[0], "dataset.json").read_text())["labels"]
    made = {
        name: {model.listing.ids[label] for label in part.labels} for name, part in model.listing.structures.items()
    }
    assert list(made.values()) == [set(np.atleast_1d(ids)) for ids in published.values() if ids]


def test_the_manuals_listing_is_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
    (tmp_path / "own.toml").write_text(manual.split("```toml")[1].split("```")[0])
    assert "Eye_L   from globe_left + lens_left" in neckline("show", tmp_path / "own.toml")
    assert all(f"| `{name}` |" in manual for name in shipped_listings())
