"""Who may send, how much, and what is kept."""

import errno
import os
import socket
import ssl
import subprocess
import threading
import time
from contextlib import closing

import pydicom
import pytest
from io_phantoms import edit
from node_support import (
    CHEAP,
    FOLDER,
    LOOPBACK,
    associate,
    at_rest,
    cheap_pass,
    config_file,
    peer_at,
    results,
    send,
    series,
    states,
    until,
)
from pynetdicom import AE, evt

from neckline.node.config import Limits, Tls, read_config
from neckline.node.intake import Intake, Transfer
from neckline.node.jobs import Kind, State
from neckline.node.ledger import Ledger
from neckline.node.passes import Task
from neckline.node.queue import Queue
from neckline.node.retention import delete_expired, delete_leftovers
from neckline.node.runner import MOST_STARTS
from neckline.node.service import Node
from neckline.node.store import Store
from neckline.node.wire import tls_context
from neckline.node.worker import CrashError
from neckline.outcome.errors import RefusedError


@pytest.fixture
def ct(tmp_path):
    return series(tmp_path / "ct", 6)


@pytest.fixture
def peer():
    """Start a destination that answers as the function does, and return its port."""
    entity = AE("TPS")
    entity.require_called_aet = True
    entity.add_supported_context(pydicom.uid.RTStructureSetStorage, pydicom.uid.ExplicitVRLittleEndian)
    yield lambda answer, tls=None: entity.start_server(
        (LOOPBACK, 0), False, tls, [(evt.EVT_C_STORE, answer)]
    ).server_address[1]
    entity.shutdown()


def test_only_listed_callers_get_in_under_the_right_title(start, caplog):
    callers = "callers = [{ae_title = 'CT', address = '127.0.0.0/8'}, {ae_title = 'MR', address = '192.0.2.1'}]"
    node = start(callers)
    assert associate(node, "MR").is_rejected and associate(node, "PET").is_rejected
    assert associate(node, called="OTHER").is_rejected
    assert send(node, []) == []
    assert "Calling AE title not recognised" in caplog.text
    until(lambda: "Called AE title not recognised" in caplog.text)
    assert not associate(start(callers.replace("127.0.0.0/8", "192.0.2.2"))).is_established


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_uid_that_is_none_is_refused_and_not_logged(start, tmp_path, ct, caplog):
    edit(ct[:1], SeriesInstanceUID="../Doe")
    edit(ct[1:2], SOPInstanceUID="../Doe")
    edit(ct[2:3], SeriesInstanceUID=...)
    node = start()
    caplog.clear()
    assert send(node, ct[:3]) == [0xC000] * 3
    assert not list((tmp_path / "store" / "received").iterdir())
    assert "not a valid UID" in caplog.text and "Doe" not in caplog.text


def test_limits(start, tmp_path, ct):
    assert send(start("limits.free_mb = 1e12"), ct[:1]) == [0xA700]
    assert send(start("limits.series_mb = 0.0001"), ct[:1]) == [0xA700]
    node = start("limits = {series_objects = 5, object_mb = 0.01, associations = 1}", broken_off_seconds=0.2)
    first = associate(node)
    assert associate(node).is_rejected
    assert [first.send_c_store(path).Status for path in ct] == [0] * 5 + [0xA700]
    first.release()
    at_rest(node)
    assert list(results(tmp_path / "out")) == ["CHECK SCAN"]
    large = series(tmp_path / "large", 2)
    edit(large[:1], PixelData=bytes(20_000))
    edit(large[1:], PixelData=bytes(200_000))
    assert send(node, large) == [0xA700, None]


def test_success_follows_the_disk(start, tmp_path, ct, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    node = start()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        association = associate(node)
        answer = association.send_c_store(ct[0])
        association.release()
    assert (answer.Status, answer.ErrorComment) == (0xA700, "Cannot store: No space left on device")
    assert not list((tmp_path / "store" / "received").iterdir())
    assert send(node, ct) == [0] * 6
    assert states(node) == ["contour done"]
    stored = sorted(at_rest(node)[0].ct.iterdir())[0].read_bytes()
    assert stored.endswith(ct[0].read_bytes()[144 + int.from_bytes(ct[0].read_bytes()[140:144], "little") :])
    ours = [tmp_path / "store", *(tmp_path / "store").rglob("*"), *(tmp_path / "out").iterdir()]
    assert os.name == "nt" or not [path for path in ours if path.stat().st_mode & 0o077]


def test_a_power_cut_that_takes_the_entries_loses_no_object(tmp_path, ct):
    with closing(Store(tmp_path / "store")) as store:
        intake, transfer = Intake(store, Limits()), Transfer("CT SIM")
        for path in ct:
            intake.keep(path.read_bytes(), transfer)
        files = [name for (name,) in store.rows("SELECT file FROM objects ORDER BY id")]
        store.rows("DELETE FROM sources")  # the queue as it was last synced
        for name in files:
            store.rows("INSERT INTO blanks VALUES (?)", name)
        torn = store.received / files[-1]
        torn.write_bytes(torn.read_bytes()[:-2] + b"ab")
        for _ in range(2):
            Intake(store, Limits()).recover()
            delete_leftovers(store)
        (arrival,) = Queue(store).arrivals()
        assert (arrival.objects, arrival.caller, arrival.broken_off) == (5, "CT SIM", True)
        assert {path.name for path in store.received.iterdir()} == set(files[:-1])


def test_an_answer_is_cut_to_the_peers_pdu_size(start, ct):
    assert send(start(), ct[:2], max_pdu=64) == [0, 0]


def test_a_peer_that_stalls_within_a_message_is_dropped(start):
    with socket.create_connection((LOOPBACK, start("limits.network_seconds = 0.2").port), timeout=30) as stalled:
        stalled.sendall(b"\x01\x00\x00\x00\x00\x64")
        assert stalled.recv(1) in (b"", b"\x07")


def test_a_refusal_is_shown_and_the_same_result_is_sent_again(start, ct, peer):
    offers, is_full = [], threading.Event()

    def answer(event):
        offers.append(event.dataset.SOPInstanceUID)
        said = pydicom.Dataset()
        said.Status, said.ErrorComment = 0xA700 if is_full.is_set() else 0xB000, "No room for Jane Doe"
        return said

    is_full.set()
    port = peer(answer)
    node = start("", peer_at(port, title="WRONG") + FOLDER)
    send(node, ct)
    until(lambda: [job for job in node.queue.jobs() if "Called AE title not recognised" in job.cause])
    assert "no longer configured" in start().queue.job(1).cause
    node = start("", peer_at(port))
    until(lambda: "A700: Refused: Out of Resources. No room for … …" in node.queue.job(1).cause)
    is_full.clear()
    (job,) = at_rest(node)
    assert (job.state, job.cause, set(offers)) == (State.DONE, "", {job.result_uid})


def test_tls_both_ways(start, tmp_path, ct, peer, program):
    for name in ("node", "stranger"):
        subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = [program("openssl"), "req", "-x509", *key, *subject, "-out", f"{name}.pem"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    ours, strangers = (
        Tls(tmp_path / f"{name}.pem", tmp_path / f"{name}.key", tmp_path / "node.pem") for name in ("node", "stranger")
    )
    table = "tls = {certificate = 'node.pem', key = 'node.key', trusted = 'node.pem'}"
    node = start(table, peer_at(peer(lambda event: 0, tls_context(strangers, server=True))))
    with socket.create_connection((LOOPBACK, node.port)):  # a silent peer holds up no other
        assert send(node, ct, tls_args=(tls_context(ours, server=False), LOOPBACK)) == [0] * 6
    assert not associate(node).is_established
    for context in (tls_context(strangers, server=False), ssl.create_default_context(cafile=ours.trusted)):
        assert not associate(node, tls_args=(context, LOOPBACK)).is_established
    until(lambda: [job for job in node.queue.jobs() if "TLS" in job.cause])
    assert states(start(table, peer_at(peer(lambda event: 0, tls_context(ours, server=True))))) == ["contour done"]


def test_the_watched_folder_waits_for_whole_files_and_keeps_them(start, tmp_path, caplog):
    paths = series(tmp_path / "in" / "Doe^Jane")
    whole = paths[-1].read_bytes()
    paths[-1].write_bytes(whole[:-100])
    (tmp_path / "in" / "Doe^Jane" / "notes.txt").write_text("Not DICOM")
    node = start(watch="in")
    until(lambda: "cut short" in caplog.text)
    time.sleep(0.3)
    assert [arrival.objects for arrival in node.queue.arrivals()] == [7]
    paths[-1].write_bytes(whole)
    assert states(node) == ["contour done"]
    assert "Made from 8" in results(tmp_path / "out")["neckline"].StructureSetDescription
    assert all(path.exists() for path in paths) and "Doe" not in caplog.text
    with closing(Store(tmp_path / "store")) as store:
        delete_expired(Ledger(store), 0)
    node = start(watch="in")
    time.sleep(0.3)
    assert not at_rest(node)


def test_retention_spares_what_is_undelivered(start, tmp_path, ct, caplog):
    node = start()
    send(node, ct)
    at_rest(node)
    (tmp_path / "out").rename(tmp_path / "away")
    send(node, series(tmp_path / "second", 5))
    until(lambda: node.queue.jobs(State.SENDING))
    (tmp_path / "store" / "received" / "unacknowledged.dcm").touch()
    with closing(Store(tmp_path / "store")) as store:
        delete_expired(Ledger(store), 1)
        assert len(node.queue.jobs()) == 2
        delete_expired(Ledger(store), 0)
    assert "Job 2 is past the retention period, and is kept" in caplog.text
    assert states(start()) == ["contour done"]
    assert [len(list((tmp_path / "store" / name).iterdir())) for name in ("jobs", "received")] == [1, 5]


def test_a_job_that_keeps_taking_the_node_down_is_given_up(start, tmp_path):
    with closing(Store(tmp_path / "store")) as store:
        Ledger(store).add(Kind.CONTOUR, "1.2", "1.2", "CT", state=State.RUNNING, starts=MOST_STARTS)
    assert "went down 5 times" in at_rest(start())[0].cause


@pytest.mark.parametrize(
    ("fault", "cause"), [("memory", "more memory"), ("bug", r"ValueError at node_support.py:\d+\.$"), ("hang", "limit")]
)
def test_the_worker_tells_what_went_wrong_without_quoting_it(worker, tmp_path, fault, cause):
    series(tmp_path, SeriesDescription=fault)
    task, seconds = Task(None, None, tmp_path, tmp_path), 0.3 if fault == "hang" else 60
    with pytest.raises(CrashError, match=cause):
        worker.call(cheap_pass, task, seconds=seconds, stop=threading.Event())


def test_a_storage_folder_serves_one_node_of_its_own_format(start, tmp_path):
    node = start()
    with pytest.raises(RefusedError, match="Another node"), Node(node.config, CHEAP):
        pass
    with pytest.raises(RefusedError, match="Cannot listen"):
        config = read_config(config_file(tmp_path, storage="second", port=node.port))
        Node(config, CHEAP, node._worker).__enter__()
    with pytest.raises(RefusedError, match="no queue"):
        Store(tmp_path)
    with closing(Store(tmp_path / "later")) as store:
        store.rows("PRAGMA user_version = 2")
    with pytest.raises(RefusedError, match="later release"):
        Store(tmp_path / "later")
