"""Structure sets that come back."""

from contextlib import closing

import numpy as np
import pytest
from io_phantoms import edit, hook, whole, written
from node_support import associate, at_rest, results, send, series, states, structure_set, until
from pydicom.uid import generate_uid
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.geometry import Structure
from neckline.io.ct import read_ct
from neckline.io.proposals import keys_of, read_proposals, record_files, unedited
from neckline.node.case import Case, parse_case, stated_case
from neckline.node.history import History
from neckline.node.jobs import Kind, State
from neckline.node.ledger import Ledger
from neckline.node.retention import delete_expired
from neckline.node.store import Store
from neckline.outcome.errors import RefusedError

RULE = "[[rules]]\nname = 'neck'\nprotocol = 'hn001'"
STATED = {"StructureSetDescription": "For Monday\r\nNeckline: T3 N1"}


@pytest.fixture
def ct(tmp_path):
    return series(tmp_path / "ct")


def test_gtvs_wait_for_their_whole_ct(start, tmp_path, ct):
    node = start(RULE)
    send(node, [structure_set(tmp_path / "ct", tmp_path / "gtv", "GTVp", **STATED)])
    assert states(node) == ["targets needs CT"]
    send(node, ct[:6])
    assert "2 slice(s) that have not come" in at_rest(node)[0].cause
    send(node, ct[6:])
    job = at_rest(node)[0]
    assert job.state is State.DONE
    assert job.report.read_text() == repr(Case("T3", "N1", "hn001", "nasopharynx"))


def test_a_case_is_never_guessed(start, tmp_path, ct):
    node = start()
    send(node, [*ct, structure_set(tmp_path / "ct", tmp_path / "gtv", "GTV T3", StructureSetDescription="T3 N1")])
    at_rest(node)
    (job,) = node.queue.jobs(State.NEEDS_CASE)
    assert job.cause == "The case is not stated."
    with pytest.raises(RefusedError, match="must be one of"):
        node.queue.state_case(job.id, Case("3", protocol=str(tmp_path / "node.toml")))
    node.queue.state_case(job.id, Case("3"))
    at_rest(node)
    command = ["queue", str(tmp_path / "node.toml")]
    assert "needs case No protocol is stated" in CliRunner().invoke(app, command).output
    assert CliRunner().invoke(app, [*command, str(job.id), "--case", "T2 protocol=hn001"]).exit_code == 0
    assert sorted(states(node)) == ["contour done", "targets done"]
    assert node.queue.job(job.id).case.t_category == "T2"
    with pytest.raises(RefusedError, match="not a target pass that waits"):
        node.queue.state_case(job.id, Case("3"))


def test_nothing_that_comes_back_loops(start, tmp_path, ct):
    node, gtv = start(RULE), structure_set(tmp_path / "ct", tmp_path / "gtv", "GTVp", "neckline: T3")
    send(node, [*ct, gtv])
    assert sorted(states(node)) == ["contour done", "targets done"]
    ours = sorted((tmp_path / "out").glob("*.dcm"))
    send(node, ours)
    assert [job.cause for job in at_rest(node)[2:]] == ["It is the node's own result."] * 2
    for path in [gtv, *ours]:  # as a planning system exports them, with the statement still there
        edit([path], SOPInstanceUID=generate_uid(), StructureSetName="neckline: T3")
    send(node, [gtv])
    assert "the same as in job" in at_rest(node)[-1].cause
    send(node, ours)
    assert sorted(states(node)[-2:]) == ["structures ignored", "targets needs case"]
    assert len(list((tmp_path / "out").glob("*.dcm"))) == 2


def test_late_slices_withdraw_targets_too(start, tmp_path, ct):
    (tmp_path / "part").mkdir()
    part = [path.rename(tmp_path / "part" / path.name) for path in ct[:6]]
    node = start(RULE)
    send(node, [*part, structure_set(tmp_path / "part", tmp_path / "gtv", "GTVp", **STATED)])
    at_rest(node)
    send(node, ct[6:])
    at_rest(node)
    again, first = node.queue.jobs(kind=Kind.TARGETS)
    assert (first.state, again.state) == (State.WITHDRAWN, State.NEEDS_CASE)
    assert [job.state for job in node.queue.jobs(kind=Kind.NOTICE)] == [State.DONE] * 2
    node.queue.state_case(again.id, again.case)
    at_rest(node)
    assert "Made from 8 CT slices" in results(again.result)["neckline CTV v2"].StructureSetDescription


def test_renamed_targets_that_come_back_give_no_second_result(start, tmp_path, ct):
    node = start(RULE)
    for number, names in enumerate((["GTVp", "CTV 70"], ["GTVp", "CTV 70", "CTV 54"])):
        send(node, [*ct, structure_set(tmp_path / "ct", tmp_path / str(number), *names, **STATED)])
        at_rest(node)
    assert [job.state for job in node.queue.jobs(kind=Kind.TARGETS)] == [State.NEEDS_CASE, State.DONE]
    for status, last in (("UNAPPROVED", ["targets needs case"]), ("APPROVED", ["approved done"])):
        before = len(at_rest(node))
        send(node, [structure_set(tmp_path / "ct", tmp_path / status, "GTVp", "CTV 70", ApprovalStatus=status)])
        assert states(node)[before:] == last


def test_results_on_one_ct_differ_in_label_even_if_none_has_left(start, tmp_path, ct):
    node = start(RULE)
    (tmp_path / "out").rmdir()
    for number, gtv in enumerate(("GTVp", "GTV")):
        send(node, [*ct, structure_set(tmp_path / "ct", tmp_path / gtv, gtv, **STATED)])
        until(lambda count=number + 2: len(node.queue.jobs(State.SENDING)) == count)
    (tmp_path / "out").mkdir()
    at_rest(node)
    assert sorted(results(tmp_path / "out")) == ["neckline", "neckline CTV", "neckline CTV v2"]


def test_targets_on_a_ct_that_broke_off_say_so(start, tmp_path, ct):
    node = start(RULE, broken_off_seconds=0.2)
    association = associate(node)
    assert [association.send_c_store(path).Status for path in ct] == [0] * 8
    association.abort()
    at_rest(node)
    send(node, [structure_set(tmp_path / "ct", tmp_path / "gtv", "GTVp", **STATED)])
    assert "may lack slices" in results(at_rest(node)[-1].result)["CHECK SCAN"].StructureSetDescription


def test_a_statement_may_name_a_tumour_that_is_not_called_gtv(start, tmp_path, ct):
    node = start(RULE)
    send(node, [*ct, structure_set(tmp_path / "ct", tmp_path / "gtv", "Mass", "neckline: T3 gtvp=Mass")])
    assert sorted(states(node)) == ["contour done", "targets done"]


def test_an_approved_set_meets_what_was_proposed(start, tmp_path, ct):
    node = start()
    send(node, ct)
    at_rest(node)
    send(node, [structure_set(tmp_path / "ct", tmp_path / "approved", "Brainstem", ApprovalStatus="APPROVED")])
    proposed, approved = at_rest(node)
    assert (approved.kind, approved.state, approved.report.read_text()) == (Kind.APPROVED, State.DONE, "1")
    assert node.queue.proposals(approved) == [proposed]
    assert len(results(tmp_path / "out")) == 1


def test_edits_count_once_name_nobody_and_outlive_retention(start, tmp_path, ct):
    node, scan = start(), read_ct(tmp_path / "ct")
    send(node, ct)
    at_rest(node)
    same = hook("Doe stem", scan.scan.grid)
    edited = Structure.from_mask("BRAIN STEM", same.grid, whole(same) | np.roll(whole(same), 3, axis=0))
    with closing(Store(tmp_path / "store")) as store:
        for structure, fate in ((edited, "edited"), (same, "unedited"), (edited, "edited")):
            edit([path := written(tmp_path, scan, structure)], ApprovalStatus="APPROVED")
            send(node, [path])
            assert f"1 {fate}" in at_rest(node)[-1].cause
            assert [(row["structure"], row["fate"]) for row in History(store).rows()] == [("Brainstem", fate)]
        delete_expired(Ledger(store), 0)
        (row,) = History(store).rows()
        assert not node.queue.jobs() and row["dice"] == pytest.approx(2 / 3, abs=0.01)
        assert not [word for word in ("Doe", "P123", scan.dicom.series_uid) if word in str(row)]
        for key in keys_of(scan):
            assert unedited(same, read_proposals(record_files(store.proposals, [key])))


def test_gtvs_of_another_patient_are_refused(start, tmp_path, ct):
    node = start(RULE)
    send(node, [*ct, structure_set(tmp_path / "ct", tmp_path / "gtv", "GTVp", PatientID="Q9", **STATED)])
    at_rest(node)
    assert "another patient ID" in node.queue.jobs(State.FAILED)[0].cause


@pytest.mark.parametrize(
    ("line", "case"),
    [
        ("t4a", Case("t4a")),
        ("cT2N2bM0", Case("cT2", "N2b")),
        ("T3, N1; Protocol = HN001 ene=no", Case("T3", "N1", "HN001", ene="no")),
        ('T1 invaded=clivus,skull gtvp="GTV 70"', Case("T1", invaded=("clivus", "skull"), gtvp=("GTV 70",))),
    ],
)
def test_a_statement_is_read_as_people_type_it(line, case):
    assert parse_case(line) == case


@pytest.mark.parametrize(
    "line",
    ["", "N1 protocol=hn001", "models=x", "T3 T4", "T3?", "T3/4", "not T3", "pT2", "T0", "T5", "T3 M1", 'T3 site="'],
)
def test_a_doubtful_statement_is_refused(line):
    with pytest.raises(RefusedError):
        parse_case(line)


def test_statements_must_agree():
    with pytest.raises(RefusedError, match="different cases"):
        stated_case(["neckline: T3", "neckline: T2"])
