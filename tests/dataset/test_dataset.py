import csv
import json
import os
import shutil
import stat
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pydicom
import pytest
from io_phantoms import re_exported
from pydicom import Dataset, uid
from training_phantoms import GRID, phantom, structures, write_case
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.dataset.reading import is_dataset, read_dataset
from neckline.geometry import Grid, Origin, Scan, Structure, StructureSet
from neckline.geometry.regrid import moved
from neckline.io.ct import read_ct, write_scan
from neckline.io.dicom_writing import new_series, write_ct_series
from neckline.io.proposals import Proposed, encoded, keys_of, record_path
from neckline.io.rtstruct_writing import write_rtstruct
from neckline.io.volumes import write_volume
from neckline.outcome.errors import RefusedError
from neckline.workflows.dataset import dataset


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(archive, out):
    return lambda **options: dataset(archive, out, **{"workers": 1, **options})


def add_case(archive, name, seed, change=lambda masks: masks):
    scan, masks = phantom(seed)
    write_case(archive / name, scan, change(masks))


def add_ct(folder, seed, patient_id="7654321"):
    return write_ct_series(phantom(seed)[0], folder, patient_name="Quimby^Ada", patient_id=patient_id, description="")


def add_set(path, series, names, change=lambda each: each, **attributes):
    """The left gland, under each of the names."""
    gland = change(structures(phantom(0)[1])[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_rtstruct(StructureSet(GRID, tuple(replace(gland, name=name) for name in names)), series, path, "set", False)
    written = pydicom.dcmread(path)
    written.update(attributes)
    written.save_as(path)
    return written


def add_plan(path, series, structure_set):
    plan, reference = new_series(series.headers[0], uid.RTPlanStorage, "RTPLAN", []), Dataset()
    reference.ReferencedSOPInstanceUID = structure_set.SOPInstanceUID
    plan.ReferencedStructureSetSequence = [reference]
    plan.save_as(path, enforce_file_format=True)


def rows(path):
    header, *lines = path.read_text(encoding="utf-8-sig").splitlines()
    return list(csv.DictReader([header.lower(), *lines]))


def edit(path, where, delimiter=",", **cells):
    table = [row | cells if where.items() <= row.items() else row for row in rows(path)]
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        headings = [heading.upper() for heading in table[0]]
        csv.writer(stream, delimiter=delimiter).writerows([headings, [], *(row.values() for row in table)])


def case_of(out, source):
    name = next(row["case"] for row in rows(out / "private" / "patients.csv") if row["source"] == source)
    return next((case for case in read_dataset(out) if case.name == name), None)


def test_voxels_come_back_exactly_and_cropped_whatever_the_order_of_axes(archive, out, run):
    scan, masks = phantom(0)
    wide = Grid.axial((28, 72, 40), (4, 4, 4), (-78, -142, 0))
    hu, gland = (np.pad(each, ((0, 0), (20, 20), (0, 0)), mode="edge") for each in (scan.hu, masks["Parotid_L"]))
    sagittal = Grid.from_affine(wide.affine[:, [2, 1, 0, 3]], wide.shape[::-1])
    (archive / "a" / "structures").mkdir(parents=True)
    write_scan(Scan(hu.T.copy(), sagittal), archive / "a" / "ct.nii.gz")
    write_volume(gland.T.astype(np.uint8), sagittal, archive / "a" / "structures" / "GTV primary.nii.gz")
    run()
    read, found = read_dataset(out)[0].read()
    assert read.hu.shape[1] < 45
    assert np.array_equal(read.hu, hu[wide.box_around(read.grid.bounds_mm())])
    assert np.array_equal(moved(found["GTVp"], wide).mask_in(wide.whole), gland)


def propose(path, series, *structures):
    write_rtstruct(StructureSet(GRID, structures), series, path, "set", False)


def glands():
    """As neckline proposed them; and as they came back, one re-exported and one edited."""
    ours = [replace(each, origin=Origin.PREDICTED) for each in structures(phantom(0)[1]) if "Parotid" in each.name]
    shorter = Structure.from_mask(
        "Parotid_R", GRID, ours[1].mask & (np.arange(len(ours[1].mask)) > 0)[:, None, None], ours[1].box
    )
    assert [each.name for each in ours] == ["Parotid_L", "Parotid_R"]
    return ours, [replace(re_exported(ours[0]), name="Lt Parotid"), shorter]


def test_what_is_still_the_proposal_beside_it_is_set_aside_until_kept(archive, out, run):
    series, (ours, theirs) = add_ct(archive / "ct", 0), glands()
    propose(archive / "theirs.dcm", series, *theirs)
    assert run().labels[0].is_used
    propose(archive / "ours.dcm", series, *ours)  # the later one, and neither is approved
    (finding,) = [each for each in run().findings if each.code.startswith("labels-")]
    assert "neckline's own, unedited: 1." in finding.message
    assert list(read_dataset(out)[0].masks) == ["Parotid_R"]
    edit(out / "labels.csv", {"origin": "unedited"}, decision="keep")
    assert run().cases_read == 0 and len(read_dataset(out)[0].masks) == 2


def test_a_copy_of_the_proposal_does_not_cost_its_correction(archive, run):
    series, (ours, theirs) = add_ct(archive / "ct", 0), glands()
    propose(archive / "ours.dcm", series, *ours)
    propose(archive / "theirs.dcm", series, theirs[1], replace(re_exported(ours[1]), name="Rt Parotid"))
    assert {label.name: label.state for label in run().labels} == {"Parotid_R": "complete", "Rt Parotid": "withheld"}


def test_a_nodes_record_is_applied_to_an_earlier_data_set_and_kept(archive, out, run, tmp_path):
    (ours, theirs), record = glands(), tmp_path / "storage" / "proposals"
    for seed in (0, 1):
        propose(archive / f"{seed}.dcm", add_ct(archive / str(seed), seed, f"id{seed}"), *theirs)
    run()
    for path in (out / "private" / "facts").iterdir():  # as the first release wrote them
        facts = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("keys", "records")}
        facts["contours"] = [{key: each[key] for key in each.keys() - {"unedited"}} for each in facts["contours"]]
        path.write_text(json.dumps(facts))
    journal = out / "private" / "headers.jsonl"
    known = json.loads(journal.read_text().split("\n")[-1])
    journal.write_text(json.dumps({stamp: [row[:-1] for row in rows] for stamp, rows in known.items()}))
    assert run().cases_read == 0
    with pytest.raises(RefusedError, match="holds no record"):
        run(proposals=archive)
    add_ct(tmp_path / "before anonymising", 0, "other")
    path = record_path(record, keys_of(read_ct(tmp_path / "before anonymising"))[0], "1.2")
    path.parent.mkdir(parents=True)
    path.write_bytes(encoded(map(Proposed.of, ours)))
    run(proposals=record.parent)
    shutil.rmtree(record)
    assert run().cases_read == 0
    assert [len(case_of(out, f"{seed}.dcm").masks) for seed in (0, 1)] == [1, 2]


def test_the_treated_set_wins_then_the_approved_then_the_latest(archive, out, run):
    series = add_ct(archive / "images", 0)
    old = add_set(archive / "x" / "1", series, ["GTVp"], StructureSetDate="20100101")
    add_set(archive / "y" / "2", series, ["GTVn"], StructureSetDate="20200101")
    for step, expected in (
        (lambda: None, "GTVn"),
        (
            lambda: add_set(archive / "3", series, ["CTV"], StructureSetDate="20150101", ApprovalStatus="APPROVED"),
            "CTV",
        ),
        (lambda: add_plan(archive / "plan", series, old), "GTVp"),
    ):
        step()
        run()
        assert [list(case.masks) for case in read_dataset(out)] == [[expected]]


def test_replans_share_a_patient_also_from_a_zip_or_with_stale_references(archive, out, run, tmp_path):
    add_set(tmp_path / "first" / "rs.dcm", add_ct(tmp_path / "first", 0), ["Lt Parotid"])
    series = add_ct(archive / "second", 1)
    for header in series.headers:
        header.SeriesInstanceUID, header.SOPInstanceUID = "1.2.3", uid.generate_uid()
    add_set(archive / "rs.dcm", series, ["Lt Parotid"])
    with zipfile.ZipFile(archive / "first.zip", "w") as packed:
        for path in (tmp_path / "first").iterdir():
            packed.write(path, path.name)
    assert not run().failed
    assert [(case.name, case.patient) for case in read_dataset(out)] == [("P001-1", "P001"), ("P001-2", "P001")]


def test_unreadable_patients_are_listed_and_nobody_is_named(archive, out):
    for number, folder in enumerate(("Quimby", "cut", "zero", "set", "bare")):
        series = add_ct(archive / folder, number, patient_id=f"765432{number}")
        if folder != "bare":
            names = ["Lt Parotid", "Boost Quimby", "7654320 x", "Cord PRV", "=cmd"]
            automatic = partial(replace, origin=Origin.PREDICTED)
            add_set(archive / folder / "rs.dcm", series, names, automatic, Manufacturer="Other")
    for path, size in (("cut/0028.dcm", 520), ("zero/0001.dcm", 0), ("set/rs.dcm", 6000)):
        (archive / path).write_bytes((archive / path).read_bytes()[:size])
    before = {path: path.stat().st_mtime_ns for path in archive.rglob("*")}
    result = CliRunner().invoke(app, ["dataset", str(archive), "-o", str(out), "--workers", "2"])
    assert result.exit_code == 1
    assert len(result.stdout.partition("Failed  Why\n")[2].splitlines()) == 4
    assert "seem automatic: 1" in result.output
    assert [list(case.masks) for case in read_dataset(out)] == [["Parotid_L"]]
    assert before == {path: path.stat().st_mtime_ns for path in archive.rglob("*")}
    key = out / "private" / "patients.csv"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert "Quimby" in key.read_text()
    texts = [path.read_bytes() for path in out.rglob("*") if path.is_file() and path != key] + [result.output.encode()]
    assert not any(word in text for text in texts for word in (b"Quimby", b"7654320"))
    assert "'=cmd" in [row["name"] for row in rows(out / "names.csv")]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_edited_names_apply_without_reading_and_survive_new_cases(archive, out, run, delimiter):
    def renamed(masks):
        return {"PG 1": masks["Parotid_L"], "Cord": masks["SpinalCord"], "SpinalCord_PRV05": masks["SpinalCanal"]}

    add_case(archive, "a", 0, renamed)
    run()
    assert list(read_dataset(out)[0].masks) == ["SpinalCord"]
    edit(out / "names.csv", {"name": "PG 1"}, delimiter, standard="left parotid", comment="asked Jo")
    saved = (out / "names.csv").read_bytes()
    with pytest.raises(RefusedError, match="was edited"):
        read_dataset(out)
    assert run().cases_read == 0
    add_case(archive, "b", 1)
    assert run().cases_read == 1
    assert set(case_of(out, "a").masks) == {"SpinalCord", "Parotid_L"}
    row = next(row for row in rows(out / "names.csv") if row["name"] == "PG 1")
    assert (row["standard"], row["comment"]) == ("Parotid_L", "asked Jo")
    assert saved in [path.read_bytes() for path in (out / "private" / "backups").iterdir()]


def test_a_row_without_its_name_is_refused_and_accents_may_be_decomposed(archive, out, run):
    add_case(archive, "a", 0)
    run()
    edit(out / "names.csv", {"name": "SpinalCanal"}, standard="Re\u0301gion")
    run()
    assert "R\u00e9gion" in read_dataset(out)[0].masks
    edit(out / "names.csv", {"name": "SpinalCanal"}, name="")
    with pytest.raises(RefusedError, match="no name"):
        run()


def test_nothing_is_absent_until_the_user_says_so(archive, out, run):
    def lacking(masks):
        masks["SpinalCord"][:14] = False
        return {"SpinalCord": masks["SpinalCord"], "Parotid_L": np.zeros(GRID.shape, bool)}

    add_case(archive, "a", 0, lacking)
    add_case(archive, "b", 1)
    run()
    case, other = case_of(out, "a"), case_of(out, "b")
    states = {row["structure"]: row["state"] for row in rows(out / "labels.csv") if row["case"] == case.name}
    assert states == {
        "SpinalCord": "partial",
        "Parotid_L": "empty",
        "Parotid_R": "not drawn",
        "SpinalCanal": "not drawn",
    }
    assert (set(case.read()[1]), case.partial) == ({"SpinalCord"}, {"SpinalCord"})
    edit(out / "labels.csv", {"case": case.name, "structure": "Parotid_R"}, decision="Absent")
    edit(out / "cases.csv", {"case": other.name}, decision="exclude")
    run()
    assert case_of(out, "b") is None
    assert case_of(out, "a").read()[1]["Parotid_R"].is_empty
    edit(out / "labels.csv", {"structure": "SpinalCord"}, decision="maybe")
    with pytest.raises(RefusedError, match=r"labels.csv: Row \d+ has an unknown decision"):
        run()


def test_suspects_are_ranked_pictured_and_withheld_where_surely_wrong(archive, out, run):
    faults = {
        "swapped": lambda m: {**m, "Parotid_L": m["Parotid_R"], "Parotid_R": m["Parotid_L"]},
        "striped": lambda m: {**m, "Parotid_L": m["Parotid_L"] & (np.arange(28) % 2 == 0)[:, None, None]},
        "twice": lambda m: {**m, "Lt Parotid": np.roll(m["Parotid_L"], 1, axis=1)},
        "small": lambda m: {**m, "Parotid_R": m["Parotid_R"] & np.roll(m["Parotid_R"], 5, axis=1)},
    }
    for seed, name in enumerate([*faults, *"abcde"]):
        add_case(archive, name, seed, faults.get(name, lambda masks: masks))
    suspects = run().suspects
    assert {label.case for label in suspects} == {case_of(out, name).name for name in faults}
    assert suspects[0].case == case_of(out, "swapped").name
    assert ["Parotid_L" in case_of(out, name).masks for name in faults] == [False, False, False, True]
    assert (out / "report.html").read_text().count("data:image/jpeg") == 3 * len(suspects)
    twice = case_of(out, "twice").name
    edit(out / "labels.csv", {"case": twice, "structure": "Parotid_L"}, decision="keep")
    run()
    assert case_of(out, "twice").read()[1]["Parotid_L"].mask.sum() > phantom(2)[1]["Parotid_L"].sum()


def test_the_split_is_by_patient_and_stands_as_the_archive_grows(archive, out, run):
    for seed in range(5):
        add_case(archive, f"p{seed}", seed)
    run()
    first = {case.name: case.held_out for case in read_dataset(out)}
    assert sum(first.values()) == 1
    for seed in range(5):
        add_case(archive, f"p{seed}_replan", seed + 10)
        add_case(archive, f"q{seed}", seed + 20)
    shutil.copytree(archive / "p0", archive / "copy")
    run()
    cases = read_dataset(out)
    assert first.items() <= {case.name: case.held_out for case in cases}.items()
    assert (len(cases), len({(case.patient, case.held_out) for case in cases})) == (15, 10)
    assert len({case.patient for case in cases if case.held_out}) == 2
    assert case_of(out, "copy") is None


def test_an_interrupted_run_resumes_and_changes_are_noticed(archive, out, run):
    def interrupt(activity, share):
        if share > 0.3:
            raise KeyboardInterrupt

    for seed in range(3):
        add_case(archive, f"p{seed}", seed)
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    assert is_dataset(out)
    with pytest.raises(RefusedError, match="not finished"):
        read_dataset(out)
    assert run().cases_read == 2
    (archive / "p0" / "structures" / "Parotid_L.nii.gz").unlink()
    case_of(out, "p1").file.write_bytes(b"damaged")
    shutil.rmtree(archive / "p2")
    assert run().cases_read == 2
    assert "Parotid_L" not in case_of(out, "p0").read()[1]
    assert len(list((out / "cache").iterdir())) == 2


def test_nnunet_raw_data_with_regions_and_unlabelled_test_scans(archive, out, run):
    for folder in ("imagesTr", "labelsTr", "imagesTs"):
        (archive / folder).mkdir(parents=True)
    labels = {"background": 0, "canal spinal": [1, 2], "cord": 2, "parotid_l": 3}
    (archive / "dataset.json").write_text(json.dumps({"channel_names": {"0": "CT"}, "labels": labels}))
    scan, masks = phantom(0)
    for path in ("imagesTr/hn_1_0000.nii.gz", "imagesTs/hn_2_0000.nii.gz"):
        write_scan(scan, archive / path)
    write_volume(masks["SpinalCanal"].astype(np.uint8) + masks["SpinalCord"], GRID, archive / "labelsTr/hn_1.nii.gz")
    assert not is_dataset(archive)
    assert [finding.code for finding in run().findings] == ["no-labels"]
    found = read_dataset(out)[0].read()[1]
    assert {name: each.mask.sum() for name, each in found.items()} == {
        name: masks[name].sum() for name in ("SpinalCanal", "SpinalCord")
    }


def test_folders_that_must_not_be_used_are_refused(archive, out, run):
    add_case(archive, "a", 0)
    with pytest.raises(RefusedError, match="never written to"):
        dataset(archive, archive / "out")
    run()
    with pytest.raises(RefusedError, match="other than a data set"):
        dataset(archive, out / "cache")
    shutil.rmtree(out / "private")
    with pytest.raises(RefusedError, match="lost its private"):
        run()
    (out / "dataset.json").write_text('{"neckline_dataset": 2}')
    with pytest.raises(RefusedError, match="newer"):
        read_dataset(out)


def test_a_case_that_leaves_is_named_and_a_wrong_archive_empties_nothing(archive, out, run):
    for seed in range(5):
        add_case(archive, f"p{seed}", seed)
    run()
    shutil.rmtree(archive / "p0")
    assert "cases-gone" in [finding.code for finding in run().findings]
    for seed in (1, 2, 3):
        shutil.rmtree(archive / f"p{seed}")
    with pytest.raises(RefusedError, match="3 of the data set's 4 cases"):
        run()
    assert all(case.read()[1] for case in read_dataset(out))
    assert len(read_dataset(out)) == 4


def test_edits_saved_as_a_workbook_are_not_passed_over(archive, out, run):
    add_case(archive, "p", 0)
    run()
    os.utime(out / "names.csv", (0, 0))
    (out / "names.xlsx").touch()
    with pytest.raises(RefusedError, match="CSV UTF-8"):
        run()
