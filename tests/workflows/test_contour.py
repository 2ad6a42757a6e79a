import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pydicom
import pytest
from io_phantoms import same_voxels, validation_errors

from neckline.geometry import Origin, Structure, StructureSet
from neckline.io.ct import read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import read_structures, write_structures
from neckline.models.bundle import read_bundle
from neckline.outcome.errors import RefusedError
from neckline.workflows.contour import Settings, contour
from neckline.workflows.demo import DEMO_PATIENT

NAMES = ["Body", "Brainstem", "SpinalCord", "Parotid_L", "Parotid_R", "Bone_Mandible", "Larynx", "Esophagus"]
ESTIMATES = [name for name, rule in read_bundle().atlas.structures.items() if not rule.on_request]
WATCHED_DEMO = """
import sys
events = []
watched = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.fork")
sys.addaudithook(lambda event, _: event in watched and events.append(event))
from neckline.cli.app import app
app(["demo"], standalone_mode=False)
print(events, [name for name in sys.modules if "telemetry" in name or name == "torch"])
"""


def neckline(*arguments):
    return subprocess.run([sys.executable, "-m", "neckline", *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    # OpenVINO holds its telemetry back when it sees CI, which would hide the fault.
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    run = subprocess.run(
        [sys.executable, "-c", WATCHED_DEMO], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return folder / "neckline-demo", run.stdout


def test_the_demo_contours_everything_without_findings(demo, program):
    out, _ = demo
    assert read_structures(out / "rtstruct.dcm", read_ct(out / "ct"))[0].names == NAMES + ESTIMATES
    assert [finding["code"] for finding in json.loads((out / "run.json").read_text())["findings"]] == ["estimated"]
    names = [roi.ROIName for roi in pydicom.dcmread(out / "rtstruct.dcm").StructureSetROISequence]
    assert names == NAMES + [f"{name}^e" for name in ESTIMATES]
    assert max(map(len, names)) <= 16
    assert validation_errors(program("dciodvfy"), out / "rtstruct.dcm") == []


def test_a_run_loads_no_telemetry_or_pytorch_and_opens_no_connection(demo):
    assert demo[1].splitlines()[-1] == "[] []"


def test_a_run_makes_no_network_call_from_native_code_either(tmp_path, program):
    trace = [
        program("strace"),
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,execve",
        "-o",
        tmp_path / "calls",
    ]
    subprocess.run([*trace, sys.executable, "-m", "neckline", "demo", "-o", tmp_path / "out"], check=True)
    calls = (tmp_path / "calls").read_text()
    assert "execve" in calls
    assert "AF_INET" not in calls


def test_a_template_gives_local_names_which_stay_text(tmp_path, demo):
    (tmp_path / "clinic.toml").write_text(
        'label = "Auto"\nstructures = [{structure = "Parotid_L", name = "<b>Ø & li</b>", colour = [1, 2, 3]}]', "utf-8"
    )
    contour(demo[0] / "ct", tmp_path / "out", Settings(template=tmp_path / "clinic.toml"))
    written = pydicom.dcmread(tmp_path / "out" / "rtstruct.dcm")
    assert [roi.ROIName for roi in written.StructureSetROISequence] == ["<b>Ø & li</b>"]
    assert (written.StructureSetLabel, written.ROIContourSequence[0].ROIDisplayColor) == ("Auto", [1, 2, 3])
    assert "&lt;b&gt;Ø &amp; li&lt;/b&gt;" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_structures_come_on_request_and_a_users_own_win(tmp_path, demo):
    ct = read_ct(demo[0] / "ct")
    first = read_structures(demo[0] / "rtstruct.dcm", ct)[0]
    own = replace(first["LN_Neck_II_L"], name="lt submandibular", origin=Origin.DRAWN)
    write_structures(StructureSet(first.grid, (own,)), ct, tmp_path, StructureFormat.RTSTRUCT)
    settings = Settings(also=["clivus", "mastoid"], structures=tmp_path / "rtstruct.dcm")
    result = contour(demo[0] / "ct", tmp_path / "out", settings)
    assert result.structures.names[-3:] == ["Clivus", "Bone_Mastoid_L", "Bone_Mastoid_R"]
    back = read_structures(tmp_path / "out" / "rtstruct.dcm", ct)[0]
    assert same_voxels(back["Glnd_Submand_L"], own)
    assert (back["Glnd_Submand_L"].origin, back["Glnd_Submand_R"].origin) == (Origin.DRAWN, Origin.ESTIMATED)


def test_supplied_structures_that_mean_nothing_known_are_refused(tmp_path, demo):
    ct = read_ct(demo[0] / "ct")
    own = Structure.from_mask("ring 3", ct.scan.grid, ct.scan.hu > 1000)
    write_structures(StructureSet(own.grid, (own,)), ct, tmp_path, StructureFormat.NIFTI)
    with pytest.raises(RefusedError, match="--aliases"):
        contour(demo[0] / "ct", tmp_path / "out", Settings(structures=tmp_path / "structures"))


def test_one_bad_case_does_not_stop_the_others(tmp_path):
    for name in ("good", "bad"):
        (tmp_path / "cases" / name).mkdir(parents=True)
    shutil.copy(DEMO_PATIENT, tmp_path / "cases" / "good" / "ct.nii.gz")
    (tmp_path / "cases" / "bad" / "ct.nii.gz").write_bytes(b"broken")
    run = neckline("contour", tmp_path / "cases", "-o", tmp_path / "out")
    assert (run.returncode, [path.name for path in (tmp_path / "out").glob("*/")]) == (1, ["good"])
    assert "\nCase 1  " in run.stdout
    assert {path.name for path in (tmp_path / "out/good/structures").iterdir()} >= {f"{name}.nii.gz" for name in NAMES}
    again = neckline("contour", tmp_path / "cases", "-o", tmp_path / "out", "--also", "clivus")
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)


def test_refused_input_gives_one_message_and_no_output(tmp_path):
    run = neckline("contour", DEMO_PATIENT, "-o", tmp_path / "out", "--model", tmp_path)
    assert (run.returncode, len(run.stderr.splitlines()), list(tmp_path.iterdir())) == (2, 1, [])


def test_a_planning_ct_gives_a_valid_set_that_plastimatch_reads_alike(tmp_path, planning_case, program):
    out, ct = tmp_path / "out", read_ct(planning_case / "ct")
    result = contour(planning_case / "ct", out)
    assert result.structures.names == NAMES + ESTIMATES
    assert validation_errors(program("dciodvfy"), out / "rtstruct.dcm") == []
    command = [
        program("plastimatch"),
        "convert",
        "--input",
        out / "rtstruct.dcm",
        "--referenced-ct",
        planning_case / "ct",
    ]
    options = ["--xor-contours", "--output-prefix", tmp_path / "masks", "--prefix-format", "nrrd"]
    subprocess.run(command + options, check=True, capture_output=True)
    for source in (out / "rtstruct.dcm", tmp_path / "masks"):
        back = read_structures(source, ct)[0]
        assert all(same_voxels(back[structure.name], structure) for structure in result.structures)
    assert not any("0522c0002" in (out / name).read_text("utf-8") for name in ("run.json", "report.html"))


def test_an_earlier_result_under_local_names_goes_back_in_whole(tmp_path, demo):
    (tmp_path / "clinic.toml").write_text(
        'structures = [{structure = "Body", name = "External"}, {structure = "hyoid"}]'
    )
    contour(demo[0] / "ct", tmp_path / "first", Settings(template=tmp_path / "clinic.toml"))
    own = tmp_path / "first" / "rtstruct.dcm"
    again = contour(demo[0] / "ct", tmp_path / "again", Settings(template=tmp_path / "clinic.toml", structures=own))
    assert "External as Body, Bone_Hyoid." in {f.code: f.message for f in again.findings}["supplied"]
    plain = contour(demo[0] / "ct", tmp_path / "plain", Settings(structures=own))
    assert plain.structures.names[-1] == "Bone_Hyoid"
    assert "External" in {f.code: f.message for f in plain.findings}["supplied-left-out"]


def test_an_estimates_name_must_leave_room_for_its_mark(tmp_path):
    (tmp_path / "clinic.toml").write_text('structures = [{structure = "Glnd_Submand_L", name = "Submandibular_Li"}]')
    with pytest.raises(RefusedError, match="no room"):
        contour(DEMO_PATIENT, tmp_path / "out", Settings(template=tmp_path / "clinic.toml"))
