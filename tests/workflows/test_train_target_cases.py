"""Which cases `train target` learns from, and as what."""

import json
from dataclasses import replace

import numpy as np
import pytest
from learned_phantoms import QUICK, case_of, known, lopsided, own_scan, tumour
from target_phantoms import ball, neck

from neckline.geometry import Origin, Structure, StructureSet
from neckline.io.dicom_writing import write_ct_series
from neckline.io.rtstruct_writing import write_rtstruct
from neckline.outcome.errors import RefusedError
from neckline.train.sources import Source, Whole
from neckline.workflows import train_target, train_target_cases, train_target_sources
from neckline.workflows.dataset import dataset
from neckline.workflows.train_target import Request

GRID = neck()[0].grid


class ReadError(Exception):
    """Stops a run before any network is fitted."""


def drawn(number, node="GTVn", *further):
    gtvs = tumour(number)
    return [*gtvs.primary, *(replace(each, name=node) for each in gtvs.nodal), lopsided(case_of(gtvs)), *further]


def source(number, name, structures=None, scan=None, **details):
    whole = Whole(scan or own_scan(number), structures or drawn(number), **details)
    return Source(str(number), str(number), False, None, read_all=lambda: whole, known_as=(name,))


def plain(count=3):
    return [source(number, f"p{number}") for number in range(count)]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The examples and findings of a run, from a folder or from sources that stand for `cases` and `test`."""
    found, real = [], train_target._examples

    def examples(*arguments):
        found.append(real(*arguments))
        raise ReadError

    def run(cases, test=(), **options):
        if isinstance(cases, list):
            by_name = {"cases": cases, "test": test}
            monkeypatch.setattr(train_target_sources, "find_sources", lambda folder, *_: by_name[folder.name])
            cases, options["test"] = tmp_path / "cases", tmp_path / "test" if test else None
        request = Request(["GTVp", "GTVn"], ["CTV_High"], recipe=tmp_path / "quick.toml", **options)
        with pytest.raises(ReadError):
            train_target.train_target(cases, tmp_path / "out", request)
        return {each.name: each for each in found[-1][0]}, found[-1][1]

    (tmp_path / "quick.toml").write_text(QUICK)
    monkeypatch.setattr(train_target, "_examples", examples)
    monkeypatch.setattr(train_target_cases, "segment", known)
    return run


def test_no_patient_is_scored_by_a_network_that_saw_them(read):
    box = tuple(slice(1, size) for size in GRID.shape)
    cropped = own_scan(1).cropped(box)
    converted = [Structure.from_mask(each.name, cropped.grid, each.mask_in(box)) for each in drawn(1)]
    cases = [*plain(2), source(2, "p2", patient="id"), source(3, "P0_replan"), source(4, "p4", scan=own_scan(1))]
    test = [source(5, "copy", converted, cropped), source(6, "again", patient="id"), source(7, "p0")]
    examples, findings = read(cases, test)
    patients = {"0": "0", "1": "1", "2": "2", "3": "0", "4": "1", "test 7": "test 7"}
    assert {name: each.patient for name, each in examples.items()} == patients
    assert [each.code for each in findings] == ["same-patient"] * 4


def test_copies_of_one_patient_are_too_few(read):
    with pytest.raises(RefusedError, match=r"Under 3 patients.*Case 1 has the patient or the CT of case 0"):
        read([source(number, f"p{number}", drawn(0), own_scan(0)) for number in range(3)])


def test_a_node_under_an_odd_name_does_not_pass_for_margin_and_no_patient_is_named(read):
    other_outline = ball("GTV PET Okafor", GRID, tumour(6).primary[0].centre_mm, 11)
    cases = [source(4, "Smith", drawn(4, "GTV node of Smith")), source(5, "p5", drawn(5, "Knoten"))]
    cases.append(source(6, "p6", drawn(6, "", other_outline), identifiers={"Okafor"}))
    examples, findings = read([*plain(), *cases])
    assert list(examples) == ["0", "1", "2", "5", "6"]
    assert [(each.code, each.message[:6]) for each in findings] == [
        ("case-skipped", "Case 4"),
        ("gtv-unused", "Case 6"),
        ("far-target", "Case 5"),
    ]
    assert not any(name in each.message for each in findings for name in ("Smith", "Okafor"))


def test_a_withheld_nodal_gtv_does_not_make_a_case_node_negative(read, tmp_path):
    for number in range(4):
        folder, second = tmp_path / "archive" / str(number), ball("GTV N", GRID, tumour(1).nodal[0].centre_mm, 4)
        series = write_ct_series(own_scan(number), folder, patient_name="A^B", patient_id=f"7{number}", description="")
        structures = StructureSet(GRID, tuple(drawn(number, "GTVn", *[second] * (number == 1))))
        write_rtstruct(structures, series, folder / "RS.dcm", "Clinic", False)
    dataset(tmp_path / "archive", tmp_path / "data", test_share=0, workers=1)
    examples, (finding,) = read(tmp_path / "data")
    assert len(examples) == len(json.loads((tmp_path / "data" / "dataset.json").read_text())["cases"]) - 1 == 3
    assert "left out. Its GTVn is withheld" in finding.message


def test_drawn_organs_are_used_but_drawn_levels_would_give_the_target_away(read, monkeypatch):
    given = []
    monkeypatch.setattr(train_target_cases, "segment", lambda *a, supplied: given.append(supplied) or known(*a))
    own = [replace(neck()[1][name], name=name, origin=Origin.DRAWN) for name in ("LN_Neck_II_L", "Bone_Hyoid")]
    read([*plain(2), source(2, "p2", drawn(2, "GTVn", *own))])
    assert list(given[-1]) == ["Bone_Hyoid"]


def test_sites_survive_a_spreadsheet_and_one_name_in_two_folders(read, tmp_path):
    (sites := tmp_path / "sites.csv").write_text('case,site\n0,a\n1,a\n2,a\nTest 001,b\n9,"c\nd"\n')
    cases = [source(number, f"{number:03}") for number in range(3)]
    examples, (finding,) = read(cases, [source(3, "000"), source(4, "001"), source(5, "009")], sites=sites)
    assert [each.profile.site for each in examples.values()] == ["a", "a", "a", "b", "c-d"]
    assert finding.message.startswith("1 of 6 cases have no site in the table")


def test_targets_of_one_name_are_joined(read):
    second = ball("CTV_High", GRID, tumour(0).primary[0].centre_mm + np.array([0, 0, 8]), 12)
    examples, _ = read([source(0, "p0", drawn(0, "", second)), *plain()[1:]])
    assert examples["0"].target.mask_in(second.box)[second.mask].all()
