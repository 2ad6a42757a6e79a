"""The demo's targets. Its contours are tested with `contour`."""

import json
import shutil

import pydicom
import pytest
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.outcome.whole import whole_result


@pytest.fixture
def out(demo_result):
    return demo_result


def record_of(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def test_the_tumour_is_t3_n1_and_its_targets_are_whole(out):
    record = record_of(out / "targets")
    results = record["results"]
    assert (results["staging"]["t"], results["staging"]["n"]) == (3, "1")
    assert [(node["sides"], node["levels"]) for node in results["nodes"]] == [(["left"], ["LN_Neck_II_L"])]
    assert not [finding for finding in record["findings"] if finding["severity"] == "problem"]
    names = [roi.ROIName for roi in pydicom.dcmread(out / "targets" / "rtstruct.dcm").StructureSetROISequence]
    assert names[:5] == ["GTVp", "GTVn", "CTV_High", "CTV_Mid^e", "CTV_Low^e"]


def test_the_tumour_is_labelled_as_made_up(out):
    assert pydicom.dcmread(out / "gtv.dcm").StructureSetLabel == "MADE-UP TUMOUR"
    assert "the tumour is made up" in (out / "targets" / "report.html").read_text(encoding="utf-8")


def test_the_report_names_no_patient_or_path(out):
    page = (out / "targets" / "report.html").read_text(encoding="utf-8")
    assert not [text for text in ("Population average", "neckline-demo", str(out.parent), ".neckline-") if text in page]


def test_overwriting_replaces_every_file(out, tmp_path):
    shutil.copytree(out, tmp_path / "copy")
    with whole_result(tmp_path / "copy", overwrite=True):
        pass
    assert not list((tmp_path / "copy").iterdir())
    assert "run.json" not in record_of(out)["outputs"]


def test_the_output_serves_for_an_audit(out, tmp_path):
    inputs = [str(out / "ct"), "--structures", str(out / "gtv.dcm"), "-o", str(tmp_path)]
    options = ["--protocol", "hn001", "--t-category", "3", "--audit", "CTV_MadeUp", "--versus", "international-2018"]
    run = CliRunner().invoke(app, ["targets", *inputs, *options])
    assert run.exit_code == 0, run.output
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<h2>Audit: ") == 2
    assert "made up" not in page
