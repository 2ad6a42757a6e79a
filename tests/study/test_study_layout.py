"""Studies as people export them."""

import shutil

import numpy as np
import pytest
from study_phantoms import GRID, alarms, dicom_ct, drawn, mask_study, table, write_masks, write_rtstruct

from neckline.io.volumes import write_volume
from neckline.outcome.errors import RefusedError
from neckline.study.inventory import read_inventory
from neckline.workflows.study import study

pytestmark = pytest.mark.usefixtures("without_report")
PAIR = ("expert", "acme")


def loose_slices(folder, number):
    ct = dicom_ct(folder)
    for source in PAIR:
        write_rtstruct(folder / f"{source}.dcm", ct, drawn(number, source))


def an_export_per_source(folder, number):
    ct = dicom_ct(folder / "expert")
    shutil.copytree(folder / "expert", folder / "acme")
    for source in PAIR:
        write_rtstruct(folder / source / "RS.1.2.3.dcm", ct, drawn(number, source))


def zipped(folder, number):
    an_export_per_source(folder, number)
    for source in PAIR:
        shutil.make_archive(folder / source, "zip", folder / source)
        shutil.rmtree(folder / source)


def label_maps(folder, number):
    folder.mkdir(parents=True)
    for source in PAIR:
        masks = enumerate((each.mask_in(GRID.whole) for each in drawn(number, source).values()), 1)
        write_volume(sum(label * mask for label, mask in masks).astype(np.uint8), GRID, folder / f"{source}.nrrd")


def one_file_per_patient(folder, number):
    ct = dicom_ct(folder.parents[1] / f"ct{number}")
    names = {f"{source}_{name}": each for source in PAIR for name, each in drawn(number, source).items()}
    write_rtstruct(folder.with_suffix(".dcm"), ct, names)


def prefixed_masks(folder, number):
    for source in PAIR:
        write_masks(folder, {f"{source}-{name}": each for name, each in drawn(number, source).items()})


def changing_case(folder, number):
    for source in PAIR:
        write_masks(folder / (source.upper() if number == 2 else source), drawn(number, source))


@pytest.mark.parametrize(
    ("write", "has_ct"),
    [
        *((write, True) for write in (loose_slices, an_export_per_source, zipped)),
        *((write, False) for write in (label_maps, one_file_per_patient, prefixed_masks, changing_case)),
    ],
)
def test_every_layout_gives_the_same_overlap(tmp_path, write, has_ct):
    expected = []
    for number in (1, 2):
        write(tmp_path / "study" / f"Doe{number}", number)
        for pair in zip(*(drawn(number, source).values() for source in PAIR), strict=True):
            ours, theirs = (each.mask_in(GRID.whole) for each in pair)
            expected.append(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()))
    study(tmp_path / "study", out := tmp_path / "out", reference="expert")
    inventory = read_inventory(out)
    assert (inventory.sources, alarms(out), inventory.scan("P002") is not None) == (PAIR, set(), has_ct)
    # Outlines are traced between the voxels, so their overlap differs a little from the masks'.
    assert sorted(float(row["dice"]) for row in table(out, "metrics")) == pytest.approx(sorted(expected), abs=0.02)


def test_a_damaged_source_is_reported_and_not_taken_for_a_failure(tmp_path):
    for number in (1, 2):
        loose_slices(tmp_path / "study" / f"Doe{number}", number)
    (tmp_path / "study" / "Doe2" / "acme.dcm").write_bytes(b"")
    assert list(study(tmp_path / "study", tmp_path / "out", reference="expert").failed) == ["P002"]


def test_a_name_that_one_patient_has_is_no_source(tmp_path):
    mask_study(tmp_path / "study", 3, PAIR)
    write_masks(tmp_path / "study" / "Doe2" / "Jane old", drawn(2, "old"))
    assert study(tmp_path / "study", tmp_path / "out", reference="expert").results.cohort.sources == PAIR
    assert alarms(tmp_path / "out") == {("stray-source", "P002", "", "")}


def test_the_result_may_lie_among_the_patients(tmp_path):
    mask_study(tmp_path, 1, PAIR)
    for _ in range(2):
        assert not study(tmp_path, tmp_path / "out", reference="expert", overwrite=True).failed
    with pytest.raises(RefusedError, match="part of a patient"):
        study(tmp_path, tmp_path / "Doe1" / "out", reference="expert")
