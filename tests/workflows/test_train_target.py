"""`neckline train target` and `neckline targets --model`, on phantoms whose anatomy is known."""

import csv
import json
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from learned_phantoms import QUICK, case_of, known, lopsided, own_scan, tumour
from target_phantoms import ball, whole
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.geometry import StructureSet
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
from neckline.io.volumes import write_scan, write_volume
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import segment
from neckline.train.target import store
from neckline.workflows import contouring, train_target, train_target_cases
from neckline.workflows.demo import DEMO_PATIENT

NAMES = ["--from", "GTVp", "--from", "GTVn", "--to", "CTV_High"]
SPELLINGS = [("GTVp", "GTVn", "CTV_High"), ("gtv_p", "GTV N1", "ctv high"), ("GTV primary", "GTVn2", "CTV_HIGH")]


def write_case(folder, number, names=SPELLINGS[0]):
    scan, gtvs = own_scan(number), tumour(number)
    (folder / "structures").mkdir(parents=True)
    write_scan(scan, folder / "ct.nii.gz")
    for name, found in zip(names, (gtvs.primary, gtvs.nodal, [lopsided(case_of(gtvs))]), strict=False):
        for structure in found:
            write_volume(whole(structure).view(np.uint8), scan.grid, folder / "structures" / f"{name}.nii.gz")
    return folder


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def train(home, out, *options):
    return run("train", "target", home / "cases", "--recipe", home / "quick.toml", "-o", out, *options)


def use(home, number, out, *options):
    case = write_case(out.with_name(f"{out.name}-case"), number)
    run(
        "targets",
        case / "ct.nii.gz",
        "--structures",
        case / "structures",
        "--model",
        home / "model",
        "-o",
        out,
        *options,
    )
    return json.loads((out / "run.json").read_text())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("learned")
    (home / "quick.toml").write_text(QUICK)
    for number in range(9):
        write_case(home / "cases" / f"Smith {number}", number, SPELLINGS[number // 3])
    write_case(home / "cases" / "Smith without", 9, SPELLINGS[0][:2])
    rows = [
        f"smith {name};{site}" for name, site in zip([*range(9), "without"], ["Tonsil", " tonsil"] * 5, strict=True)
    ]
    (home / "sites.csv").write_text("\r\n".join(["Our cases", "", "Case;Site", *rows, ";"]), encoding="utf-8-sig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train_target_cases, "segment", known)
        patch.setattr(contouring, "segment", known)
        (home / "said.txt").write_text(train(home, home / "model", *NAMES, "--sites", home / "sites.csv"))
        yield home


def test_training_writes_a_model_its_report_and_no_name(home):
    said, model = (home / "said.txt").read_text(), home / "model"
    assert "1 of 10 cases have no CTV_High" in said
    assert "The model is better than any uniform margin" in said
    assert {path.name for path in model.iterdir()} == {
        *("model.json", "weights.npz", "model-card.md", "recipe.toml", "report.html", "metrics.csv", "run.json")
    }
    assert not (home / "model.training").exists()
    assert not any(b"Smith" in path.read_bytes() for path in model.iterdir())
    rows = [row for row in csv.DictReader((model / "metrics.csv").read_text().splitlines()) if row["method"] == "model"]
    assert sorted(row["group"] for row in rows) == ["tonsil, node-negative"] * 3 + ["tonsil, node-positive"] * 6
    page = (model / "report.html").read_text()
    assert all(part in page for part in ("Between groups", "PTVs at 3 mm", "Caudal", "25 epochs", "Worst"))


def test_the_model_draws_a_new_case_with_its_probabilities(home, tmp_path):
    record = use(home, 31, out := tmp_path / "out", "--probability", "--ptv", "3", "--audit", "CTV_High", "--shells")
    assert record["results"]["audits"][0]["scores"]["CTV_High"]["dice"] > 0.9
    assert record["models"][-1]["group"] == "tonsil, node-positive"
    ctv, probability = (nibabel.load(out / folder / "CTV_High.nii.gz") for folder in ("structures", "probability"))
    above, drawn = probability.get_fdata() > record["models"][-1]["threshold"], ctv.get_fdata() > 0
    assert np.allclose(ctv.affine, probability.affine)
    assert 0 <= probability.get_fdata().min() < 0.99 < probability.get_fdata().max() <= 1
    assert np.count_nonzero(above != drawn) < 0.03 * drawn.sum()
    assert (out / "structures" / "PTV_High.nii.gz").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--site", "larynx"], "trained only on: tonsil"),
        (["--protocol", "hn001"], "not both"),
        (["--postoperative"], "untreated neck"),
        (["--parts"], "--parts goes with --protocol only"),
    ],
)
def test_what_the_model_cannot_do_is_refused(home, tmp_path, options, cause):
    with pytest.raises(RefusedError, match=cause):
        use(home, 31, tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--from", "GTVn", "--to", "CTV_High"], "needs the primary"),
        (["--from", "GTVp", "--to", "CTV_Low"], "10 of 10 cases have no CTV_Low"),
        (["--from", "GTVp", "--to", "gtv_p", "--name", "CTV"], "both --from and --to"),
        ([*NAMES, "--folds", "2"], "3 or more folds"),
        ([*NAMES, "--name", "a/b"], "cannot name a target"),
        ([*NAMES, "--name", "Con"], "cannot name a target"),
        ([*NAMES, "--name", "gtvp"], "name of a GTV or of anatomy"),
        ([*NAMES, "--name", "Brainstem"], "name of a GTV or of anatomy"),
    ],
)
def test_what_cannot_be_learned_is_refused(home, tmp_path, options, cause):
    with pytest.raises(RefusedError, match=cause):
        train(home, tmp_path / "out", *options)
    assert not any(tmp_path.iterdir())


def test_a_stopped_run_keeps_its_anatomy_and_networks(home, tmp_path, monkeypatch):
    options = [*NAMES, "--site", "tonsil"]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(train_target, "model_card", lambda *_: 1 / 0)
        train(home, tmp_path / "model", *options)
    monkeypatch.delattr(train_target_cases, "segment")
    monkeypatch.delattr(store, "fit")
    train(home, tmp_path / "model", *options)
    assert (tmp_path / "model" / "model.json").read_text() == (home / "model" / "model.json").read_text()


def test_a_model_that_starts_from_a_ctv_is_not_given_the_gtv(home, tmp_path):
    shutil.copytree(home / "model", tmp_path / "model")
    described = json.loads((path := tmp_path / "model" / "model.json").read_text())
    path.write_text(json.dumps(described | {"sources": ["CTV_7000"]}))
    with pytest.raises(RefusedError, match="starts from CTV_7000"):
        use(tmp_path, 31, tmp_path / "refused")
    use(tmp_path, 31, tmp_path / "out", "--gtvp", "GTVp")
    assert (tmp_path / "out" / "structures" / "CTV_High.nii.gz").exists()


def test_a_real_run_needs_no_pytorch(home, tmp_path):
    ct = read_ct(DEMO_PATIENT)
    mouth = segment(ct.scan, contouring.Settings().loaded[0], ["Bone_Mandible"]).known["Bone_Mandible"]
    gtv = ball("GTVp", ct.scan.grid, mouth.centre_mm + np.array([15, 30, 0]), 8)
    write_structures(StructureSet(ct.scan.grid, (gtv,)), ct, tmp_path, StructureFormat.NIFTI)
    (model := tmp_path / "model").mkdir()
    described = json.loads((home / "model" / "model.json").read_text())
    described["groups"] = [group | {"place_mm": {}} for group in described["groups"]]  # a phantom's are unreal
    (model / "model.json").write_text(json.dumps(described))
    (model / "weights.npz").write_bytes((home / "model" / "weights.npz").read_bytes())
    script = (
        "import sys; from neckline.cli.app import app; app(standalone_mode=False); "
        "sys.exit(bool({'torch', 'onnx'} & sys.modules.keys()))"
    )
    words = ["targets", DEMO_PATIENT, "--structures", tmp_path / "structures", "--model", model, "-o", tmp_path / "out"]
    subprocess.run([sys.executable, "-c", script, *words], check=True)
    ctv = read_structures(tmp_path / "out" / "structures", ct)[0]["CTV_High"]
    assert (ctv.origin, ctv.volume_cc > 2 * gtv.volume_cc) == ("estimated", True)
