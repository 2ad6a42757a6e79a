"""The audit on contours that people drew, with faults planted among them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from shared_data import data_set
from study_phantoms import alarms, one, table

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure
from neckline.geometry.boxes import grown, shifted
from neckline.io.masks import mask_files, read_masks
from neckline.io.volumes import write_volume
from neckline.study.audit import COPY_DICE
from neckline.workflows.study import study

PATIENTS = ("0522c0017", "0522c0057", "0522c0161")
ORGANS = ("Parotid", "Glnd_Submand", "Spinal", "Brainstem", "Lens")


def read(folder):
    names = {NameMatcher().match(path.stem): path for path in mask_files(folder)}
    return {name: read_masks(path)[0] for name, path in names.items() if name.startswith(ORGANS)}


def nudged(structures, voxels):
    return {name: replace(each, box=shifted(each.box, voxels)) for name, each in structures.items()}


def with_slices(structure, other, slices):
    mask = structure.mask_in(structure.grid.whole)
    mask[slices] = other.mask_in(other.grid.whole)[slices]
    return Structure.from_mask("", structure.grid, mask)


def plant(patient, expert, a, b, c):
    c["SpinalCanal"] = c["SpinalCord"]
    if patient == 0:
        a["Parotid_L"] = expert["Parotid_L"]
        b["Parotid_L"], b["Parotid_R"] = b["Parotid_R"], b["Parotid_L"]
    elif patient == 1:
        first = expert["Brainstem"].box[0].start
        b["Brainstem"] = with_slices(expert["Brainstem"], b["Brainstem"], slice(first, first + 1))
        c["Glnd_Submand_R"] = Structure.empty("", c["Brainstem"].grid)
    else:
        first = expert["Parotid_R"].box[0].start
        a["Parotid_R"] = with_slices(a["Parotid_R"], expert["Parotid_R"], slice(first + 4, first + 13))
        del b["Lens_L"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    for number, patient in enumerate(PATIENTS):
        expert, second = (read(data_set("two-readers") / patient / each) for each in ("oncologist", "radiographer"))
        sources = {"expert": expert, "A": second, "B": nudged(second, (0, 1, 0)), "C": nudged(second, (0, 0, 1))}
        plant(number, *sources.values())
        for source, structures in sources.items():
            (home := folder / "study" / patient / source).mkdir(parents=True)
            for name, each in structures.items():
                box = grown(each.box, (1, 1, 1), each.grid.shape)
                write_volume(each.mask_in(box).view(np.uint8), each.grid.cropped(box), home / f"{name}.nii.gz")
    study(folder / "study", folder / "out", reference="expert")
    return folder / "out"


def test_each_planted_fault_is_found_and_nothing_on_the_clean_organs(out):
    assert alarms(out) == {
        ("copy-exact", "P001", "A", "Parotid_L"),
        ("copy-near", "P002", "B", "Brainstem"),
        ("copy-slices", "P003", "A", "Parotid_R"),
        ("swapped-side", "P001", "B", "Parotid_L"),
        ("swapped-side", "P001", "B", "Parotid_R"),
        ("empty", "P002", "C", "Glnd_Submand_R"),
        ("missing", "P003", "B", "Lens_L"),
        *(("different-definition", patient, "C", "SpinalCanal") for patient in ("", "P001", "P002", "P003")),
    }


def test_the_cord_is_named_as_what_was_drawn(out):
    assert "SpinalCord better" in one(table(out, "findings"), code="different-definition", patient="P001")["message"]


def test_a_copied_reference_leaves_the_second_analysis_for_all_sources(out):
    rows = [row for row in table(out, "summary") if (row["structure"], row["metric"]) == ("Parotid_L", "dice")]
    assert [(row["references"], row["n"]) for row in rows] == [("all", "3")] * 3 + [("independent", "2")] * 3


def test_failures_lower_the_mean(out):
    scores = [row for row in table(out, "metrics") if (row["source"], row["structure"]) == ("B", "Lens_L")]
    summary = one(table(out, "summary"), references="all", structure="Lens_L", metric="dice", source="B")
    assert (scores[2]["status"], summary["failures"]) == ("missing in test", "1")
    assert float(summary["mean"]) == pytest.approx((float(scores[0]["dice"]) + float(scores[1]["dice"])) / 3, abs=1e-5)


def test_copies_that_went_through_a_planning_system_are_found(planning_case, tmp_path):
    (tmp_path / "study" / "patient").mkdir(parents=True)
    for name in ("clinical.dcm", "eclipse.dcm"):
        shutil.copy(planning_case / name, tmp_path / "study" / "patient")
    organs = ("Brainstem", "Parotid_L", "SpinalCord")
    study(tmp_path / "study", tmp_path / "out", reference="clinical", structures=organs)
    assert alarms(tmp_path / "out") == {("copy-near", "P001", "eclipse", name) for name in ("Brainstem", "Parotid_L")}
    # A known miss: resampling takes a thin organ's copy below the Dice that the rule asks for.
    assert 0.98 < float(one(table(tmp_path / "out", "metrics"), structure="SpinalCord")["dice"]) < COPY_DICE
