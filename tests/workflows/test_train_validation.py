import json
import subprocess
import sys

import numpy as np
import pytest
from training_phantoms import GRID, phantom, structures, write_case, write_cases, write_recipe

from neckline.dataset.reading import read_dataset
from neckline.geometry import Grid, Scan, Structure
from neckline.io.ct import read_ct
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import Anatomy
from neckline.train import scoring
from neckline.train.pack import read_pack
from neckline.train.recipe import read_recipe
from neckline.workflows.dataset import dataset
from neckline.workflows.train import pack_cases, train_organs
from neckline.workflows.train_study import write_patient


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed in range(8):
        scan, masks = phantom(seed)
        write_case(
            folder / "archive" / f"Doe {seed}", scan, masks | {"PTV70": masks["SpinalCanal"] | masks["Parotid_L"]}
        )
    dataset(folder / "archive", folder / "dataset", test_share=0.25, workers=1)
    return folder / "dataset"


def test_held_out_patients_and_targets_stay_out_of_the_pack(tmp_path, data):
    pack_cases(data, tmp_path / "pack", recipe=write_recipe(tmp_path, 1), folds=3)
    pack = read_pack(tmp_path / "pack" / "pack.npz")
    assert sorted(case.fold for case in pack.cases) == [0, 0, 1, 1, 2, 2]
    assert sorted(pack.names) == sorted(phantom(0)[1])


def test_training_ends_with_a_study_and_a_measured_card_that_name_nobody(tmp_path, data):
    model, told = tmp_path / "model", []
    train_organs(data, model, recipe=write_recipe(tmp_path, 100), tell=told.append)
    scores = json.loads((model / "run.json").read_text())["results"]["figures"]["held_out"]
    held_out = {case.name for case in read_dataset(data) if case.held_out}
    assert {case for case, _, _ in scores["trained"]} == held_out
    assert np.mean([dice for _, _, dice in scores["trained"]]) > 0.6
    assert not any(dice for _, _, dice in scores["built-in"])  # it refuses a phantom, which counts against it
    assert told[0].startswith("On 2 held-out patients") and told[0] in (model / "model-card.md").read_text()
    assert all(name in (model / "validation" / "metrics.csv").read_text() for name in held_out)
    assert not (model / "validation" / "private").exists() and not (tmp_path / "model.training").exists()
    for file in (file for file in model.rglob("*") if file.suffix in (".json", ".csv", ".md", ".toml", ".html")):
        assert "Doe " not in file.read_text() and str(tmp_path.parent) not in file.read_text()


def test_a_model_that_finds_nothing_is_kept_with_its_failures_and_a_curve_that_cannot_tell(tmp_path, data, monkeypatch):
    def refuse(*_):
        raise RefusedError("No neck.")

    monkeypatch.setattr(scoring, "segment", refuse)
    told = []
    _, findings = train_organs(
        data, tmp_path / "model", recipe=write_recipe(tmp_path, 2), learning_curve=True, tell=told.append
    )
    assert {finding.code for finding in findings} == {"missed", "poor-model"}
    assert "8 of 8 contours were missed" in told[0] and told[-1].startswith("Cannot tell")
    curve = json.loads((tmp_path / "model" / "run.json").read_text())["results"]["figures"]["curve"]
    assert [patients for patients, _ in curve] == [2, 3, 6]


def test_folds_score_each_case_once(tmp_path, data, monkeypatch):
    monkeypatch.setattr(scoring, "segment", lambda *_: Anatomy({}, []))
    train_organs(data.with_name("archive"), tmp_path / "model", recipe=write_recipe(tmp_path, 2), folds=2)
    folds = json.loads((tmp_path / "model" / "run.json").read_text())["results"]["figures"]["folds"]
    assert sorted(case for fold in folds for case, name, _ in fold if name == "SpinalCord") == list("12345678")


def test_without_a_recipe_it_says_what_it_chose_and_can_be_trained_further(tmp_path):
    cases, told = write_cases(tmp_path / "cases"), []
    train_organs(cases, tmp_path / "model", minutes=0.005, design="axial", tell=told.append)
    assert any(line.startswith("Spacing: 4 x 4 x 4 mm") for line in told) and "not measured" in told[-1]
    train_organs(cases, tmp_path / "further", minutes=0.005, start_from=str(tmp_path / "model"))
    assert read_recipe(str(tmp_path / "further" / "recipe.toml")).stages[0].design == "axial"
    assert str(tmp_path) not in (tmp_path / "further" / "run.json").read_text()
    with pytest.raises(RefusedError, match="needs held-out patients"):
        train_organs(cases, tmp_path / "curve", learning_curve=True)


def test_uneven_slices_reach_the_study(tmp_path):
    scan, masks = phantom(0)
    origins = GRID.slice_origins_mm + np.outer(np.arange(28) > 13, [0, 0, 3])
    grid = Grid(origins, GRID.row_step_mm, GRID.column_step_mm, *GRID.shape[1:])
    organs = {each.name: Structure.from_mask(each.name, grid, each.mask, each.box) for each in structures(masks)}
    write_patient(tmp_path, Scan(scan.hu, grid), {"reference": organs})
    assert read_ct(tmp_path / "ct.nii.gz").scan.hu.max() == 800


def test_under_torchrun_only_the_first_process_writes(tmp_path):
    pack_cases(write_cases(tmp_path / "cases"), tmp_path / "pack", recipe=write_recipe(tmp_path, 2))
    launch = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    command = [sys.executable, *launch.split(), "--local-addr", "127.0.0.1", "-m", "neckline", "train", "organs"]
    done = subprocess.run([*command, tmp_path / "pack", "-o", tmp_path / "model"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained ") == 1
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["cases", "model", "pack", "recipe.toml"]
