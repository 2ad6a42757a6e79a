"""With DCMTK and Orthanc, through kills, and with the real models."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pydicom
from io_phantoms import edit, re_exported, same_voxels, series_in, written
from node_support import (
    LOOPBACK,
    as_inetd,
    at_rest,
    config_file,
    free_port,
    peer_at,
    results,
    running,
    series,
    states,
    until,
)

from neckline.geometry import Origin, Structure
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.node.config import LINK_NAME
from neckline.node.history import History
from neckline.node.jobs import Kind, State
from neckline.node.queue import Queue
from neckline.node.store import Store
from neckline.outcome.record import read_record
from neckline.workflows.demo import DEMO_PATIENT
from neckline.workflows.demo_tumour import demo_tumour


def succeeds(tool, port, *arguments):
    command = [tool, "-aec", "NECKLINE", LOOPBACK, str(port), *arguments]
    return subprocess.run(command, capture_output=True, timeout=120).returncode == 0


def test_dcmtk_sends_plain_and_compressed(start, tmp_path, dcmtk):
    node, paths, storescu = start(), series(tmp_path / "ct"), dcmtk("storescu")
    assert succeeds(dcmtk("echoscu"), node.port)
    assert not succeeds(dcmtk("echoscu"), node.port, "-aec", "OTHER")
    assert succeeds(storescu, node.port, "--propose-big", *paths)
    assert states(node) == ["contour done"]
    for path in paths:
        subprocess.run([dcmtk("dcmcjpeg"), path, path], check=True)
    assert succeeds(storescu, node.port, "--propose-lossless", *paths)
    repeat = at_rest(node)[-1]
    assert repeat.cause == "The scan is the same as that of job 1."
    assert pydicom.dcmread(repeat.folder / "ct" / "000000.dcm").file_meta.TransferSyntaxUID.is_compressed


def test_orthanc_sends_and_receives(start, tmp_path, program):
    dicom, http = free_port(), free_port()
    node = start(f"callers = [{{ae_title = 'TPS', address = '{LOOPBACK}'}}]", peer_at(dicom))
    settings = {"StorageDirectory": "db", "IndexDirectory": "db", "DicomAet": "TPS", "DicomPort": dicom}
    settings |= {"HttpPort": http, "RemoteAccessAllowed": False, "Plugins": [], "DicomCheckCalledAet": True}
    settings |= {"DicomModalities": {"node": ["NECKLINE", LOOPBACK, node.port]}, "DicomAlwaysAllowStore": False}
    settings |= {"DicomAlwaysAllowEcho": False, "DicomCheckModalityHost": True}
    # Orthanc has no setting for the address to listen on. With these, it answers this computer only.
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))

    def ask(path, body=None):
        with build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{http}/{path}", body, 60) as answer:
            return json.load(answer)

    with running([program("Orthanc"), tmp_path / "orthanc.json"], http, stderr=subprocess.DEVNULL):
        (study,) = {ask("instances", path.read_bytes())["ParentStudy"] for path in series(tmp_path / "ct")}
        ask("modalities/node/echo", b"{}")
        ask("modalities/node/store", study.encode())
        (job,) = at_rest(node)
        held = [each["MainDicomTags"]["SOPInstanceUID"] for each in ask(f"studies/{study}/instances")]
        assert len(held) == 9 and job.result_uid in held
        ask("modalities/node/store", study.encode())  # as an archive that forwards all that it gets
        assert states(node) == ["contour done", "structures ignored"]


def test_twenty_series_through_three_kills_and_an_outage_give_twenty_results(tmp_path, dcmtk):
    port, destination, storescu = free_port(), free_port(), dcmtk("storescu")
    config = config_file(tmp_path, "", peer_at(destination), port=port, broken_off_seconds=3)
    scans = [series(tmp_path / str(number), SeriesDescription="slow" if number % 4 else "Neck") for number in range(20)]
    serve = [sys.executable, "-c", "import node_support, sys; node_support.serve_cheaply(sys.argv[1])", config]
    storescp = [dcmtk("storescp"), "--unique-filenames", "-od", tmp_path / "out", "--inetd"]

    def send(paths):
        until(lambda: succeeds(storescu, port, *paths) or time.sleep(0.3), 90)

    with closing(Store(tmp_path / "store")) as store, ThreadPoolExecutor(4) as pool, ExitStack() as peer:
        queue = Queue(store)
        with running(serve, port):  # killed while receiving
            sent = pool.map(send, scans)
            until(lambda: len(queue.arrivals()) + len(queue.jobs()) > 5)
        with running(serve, port):  # while contouring, with the destination down
            until(lambda: len(queue.jobs(State.SENDING)) > 5 and queue.jobs(State.RUNNING))
        made = {job.result_uid for job in queue.jobs(State.SENDING)}
        peer.enter_context(as_inetd(storescp, destination))
        with running(serve, port):  # while sending
            until(lambda: len(list((tmp_path / "out").iterdir())) > 2)
        with running(serve, port):
            list(sent)
            until(lambda: len(queue.jobs(State.DONE)) == 20)
        assert len(queue.jobs()) == 20
    received = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (tmp_path / "out").iterdir())}
    assert len(received) == 20 and made <= received.keys()
    assert {each.StudyInstanceUID for each in received.values()} == {
        pydicom.dcmread(paths[0]).StudyInstanceUID for paths in scans
    }
    assert all("Made from 8 CT slices" in each.StructureSetDescription for each in received.values())


def test_the_real_passes_honour_an_edited_organ(tmp_path, dcmtk):
    port, storescu = free_port(), dcmtk("storescu")
    config = config_file(tmp_path, "[[rules]]\nname = 'all'\nprotocol = 'hn001'\n[status]\nport = 0", port=port)
    paths = series_in(tmp_path / "ct", read_ct(DEMO_PATIENT).scan)
    ct, serve = read_ct(tmp_path / "ct"), [sys.executable, "-m", "neckline", "serve", config]
    with closing(Store(tmp_path / "store")) as store, running(serve, port, stderr=subprocess.PIPE, text=True) as node:

        def result_of(number):
            job = until(lambda: Queue(store).jobs(State.DONE, State.FAILED)[::-1][number - 1 :], 300)[0]
            assert job.state is State.DONE, job.cause
            return read_structures(tmp_path / "out" / f"RS.{job.result_uid}.dcm", ct)[0]

        assert succeeds(storescu, port, *paths)
        proposed = result_of(1)["Parotid_L"]
        assert "Made from 133 CT slices" in results(tmp_path / "out")["neckline"].StructureSetDescription
        mask = proposed.mask & (np.arange(len(proposed.mask)) > 3)[:, None, None]
        edited = Structure.from_mask("Parotid_L", ct.scan.grid, mask, proposed.box, origin=Origin.DRAWN)
        estimate = result_of(1)["LN_Neck_II_L"]
        assert estimate.origin is Origin.ESTIMATED
        level = replace(re_exported(estimate), name="Level II left")
        statement = replace(edited, name="neckline: T3 N1 ene=no invaded=clivus")
        gtvs = [each for each in demo_tumour(ct.scan.grid) if each.name.startswith("GTV")]
        assert succeeds(storescu, port, written(tmp_path, ct, *gtvs, edited, level, statement))
        built = result_of(2)
        assert same_voxels(built["Parotid_L"], edited) and not same_voxels(proposed, edited)
        assert built["CTV_High"].mask_in(gtvs[0].box)[gtvs[0].mask].all() and statement.name not in built
        assert built["LN_Neck_II_L"].origin is Origin.ESTIMATED and same_voxels(built["LN_Neck_II_L"], level)
        edit([path := written(tmp_path, ct, edited, level, built["CTV_High"])], ApprovalStatus="APPROVED")
        assert succeeds(storescu, port, path)
        until(lambda: Queue(store).jobs(State.DONE, kind=Kind.APPROVED))
        kept = {row["structure"]: row for row in History(store).rows() if row["fate"] != "deleted"}
        fates = {"Parotid_L": "edited", "LN_Neck_II_L": "unedited", "CTV_High (hn001)": "unedited"}
        assert {name: row["fate"] for name, row in kept.items()} == fates
        assert read_record(Queue(store).job(1).result)["models"][0]["sha256"][:8] in kept["Parotid_L"]["version"]
        token = (store.folder / LINK_NAME).read_text().split("/")[3]
        node.send_signal(signal.SIGTERM)
        log = node.communicate(timeout=60)[1]
    assert node.returncode == 0 and log.endswith("Stopped\n")
    assert not [word for word in ("Doe", "Jane", "P123", "Traceback", token) if word in log]
