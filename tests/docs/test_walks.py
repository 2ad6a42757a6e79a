"""What the pages for the three jobs tell a new user to try, run as written, and what they say comes of it."""

import csv
import shutil
from pathlib import Path

import pytest
from manual import ROOT, blocks, commands
from typer.testing import CliRunner

from neckline.cli.app import app


@pytest.fixture(autouse=True)
def beside_the_demo(demo_result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_result, "neckline-demo")


def walk(page):
    first, *steps = commands(ROOT / "docs" / page, under="Try it")
    assert first == ["neckline", "demo"]
    for program, *words in steps:
        if (program, words[0]) == ("cp", "-r"):
            shutil.copytree(*words[1:])
        else:
            assert program == "neckline"
            run = CliRunner().invoke(app, words, catch_exceptions=False)
            assert run.exit_code == 0, run.output


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def test_daily_contouring():
    walk("daily.md")
    assert all(Path(folder, "report.html").is_file() for folder in ("organs", "ctvs", "edits"))
    states = {row["structure"]: row["status"] for row in rows("edits/metrics.csv")}
    assert (states["Parotid_L"], states["CTV_High"]) == ("compared", "missing in test")


def test_commissioning():
    walk("commissioning.md")
    copied = {row["structure"] for row in rows("studied/findings.csv") if row["code"].startswith("copy-")}
    assert copied == {row["structure"] for row in rows("studied/metrics.csv")} >= {"Parotid_L", "Brainstem"}


def test_training_on_an_archive():
    walk("own-models.md")
    [case] = rows("data/cases.csv")
    assert case["structure_set"].endswith("of 3")
    assert "GTVp" in {row["standard"] for row in rows("data/names.csv")}


def test_the_example_of_the_python_api(capsys):
    [example] = blocks(ROOT / "docs" / "python.md", "python")
    exec(example, {})
    volume_cc, mean_hu = map(float, capsys.readouterr().out.split())
    assert 15 < volume_cc < 50
    assert -60 < mean_hu < 60
    assert Path("converted/rtstruct.dcm").is_file()
