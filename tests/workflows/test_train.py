import subprocess
import sys

import numpy as np
import pytest
from training_phantoms import GRID, phantom, write_case, write_cases, write_recipe

from neckline.io.ct import write_scan
from neckline.outcome.errors import RefusedError
from neckline.train import loop
from neckline.train.pack import read_pack
from neckline.workflows.contour import Settings, contour
from neckline.workflows.train import pack_cases, train_organs


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / "cases")


def stop_at(limit):
    def progress(activity, share):
        if share > limit:
            raise KeyboardInterrupt

    return progress


def test_partly_drawn_cases_teach_whole_overlapping_organs_on_the_right_sides(tmp_path, cases):
    train_organs(cases, tmp_path / "model", recipe=write_recipe(tmp_path, 450))
    scan, truth = phantom(99)
    write_scan(scan, tmp_path / "new.nii.gz")
    found = contour(tmp_path / "new.nii.gz", tmp_path / "out", Settings([tmp_path / "model"])).structures
    for name, mask in truth.items():
        ours = found[name].mask_in(GRID.whole)
        assert 2 * (ours & mask).sum() / (ours.sum() + mask.sum()) > 0.8, name


def test_a_model_of_one_organ_cannot_vouch_for_a_neck(tmp_path, cases):
    train_organs(cases, tmp_path / "model", recipe=write_recipe(tmp_path, 80), structures=["SpinalCanal"])
    with pytest.raises(RefusedError, match="does not look like a head-and-neck CT"):
        contour(cases / "case-0", tmp_path / "out", Settings([tmp_path / "model"]))


def test_a_stopped_run_resumes_to_the_very_same_network(tmp_path, cases, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe, activities = write_recipe(tmp_path, 8), []
    train_organs(cases, tmp_path / "unbroken", recipe=recipe)
    with pytest.raises(KeyboardInterrupt):
        train_organs(cases, tmp_path / "model", recipe=recipe, progress=stop_at(0.5))
    assert not (tmp_path / "model").exists()
    train_organs(cases, tmp_path / "model", recipe=recipe, progress=lambda activity, _: activities.append(activity))
    assert "Stage 1 of 1: from step 4" in activities
    assert (tmp_path / "model/stage-1.onnx").read_bytes() == (tmp_path / "unbroken/stage-1.onnx").read_bytes()
    assert not (tmp_path / "model.training").exists()


def test_a_stopped_run_does_not_resume_with_another_recipe(tmp_path, cases):
    with pytest.raises(KeyboardInterrupt):
        train_organs(cases, tmp_path / "model", recipe=write_recipe(tmp_path, 8), progress=stop_at(0.2))
    with pytest.raises(RefusedError, match="--restart"):
        train_organs(cases, tmp_path / "model", recipe=write_recipe(tmp_path, 2))
    assert train_organs(cases, tmp_path / "model", recipe=write_recipe(tmp_path, 2), restart=True)[0].name == "model"


def test_doubtful_labels_and_broken_cases_are_left_out_and_listed(tmp_path, cases):
    scan, masks = phantom(5)
    swapped = {"Parotid_L": masks["Parotid_R"], "Parotid_R": masks["Parotid_L"]}
    twice = {"Cord": masks["SpinalCord"], "SpinalCord": masks["SpinalCanal"]}
    write_case(cases / "case-5 Doe", scan, swapped | twice | dict.fromkeys(["Canal", "PTV70"], masks["SpinalCanal"]))
    write_case(cases / "case-6 Doe", scan, masks)
    (cases / "case-6 Doe" / "ct.nii.gz").write_bytes(b"broken")
    findings = pack_cases(cases, tmp_path / "pack", recipe=write_recipe(tmp_path, 1))
    assert [finding.code for finding in findings] == ["label-skipped", "label-skipped", "case-skipped"]
    assert "Doe" not in (tmp_path / "pack" / "run.json").read_text()
    pack = read_pack(tmp_path / "pack" / "pack.npz")
    assert dict(zip(pack.names, pack.cases[5].known.any(axis=1), strict=True)) == {
        "SpinalCord": False,
        "Parotid_L": False,
        "Parotid_R": False,
        "SpinalCanal": True,
    }
    assert np.count_nonzero(pack.cases[0].mask(1)) == np.count_nonzero(phantom(0)[1]["Parotid_L"])


def test_a_structure_that_no_case_has_is_refused(tmp_path, cases):
    with pytest.raises(RefusedError, match="No case has Larynx"):
        train_organs(cases, tmp_path / "model", structures=["larynx"])


def test_a_pack_trains_without_the_file_format_libraries(tmp_path, cases):
    pack_cases(cases, tmp_path / "pack", recipe=write_recipe(tmp_path, 2))
    script = """
import sys, pathlib
sys.modules.update(dict.fromkeys("pydantic pydicom nibabel nrrd rapidfuzz shapely openvino".split()))
import neckline.cli.app
from neckline.workflows.train import train_organs
train_organs(pathlib.Path("pack"), pathlib.Path("model"))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "| Parotid_L | 1 |" in (tmp_path / "model" / "model-card.md").read_text()
