import json

import pytest
import typer
from io_phantoms import bullseye, codes, dicom_ct, hook, same_voxels, scan_on, validation_errors, written
from typer.testing import CliRunner

from neckline.cli.convert import convert as command
from neckline.io.ct import Ct, read_ct, write_scan
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError
from neckline.workflows.convert import convert

NAME = "L Parotid - PTV60 (copy 1/2)"


@pytest.fixture
def case(tmp_path):
    folder = tmp_path / "Doe Jane"
    written(folder, dicom_ct(folder / "ct"), hook(NAME), bullseye())
    return folder


def test_names_and_voxels_survive_every_format_in_turn(tmp_path, case):
    source = case
    for format in ("nifti", "seg", "nrrd", "rtstruct"):
        _, findings = convert(source, case, tmp_path / format, StructureFormat(format))
        source = tmp_path / format
        assert findings == ()
    back, _ = read_structures(source / "rtstruct.dcm", read_ct(case))
    assert same_voxels(back[NAME], hook())
    assert same_voxels(back["Bullseye"], bullseye())


def test_the_record_traces_the_run_without_naming_the_patient(tmp_path, case):
    convert(case, case, tmp_path / "out", StructureFormat.SEG)
    content = (tmp_path / "out" / "run.json").read_text(encoding="utf-8")
    record = json.loads(content)
    assert record["inputs"]["ct"]["sha256"] == read_ct(case).sha256
    assert record["outputs"] == ["seg.dcm"]
    assert not any(private in content for private in ("Doe", "P123", tmp_path.name))


def test_masks_on_a_nifti_ct_become_an_importable_pair(tmp_path, program):
    write_scan(scan_on(), tmp_path / "ct.nii.gz")
    masks = written(tmp_path, Ct(scan_on()), hook(), format="nifti")
    _, findings = convert(masks, tmp_path / "ct.nii.gz", tmp_path / "out", StructureFormat.RTSTRUCT)
    assert codes(findings) == ["ct-written"]
    assert all(validation_errors(program("dciodvfy"), path) == [] for path in (tmp_path / "out").rglob("*.dcm"))
    assert same_voxels(read_structures(tmp_path / "out", read_ct(tmp_path / "out"))[0]["Hook"], hook())


def test_an_earlier_result_needs_overwrite(tmp_path, case):
    convert(case, case, tmp_path / "out")
    with pytest.raises(RefusedError, match="--overwrite"):
        convert(case, case, tmp_path / "out")
    convert(case, case, tmp_path / "out", StructureFormat.NIFTI, overwrite=True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["run.json", "structures"]


def test_a_refusal_leaves_nothing_behind(tmp_path, case):
    dicom_ct(tmp_path / "other")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(RefusedError, match="another frame of reference"):
        convert(case, tmp_path / "other", tmp_path / "out")
    assert set(tmp_path.rglob("*")) == before


def test_the_command_passes_its_options_on(tmp_path, case):
    dicom_ct(tmp_path / "other")
    app = typer.Typer()
    app.command()(command)
    arguments = [case, "--ct", tmp_path / "other", "--format", "rtstruct", "-o", tmp_path / "out", "--series", "1"]
    result = CliRunner().invoke(app, [*map(str, arguments), "--keyhole", "--ignore-frame"])
    assert result.exit_code == 0
    assert "another frame of reference" in result.output
    assert "Wrote 2 structures." in result.output
    assert json.loads((tmp_path / "out" / "run.json").read_text(encoding="utf-8"))["settings"]["keyhole"]
