import socket
import threading
from contextlib import closing
from dataclasses import replace

import pytest
import trustme
from distributed import Client
from parallel_steps import ACT, Dask, act, has_ended, itself, local_copy, local_model, outcomes, pids, until
from typer.testing import CliRunner

from neckline.cli.app import app
from neckline.outcome.errors import RefusedError
from neckline.parallel import likeness
from neckline.parallel.cluster import Cluster, is_safe
from neckline.parallel.dask_crew import DaskWorker
from neckline.parallel.steps import Step
from neckline.parallel.workers import started


@pytest.fixture
def no_network(monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("It used the network."))


def certificates(folder):
    folder.mkdir()
    authority = trustme.CA()
    own = authority.issue_cert("node.invalid")
    for name, pem in (("ca", authority.cert_pem), ("cert", own.cert_chain_pems[0]), ("key", own.private_key_pem)):
        pem.write_to_path(folder / name)
    return [folder / name for name in ("ca", "cert", "key")]


@pytest.mark.parametrize(
    "address", ["head.invalid", "tcp://head.invalid:1", "localhost.invalid:1", "127.0.0.1.invalid"]
)
def test_a_cluster_beyond_loopback_needs_tls(no_network, address):
    with pytest.raises(RefusedError, match="needs TLS"):
        Cluster(address)


@pytest.mark.parametrize("command", ["contour", "study", "dataset"])
def test_each_command_refuses_that_before_it_does_anything(no_network, tmp_path, command):
    result = CliRunner().invoke(app, [command, str(tmp_path), "-o", str(tmp_path / "o"), "--cluster", "head.invalid"])
    assert "needs TLS" in str(result.exception)
    assert not list(tmp_path.iterdir())


def test_a_worker_beyond_loopback_needs_tls_too(no_network):
    assert DaskWorker(None, "", "tcp://node.invalid:1", 1).software_differences() == [
        "it is beyond loopback without TLS"
    ]
    assert all(map(is_safe, ["tcp://[::1]:1", "tcp://127.0.0.1:1", "tls://node.invalid:1"]))


def test_addresses_and_certificates_as_users_give_them(no_network, tmp_path):
    ca, cert, key = certificates(tmp_path / "ours")
    assert Cluster(" LocalHost ").url == "tcp://localhost:8786"
    assert Cluster("TCP://[::1]:99/").url == "tcp://[::1]:99"
    assert Cluster("head.invalid:99", ca, cert, key).url == "tls://head.invalid:99"
    for arguments, cause in (
        (["http://localhost:8787/status"], "not one of a Dask scheduler"),
        (["localhost:port"], "not one of a Dask scheduler"),
        ([""], "not one of a Dask scheduler"),
        (["tls://localhost"], "--tls-ca"),
        (["tcp://localhost", ca, cert, key], "not encrypted"),
        (["localhost", key, cert, key], "--tls-ca is not"),
        (["localhost", ca, cert, certificates(tmp_path / "other")[2]], "and its key"),
    ):
        with pytest.raises(RefusedError, match=cause):
            Cluster(*arguments)


def test_a_cluster_without_dask_names_the_extra(no_network, tmp_path, monkeypatch):
    monkeypatch.setattr("neckline.parallel.workers.find_spec", lambda name: None)
    with pytest.raises(RefusedError, match=r"\.\[cluster\]"), started(None, Cluster("localhost"), tmp_path):
        pass


def test_tls_and_then_the_loss_of_every_worker_and_of_the_scheduler(tmp_path):
    files = ca, cert, key = certificates(tmp_path / "ours")
    with closing(Dask(tmp_path, "--tls-ca-file", ca, "--tls-cert", cert, "--tls-key", key)) as dask:
        (worker,) = dask.add_workers("")
        assert dask.address.startswith("tls://")
        stranger = Cluster(dask.address, ca, *certificates(tmp_path / "other")[1:], wait_s=0.5)
        with pytest.raises(RefusedError, match="No Dask scheduler answers"), started(None, stranger, tmp_path):
            pass
        with started(None, Cluster(dask.address, *files), tmp_path) as workers:
            assert outcomes(workers, [tmp_path / "a"]) == ["a"]
            workers.crew.wait_s, job = 0.2, tmp_path / "endless"
            threading.Thread(target=lambda: until(lambda: pids(job)) and dask.kill(worker)).start()
            with pytest.raises(RefusedError, match="no worker for"):
                outcomes(workers, [job])
            assert until(lambda: has_ended(*pids(job)))
            workers.crew.wait_s = 100
            dask.kill(dask.scheduler)
            with pytest.raises(RefusedError, match="scheduler was lost"):
                outcomes(workers, [job])


def test_a_deadly_case_spares_the_worker_and_dask_learns_no_name(dask, tmp_path):
    jobs = [tmp_path / f"Quimby-{name}" for name in ("deadly", "faulty", "a")]
    with started(None, Cluster(dask.address), tmp_path) as workers:
        deadly, faulty, sound = outcomes(workers, jobs)
    assert ("ended 3 times" in deadly.cause, faulty.cause, sound) == (True, "Unexpected KeyError.", "Quimby-a")
    with Client(dask.address, set_as_default=False) as client:
        state = client.run_on_scheduler(lambda dask_scheduler: repr(dask_scheduler._to_dict()))
        state += repr(client.run(lambda dask_worker: repr(dask_worker._to_dict())))
    assert "neckline-" in state
    assert "Quimby" not in state + dask.logs()


def test_an_interruption_stops_the_case_on_the_worker(dask, tmp_path):
    job = tmp_path / "endless"
    with pytest.raises(KeyboardInterrupt), started(None, Cluster(dask.address), tmp_path) as workers:
        members = workers.crew.members

        def interrupted(wanted):
            if pids(job):
                raise KeyboardInterrupt
            return members(wanted)

        workers.crew.members = interrupted
        outcomes(workers, [job])
    assert until(lambda: has_ended(*pids(job)))


def test_workers_that_differ_are_named_with_how_before_any_case(dask, tmp_path):
    job = tmp_path / "a"
    job.touch()
    others = dask.add_workers(
        "import neckline; neckline.__version__ = '0.0.0'",
        "import os; os.environ.update(TEST_MODEL='theirs', TEST_COPY='unmounted')",
        "import sys; sys.modules['neckline'] = None",
    )
    try:
        with pytest.raises(RefusedError) as raised, started(None, Cluster(dask.address), tmp_path) as workers:
            outcomes(workers, [job], Step("", act, local_copy, local_model))
    finally:
        dask.kill(*others)
    assert f"{others[0].address}: it has neckline 0.0.0, not " in str(raised.value)
    assert f"{others[1].address}: input files are missing there or differ" in str(raised.value)
    assert f"{others[2].address}: it has no neckline" in str(raised.value)
    assert "its model is theirs, not ours" in str(raised.value)
    assert not pids(job)


def test_a_folder_that_is_not_shared_and_a_file_that_differs_are_noticed(tmp_path):
    job = tmp_path / "a"
    job.touch()
    expected, stamp = likeness.expected(ACT, [job], likeness.leave_marker(tmp_path)), likeness.stamp(itself(job))
    assert likeness.differences(ACT, expected) == []
    assert "output folder" in likeness.differences(ACT, replace(expected, marker=tmp_path / "elsewhere"))[0]
    job.write_text("another")
    assert "sees other ones" in likeness.attempt_if_alike(ACT, job, stamp).cause
