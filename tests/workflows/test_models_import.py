"""What users give to `neckline models import`."""

import json
import shutil

import nibabel
import numpy as np
import pytest
from listed_models import hollow_model
from nnunet_trained import folders

from neckline.models.chosen import choose
from neckline.models.listed import read_listed
from neckline.models.trained_folders import stored_orientation
from neckline.outcome.errors import RefusedError
from neckline.workflows.contour import Settings
from neckline.workflows.models_import import import_model


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Its plans reorient."""
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "models"))
    return shutil.copytree(folders("old")[0], tmp_path / "results" / "Dataset007_Neck" / "trainer__plans__3d")


def rename_labels(folder, labels):
    dataset = json.loads((folder / "dataset.json").read_text())
    (folder / "dataset.json").write_text(json.dumps(dataset | {"labels": {"background": 0, **labels}}))


def written(*models):
    return [choice.structure for choice in Settings(models).loaded[1].structures]


@pytest.mark.parametrize("up", [0, 1])
def test_a_folder_above_the_model_will_do(trained, up):
    assert import_model([trained.parents[up]]).listing.name == "dataset007-neck"


@pytest.mark.parametrize("up", [0, 2])
def test_a_zip_will_do(trained, tmp_path, up):
    packed = shutil.make_archive(tmp_path / "My export", "zip", [trained, *trained.parents][up])
    added = import_model([packed])
    assert (added.folder.name, added.listing.labels[3]) == ("my-export", "bone")
    assert [path.name for path in added.folder.parent.iterdir()] == ["my-export"]


def test_anything_else_is_told_what_to_give(trained, tmp_path):
    shutil.copytree(trained, trained.with_name("trainer__plans__2d"))
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.zip").write_text("<html>")
    for given, message in {
        trained.parent: "2 models: trainer__plans__2d, trainer__plans__3d. Give one",
        shutil.make_archive(tmp_path / "both", "zip", trained.parent): "2 models: .* Unzip it",
        shutil.make_archive(tmp_path / "fold", "zip", trained / "fold_0"): "holds no trained nnU-Net",
        tmp_path / "page.zip": "no zip file",
        trained / "fold_0": "whole folder, 'trainer__plans__3d'",
        trained / "fold_0" / "checkpoint_final.pth": "whole folder",
        tmp_path / "empty": "holds neither",
        tmp_path / "nowhere": "Check the path",
    }.items():
        with pytest.raises(RefusedError, match=message):
            import_model([given])


def test_an_unfinished_fold_is_told(trained):
    (trained / "fold_1").mkdir()
    (finding,) = import_model([trained]).findings
    assert (finding.code, "fold_1" in finding.message) == ("fold-unfinished", True)


@pytest.mark.parametrize("codes", ["LPS", "LAS", "RAS", "PIR"])
def test_the_validation_files_tell_the_orientation(tmp_path, codes):
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", codes)))
    (tmp_path / "fold_0" / "validation").mkdir(parents=True)
    (tmp_path / "fold_0" / "validation" / "damaged.nii.gz").write_text("x")
    image = nibabel.Nifti1Image(np.zeros((3, 4, 5), np.uint8), np.eye(4)).as_reoriented(turn)
    image.to_filename(tmp_path / "fold_0" / "validation" / "case.nii.gz")
    assert stored_orientation(tmp_path) == codes[::-1]


def test_a_listing_that_is_silent_on_the_orientation_leaves_it_to_the_plans(trained, tmp_path):
    labels = '[labels]\n1 = "gland_left"\n2 = "gland_right"\n3 = "bone"\n4 = "airway"'
    text = f'format = 1\nname = "own"\n[handling]\nstep = 0.8\n{labels}\n[structures]\nSpine = {{ labels = ["bone"] }}'
    (tmp_path / "own.toml").write_text(text)
    handling = read_listed(import_model([trained], listing=tmp_path / "own.toml").folder).imported.description.handling
    assert (handling.orientation, handling.step) == ("SAR", 0.8)


def test_a_model_of_the_pelvis_runs_only_when_it_is_named(trained):
    rename_labels(trained, {"bladder": 1, "prostate": 2, "rectum": 3, "sigmoid_loop": 4})
    import_model([trained], name="pelvis")
    assert "Bladder" not in written()
    assert {"Bladder", "sigmoid_loop", "Brainstem"} <= set(written("pelvis", "built-in"))


def test_a_kept_name_does_not_clash_with_a_standard_one(trained):
    rename_labels(trained, {"brainstem": 1, "brain stem": 2, "mandible": 3, "flap": 4})
    import_model([trained])
    assert {"Brainstem", "brainstem 1", "brain stem"} <= set(written())


def test_names_that_differ_by_case_alone_are_refused(trained, tmp_path):
    text = 'format = 1\nname = "own"\n[labels]\n1 = "a"\n[structures]\nbrainstem = { labels = ["a"] }'
    (tmp_path / "own.toml").write_text(text)
    hollow_model(tmp_path / "models", tmp_path / "own.toml")
    with pytest.raises(RefusedError, match="draws 'brainstem', and another draws 'Brainstem'"):
        choose(())
