"""Installed models and learned targets in the node."""

import shutil
from contextlib import closing
from dataclasses import replace

import httpx
import numpy as np
import pytest
from io_phantoms import edit
from learned_phantoms import CROPS
from listed_models import hollow_model
from node_support import at_rest, config_file, results, send, series, states, structure_set
from pydicom.uid import generate_uid

from neckline.geometry import Origin
from neckline.models.perceptron import Perceptron
from neckline.node import passes
from neckline.node.case import Case
from neckline.node.comparing import version_of
from neckline.node.config import read_config
from neckline.node.history import History
from neckline.node.holding import with_held_models
from neckline.node.jobs import Kind, State
from neckline.node.ledger import Ledger
from neckline.node.status.trends import Trends
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError
from neckline.study.edits import Edit, Fate
from neckline.targets.learned.encoding import about_anatomy
from neckline.targets.learned.model import Description, Group, Network, write_target_model
from neckline.targets.learned.settings import Features, Shaping
from neckline.workflows import contouring, targets

RULE = "[[rules]]\nname = 'neck'\ntarget_models = ['habit']\n"


def target_model(folder, target="Boost", sites=(None,)):
    """It draws a margin of 6 mm."""
    features = Features(("tumour",), reach_mm=20)
    weights = np.zeros((len(about_anatomy(features)), 2), np.float32)
    weights[0, 1] = -20
    groups = tuple(Group(site, None, 20, 0, (0, 90), {}) for site in sites)
    told = folder.name, target, ("Mass",), features, Shaping(), CROPS, groups, (Network("relu", 1, True, 0.5),)
    folder.mkdir()
    network = Perceptron(((weights, np.float32([0, 20 * np.arcsinh(0.6)])),), "relu")
    write_target_model(folder, Description(*told, True, ""), [network])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("NECKLINE_MODELS", str(tmp_path / "installed"))
    hollow_model(tmp_path / "installed", "hnlnl")
    return tmp_path / "installed"


def prepared(folder, more="", **settings):
    passes.prepare(config := with_held_models(read_config(config_file(folder, more, **settings))))
    return config


def names(settings):
    return [model.name for model in settings.chosen.models]


def test_models_are_names_or_folders_beside_the_file(tmp_path, installed):
    hollow_model(tmp_path, "totalseg-glands")
    settings = passes._settings(prepared(tmp_path, models=["HNLNL", "Built-In", "totalseg-glands"]), None)
    assert (names(settings), settings.chosen.by_rank) == (["hnlnl", "built-in", "totalseg-glands"], False)


def test_the_models_stay_those_of_the_start(tmp_path, installed):
    config = prepared(tmp_path)
    shutil.rmtree(installed)
    hollow_model(installed, "totalseg-glands")
    passes.prepare(config)  # as a new worker reads them after a crash
    settings = passes._settings(config, None)
    assert (names(settings), settings.chosen.by_rank) == (["built-in", "hnlnl"], True)
    imported = settings.chosen.listed[0].imported
    assert imported.network(imported.description.configurations[0].folds[0]) == b""
    assert names(passes._settings(config, None, is_learned=True)) == ["built-in"]
    assert names(passes._settings(prepared(tmp_path), None)) == ["built-in", "totalseg-glands"]


def test_a_target_pass_reads_no_model_or_template_again(tmp_path, installed, monkeypatch):
    target_model(tmp_path / "habit")
    config, used = prepared(tmp_path, RULE), []
    for reader in ("choose", "template_for"):
        monkeypatch.setattr(contouring, reader, None)

    def note_settings(folder, path, request, settings, *rest):
        used.append((names(settings), len(settings.loaded), settings.proposals.name))
        raise RefusedError("Far enough.")

    monkeypatch.setattr(targets, "targets_into", note_settings)
    for case in (Case("3", protocol="hn001"), Case().completed(config.rules[0])):
        with pytest.raises(RefusedError, match="Far enough"):
            passes.targets(passes.Task(config, None, tmp_path / "ct", tmp_path / "result", tmp_path / "gtv", case))
    assert used == [(["built-in", "hnlnl"], 2, "proposals"), (["built-in"], 2, "proposals")]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("models = ['totalseg-face']", "not installed"),
        ("models = ['habit']", "draws a target"),
        ("models = ['hnlnl']", "'hnlnl' cannot be used.*checksum"),
        (RULE + "protocol = 'hn001'", "either protocol or target_models"),
        (RULE + "site = 'larynx'", "rule 'neck'.*trained only on: tonsil"),
        (RULE.replace("habit", "nowhere"), "not a whole model"),
        (RULE.replace("'habit'", "'habit', 'habit'"), "same dose level"),
        (RULE.replace("'habit'", "'habit', 'low'"), "share no site"),
    ],
)
def test_a_bad_model_is_refused_at_the_start(tmp_path, installed, more, cause):
    target_model(tmp_path / "habit", sites=["tonsil"])
    target_model(tmp_path / "low", "CTV_Low", ["larynx"])
    (installed / "hnlnl" / "none.onnx").write_bytes(b"damaged" * ("hnlnl" in more))
    with pytest.raises(RefusedError, match=cause):
        prepared(tmp_path, more)


def test_learned_targets_need_a_statement_but_no_t_category_and_make_no_loop(start, tmp_path):
    target_model(tmp_path / "habit")
    node = start(RULE)
    shutil.rmtree(tmp_path / "habit")
    send(node, series(tmp_path / "ct"))
    for number, line in enumerate(("", "neckline:", f"neckline: models={tmp_path}", "neckline: targets")):
        send(node, [structure_set(tmp_path / "ct", tmp_path / str(number), "Mass", StructureSetDescription=line)])
        at_rest(node)
        job = node.queue.jobs(kind=Kind.TARGETS)[0]
        assert job.state is (State.DONE if number == 3 else State.NEEDS_CASE)
    assert "learned by the model habit" in results(tmp_path / "out")["neckline CTV"].StructureSetDescription
    back = shutil.copy(job.result / "rtstruct.dcm", tmp_path / "back.dcm")
    for line, state in (("", "structures ignored"), ("neckline: targets", "targets needs case")):
        edit([back], SOPInstanceUID=generate_uid(), StructureSetDescription=line)
        send(node, [back])
        assert states(node)[-1] == state
    node.queue.state_case(at_rest(node)[-1].id, Case(models=(str(tmp_path),)))
    assert at_rest(node)[-1].case.models == job.case.models


def test_the_form_asks_only_what_the_model_needs(start, tmp_path):
    target_model(tmp_path / "habit", sites=["tonsil", "tongue"])
    node = start(f"status.port = 0\n{RULE}")
    send(node, series(tmp_path / "ct"))
    at_rest(node)
    send(node, [structure_set(tmp_path / "ct", tmp_path / "gtv", "GTVp", "neckline: targets")])
    job = at_rest(node)[-1]
    assert job.cause == "The target model habit needs site= with one of: tonsil, tongue."
    with httpx.Client(trust_env=False, base_url=node.link) as client:
        assert 'value="learned" checked' in client.get("jobs/2").text
        for more, status in (({"protocol": "hn001"}, 400), ({}, 400), ({"site-learned": "tongue", "t": "2"}, 303)):
            form = {"seen": job.stamp, "protocol": "learned", "site-hn001": "nasopharynx", **more}
            assert client.post("jobs/2/case", data=form).status_code == status
    case = at_rest(node)[-1].case
    assert (replace(case, models=()), len(case.models)) == (Case(site="tongue"), 1)


def test_a_version_names_the_models_that_shaped_the_structure():
    def version(name, origin, is_target=False, drew=("Parotid_L",)):
        models = [
            {"name": "built-in", "sha256": "a", "drew": sorted({"Brainstem", "Lens_L", "Parotid_L"} - {*drew})},
            {"name": "glands", "sha256": "b", "drew": drew, "withheld_for": [] if drew else ["wrong side"]},
            {"name": "habit", "sha256": "c", "target": "Boost"},
        ]
        return version_of({"models": models}, name, origin, is_target).removesuffix(", neckline unknown")

    assert version("Parotid_L", Origin.PREDICTED) == "glands b"
    assert version("Parotid_L", Origin.PREDICTED, drew=()) == version("Brainstem", Origin.PREDICTED) == "built-in a"
    assert version("Lens_L", Origin.ESTIMATED) == "built-in a, glands b"
    assert version("Boost", Origin.PREDICTED, True, drew=()) == "built-in a, habit c"


def test_a_model_that_stood_in_once_is_not_the_latest_version(tmp_path):
    with closing(Store(tmp_path / "store")) as store, store.change():
        job = Ledger(store).add(Kind.APPROVED, "1", "1", "TPS")
        for number, version in enumerate(["glands", "built-in", *["glands"] * 4]):
            History(store).replace(replace(job, series=str(number)), [Edit("Parotid_L", version, Fate.UNEDITED)])
        assert [each.version for each in Trends(History(store)).periods()] == ["built-in", "glands"]
