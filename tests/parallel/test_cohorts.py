"""The three commands on a cluster that loses a worker, against their serial results; and their second runs."""

import json
import pickle
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import Client
from listed_models import hollow_model
from study_phantoms import drawn, mask_study, table, write_masks
from training_phantoms import write_cases
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.dataset import survey
from neckline.dataset.headers import UNKNOWN, Header
from neckline.geometry import Scan
from neckline.io.ct import read_ct, write_scan
from neckline.io.masks import read_masks
from neckline.models.bundle import BUILT_IN
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import silent
from neckline.parallel.cluster import Cluster
from neckline.parallel.crew import WorkerLostError
from neckline.parallel.dask_crew import DaskWorker
from neckline.parallel.workers import Workers
from neckline.study.contours import contour_sha256
from neckline.study.measuring import Measurer
from neckline.workflows.cohort import CASES_FILE, contour_cases
from neckline.workflows.cohort_case import CaseContourer
from neckline.workflows.contour import Settings
from neckline.workflows.dataset import dataset
from neckline.workflows.demo import DEMO_PATIENT
from neckline.workflows.study import study


@contextmanager
def losing_a_worker(dask, monkeypatch, activity, after_s=0):
    """A second worker joins, and is killed once it has been given a case."""
    (victim,), lost = dask.add_workers(""), []
    submit, ask = Client.submit, DaskWorker.ask

    def submit_and_kill(client, *arguments, **options):
        request = arguments[-1].content
        if options["workers"] == [victim.address] and activity in request and b"attempt_if_alike" in request:
            threading.Timer(after_s, victim.kill).start()
        return submit(client, *arguments, **options)

    def watched(worker, request):
        try:
            return ask(worker, request)
        except WorkerLostError:
            lost.append(worker.name)
            raise

    monkeypatch.setattr(Client, "submit", submit_and_kill)
    monkeypatch.setattr(DaskWorker, "ask", watched)
    try:
        yield Cluster(dask.address)
    finally:
        dask.kill(victim)
    assert victim.address in lost
    assert "Doe" not in dask.logs()


def hidden(out):
    return [path.name for path in out.rglob(".*")]


def contours(out):
    return {
        (folder.parent.name, each.name): contour_sha256(each)
        for folder in out.glob("*/structures")
        for each in read_masks(folder)
    }


@pytest.fixture(scope="module")
def contoured(tmp_path_factory):
    folder, scan = tmp_path_factory.mktemp("contoured"), read_ct(DEMO_PATIENT).scan
    scan = scan.cropped((slice(35, 115), slice(0, 200), slice(125, 285)))
    (folder / "cases").mkdir()
    for number in range(3):
        write_scan(Scan(scan.hu + 15 * number, scan.grid), folder / "cases" / f"Doe{number}.nii.gz")
    (folder / "cases" / "Doe3.nii.gz").write_bytes(b"broken")
    (folder / "few.toml").write_text('structures = [{structure = "Parotid_L"}, {structure = "Bone_Mandible"}]')
    return folder, contour_cases(folder / "cases", folder / "out", Settings(template=folder / "few.toml"))


def test_contour_on_a_cluster_that_loses_a_worker_equals_the_serial_result(contoured, dask, tmp_path, monkeypatch):
    folder, serial = contoured
    monkeypatch.chdir(folder)  # which is not the workers' folder
    with losing_a_worker(dask, monkeypatch, b"Cases:", after_s=0.3) as cluster:
        assert contour_cases("cases", tmp_path, Settings(["built-in"], Path("few.toml")), cluster=cluster) == serial
    assert [bool(each.error) for each in serial] == [False, False, False, True]
    assert contours(tmp_path) == contours(folder / "out")
    assert len(set(contours(tmp_path).values())) == 6
    assert not hidden(tmp_path)


def test_contour_goes_on_from_an_earlier_run(contoured, tmp_path):
    shutil.copytree(contoured[0], tmp_path, dirs_exist_ok=True)
    cases, out, settings = tmp_path / "cases", tmp_path / "out", Settings(template=tmp_path / "few.toml")
    before = contours(out)
    result = CliRunner().invoke(app, ["contour", str(cases), "-o", str(out), "--template", str(settings.template)])
    assert (result.exit_code, "3 of them by an earlier run" in result.output) == (1, True)
    assert [line[:8] for line in result.stdout.splitlines()[-2:]] == ["Failed  ", "Case 4  "]
    assert "Doe" not in result.output + (out / "Doe0" / "run.json").read_text()
    assert "4,Doe3,failed" in (out / CASES_FILE).read_text()
    for other in (replace(settings, keyhole=True), Settings()):
        with pytest.raises(RefusedError, match="--overwrite"):
            contour_cases(cases, out, other)
    shutil.copy(cases / "Doe0.nii.gz", cases / "Doe1.nii.gz")
    same, changed, _, _ = contour_cases(cases, out, settings)
    assert (same, "--overwrite" in changed.error) == (replace(contoured[1][0], kept=True), True)
    assert contours(out) == before
    assert [each.kept for each in contour_cases(cases, out, settings, overwrite=True)] == [True, False, True, False]
    assert contours(out)["Doe1", "Parotid_L"] == before["Doe0", "Parotid_L"]


def test_a_retrained_model_in_the_same_folder_is_another_model(contoured, tmp_path):
    folder, model = contoured[0], shutil.copytree(BUILT_IN, tmp_path / "model")
    assert contour_cases(folder / "cases", folder / "out", Settings([model], folder / "few.toml"))[0].kept
    (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | {"mirror": False}))
    with pytest.raises(RefusedError, match="--overwrite"):
        contour_cases(folder / "cases", folder / "out", Settings([model], folder / "few.toml"))


def test_a_model_that_was_installed_or_changed_since_is_noticed(contoured, tmp_path, monkeypatch):
    folder = contoured[0]
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path))
    listing = hollow_model(tmp_path, "hnlnl").imported.folder / "listing.toml"
    with pytest.raises(RefusedError, match="--overwrite"):
        contour_cases(folder / "cases", folder / "out", Settings(template=folder / "few.toml"))
    begun = [CaseContourer(Settings(models), tmp_path / "out", False) for models in ([], ["hnlnl"])]
    before, sent = [each.needs() for each in begun], pickle.dumps(begun[0])
    listing.write_text(listing.read_text(encoding="utf-8") + "# changed\n", encoding="utf-8")
    for earlier, needs in zip(begun, before, strict=True):
        assert "built-in (" in needs["model"]
        assert replace(earlier, settings=Settings(earlier.settings.models)).needs() != needs
    with pytest.raises(RefusedError, match="since the run began"):  # as in a worker that replaces a lost one
        pickle.loads(sent)(None)


def test_a_worker_does_not_take_a_folder_for_the_installed_model_of_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "models"))
    monkeypatch.chdir(tmp_path)
    hollow_model(tmp_path / "models", "hnlnl")
    (tmp_path / "hnlnl").mkdir()
    contourer = CaseContourer(Settings(["hnlnl"]), tmp_path / "hnlnl", False)
    assert pickle.loads(pickle.dumps(contourer)).needs() == contourer.needs()


@pytest.fixture
def patients(tmp_path, monkeypatch):
    """One local structure is spelt in several ways, of which the first patient's must stand."""
    monkeypatch.setattr("neckline.workflows.study.write_study_report", lambda *values: None)
    folder = mask_study(tmp_path / "patients", 4, ("expert", "acme"))
    for number, name in enumerate(("my node", "My_Node", "MY NODE", "my node"), start=1):
        for source in ("expert", "acme"):
            write_masks(folder / f"Doe{number}" / source, {name: drawn(number, source)["Brainstem"]})
    return folder


def test_study_on_a_cluster_that_loses_a_worker_equals_the_serial_result(patients, dask, tmp_path, monkeypatch):
    (patients / "Doe3" / "acme" / "Doe Cord.nii.gz").write_bytes(b"cut short")
    serial = study(patients, tmp_path / "serial", reference="expert")
    with losing_a_worker(dask, monkeypatch, b"Patients:") as cluster:
        assert study(patients, tmp_path / "out", reference="expert", cluster=cluster).failed == serial.failed
    assert (list(serial.failed), len(table(tmp_path / "out", "metrics"))) == (["P003"], 3 * 4)
    for name in ("metrics", "names", "findings", "summary", "verdicts"):
        assert table(tmp_path / "out", name) == table(tmp_path / "serial", name)
    assert not hidden(tmp_path / "out")


def test_a_study_is_completed_but_not_changed_without_overwrite(patients, tmp_path, monkeypatch):
    out, measure = tmp_path / "out", Measurer.measure

    def run(**options):
        return study(patients, out, reference="expert", **options)

    with monkeypatch.context() as patch:
        patch.setattr(Measurer, "measure", lambda self, *job: 1 / 0 if job[2] == "P001" else measure(self, *job))
        assert list(run().failed) == ["P001"]
    assert not run().failed
    study(patients, tmp_path / "fresh", reference="expert")
    assert table(out, "metrics") == table(tmp_path / "fresh", "metrics")
    before, again = (out / "run.json").read_bytes(), run()
    assert (again.kept, again.patients_read) == (True, 0)
    for options in ({"tolerance_mm": 5}, {"export": True}, {"required_share": 0.5}):
        with pytest.raises(RefusedError, match="--overwrite"):
            run(**options)
    write_masks(patients / "Doe2" / "acme", drawn(9, "acme"))
    with pytest.raises(RefusedError, match="other patients, files or names"):
        run()
    (out / "study.xlsx").write_text("with my notes")
    with pytest.raises(RefusedError, match="edited"):
        run()
    assert (out / "run.json").read_bytes() == before


def test_dataset_on_a_cluster_that_loses_a_worker_equals_the_serial_result(dask, tmp_path, monkeypatch):
    monkeypatch.setattr("neckline.workflows.dataset.write_report", lambda *values: None)
    archive = write_cases(tmp_path / "Doe")
    (archive / "case-3" / "ct.nii.gz").write_bytes(b"broken")
    serial, out = dataset(archive, tmp_path / "serial", jobs=1), tmp_path / "out"
    with losing_a_worker(dask, monkeypatch, b"Reading cases") as cluster:
        assert dataset(archive, out, cluster=cluster).failed == serial.failed
    files = [*out.glob("*.csv"), out / "dataset.json", *out.glob("cache/*")]
    assert (len(files), len(serial.failed), hidden(out)) == (8, 1, [])
    assert all(path.read_bytes() == (tmp_path / "serial" / path.relative_to(out)).read_bytes() for path in files)
    assert dataset(archive, out, jobs=1).cases_read == 0


def test_a_file_that_fails_its_batch_of_headers_costs_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "headers_in", lambda path: 1 / 0 if path.name == "b" else [Header(path.name)])
    (tmp_path / "private").mkdir()
    found = survey.survey({tmp_path / name: name for name in "abc"}, tmp_path, Workers(), silent)
    assert [each.header.kind for each in found] == ["a", UNKNOWN, "c"]
