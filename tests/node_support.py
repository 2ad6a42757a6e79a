"""A cheap pass for the node, small series, and peers on the loopback address."""

import logging
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pydicom
from io_phantoms import GRID, edit, grid_at, hook, scan_on, series_in, written
from pynetdicom import AE

from neckline.geometry import Origin
from neckline.io.ct import read_ct
from neckline.node.config import read_config
from neckline.node.jobs import State
from neckline.node.passes import Passes
from neckline.node.service import Node
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.targets.learned.model import read_target_model

LOOPBACK = "127.0.0.1"
FOLDER = "[[destinations]]\nname = 'out'\nfolder = 'out'\n"


def nothing_to_prepare(config):
    pass


def cheap_pass(task):
    """Draws a hook, or goes wrong in the way that the series' description names."""
    ct = read_ct(task.ct)
    header = ct.dicom.headers[0]
    if header.SeriesDescription == "crash":
        os._exit(1)
    if header.SeriesDescription == "memory":
        raise MemoryError
    if header.SeriesDescription == "bug":
        raise ValueError(header.PatientName)
    if header.SeriesDescription == "refuse" and not (task.config.storage.parent / "mended").exists():
        raise RefusedError(f"No structure is named GTV {header.PatientName.family_name}.")
    time.sleep({"hang": 600, "slow": 0.2}.get(header.SeriesDescription, 0))
    learned = [read_target_model(Path(each)).description.target for each in task.case.models] if task.case else []
    names = (
        ["GTVp", *(learned or ["CTV_High"])] if task.case else [task.template.stem if task.template else "Brainstem"]
    )
    origins = {name: Origin.DRAWN if name == "GTVp" else Origin.PREDICTED for name in names}
    written(task.out, ct, *(hook(name, ct.scan.grid, origin=origins[name]) for name in names))
    (task.out / "report.html").write_text(repr(task.case))
    return [Finding(Severity.PROBLEM, "made-up", "The hook is made up.")]


def list_proposals(task):
    (task.out / "report.html").write_text(" ".join(path.parent.name for path in task.proposals))


CHEAP = Passes(nothing_to_prepare, cheap_pass, cheap_pass, list_proposals)


def serve_cheaply(path):
    logging.basicConfig(level=logging.INFO)
    Node(read_config(Path(path)), CHEAP).run()


def config_file(folder, more="", destinations=FOLDER, **settings):
    settings = {"format": 1, "storage": "store", "port": 0, "quiet_seconds": 0.15, "retry_seconds": 0.05} | settings
    (folder / "out").mkdir(exist_ok=True)
    lines = [f"{key} = {value!r}" for key, value in settings.items()]
    lines += [] if "status" in more else ["status.enabled = false"]
    (folder / "node.toml").write_text("\n".join([*lines, more, destinations]))
    return folder / "node.toml"


def peer_at(port, more="", title="TPS"):
    return f"[[destinations]]\nname = 'tps'\nae_title = '{title}'\nhost = '{LOOPBACK}'\nport = {port}\n{more}\n"


def series(folder, slices=8, heights=None, **attributes):
    paths = series_in(folder, scan_on(grid_at(heights or [2.5 * number for number in range(slices)], GRID)))
    edit(paths if attributes else [], **attributes)
    return paths


def structure_set(ct_folder, out, *names, **attributes):
    ct = read_ct(ct_folder)
    out.mkdir()
    path = written(out, ct, *(hook(name, ct.scan.grid) for name in names))
    edit([path], **attributes)
    return path


def associate(node, calling="CT", called="NECKLINE", **options):
    entity = AE(calling)
    for sop_class in ("CTImageStorage", "EnhancedCTImageStorage", "RTStructureSetStorage"):
        entity.add_requested_context(getattr(pydicom.uid, sop_class), pydicom.uid.ImplicitVRLittleEndian)
    association = entity.associate(LOOPBACK, node.port, ae_title=called, **options)
    # pynetdicom's own thread may take a quick answer from under `send_c_store`, which then waits in vain.
    take = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: take(block) if block else (None, None)
    return association


def send(node, paths, **options):
    association = associate(node, **options)
    statuses = [association.send_c_store(path).get("Status") for path in paths]
    association.release()
    return statuses


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return found


def at_rest(node):
    """The jobs, oldest first, once nothing is under way."""
    until(lambda: not (node.queue.arrivals() or node.queue.jobs(State.QUEUED, State.RUNNING, State.SENDING)))
    return node.queue.jobs()[::-1]


def states(node):
    return [f"{job.kind} {job.state}" for job in at_rest(node)]


def results(folder):
    """By label."""
    found = [pydicom.dcmread(path) for path in folder.glob("*.dcm")]
    assert len({each.StructureSetLabel for each in found}) == len(found)
    return {each.StructureSetLabel: each for each in found}


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def as_inetd(command, port):
    """Hands each connection to a new process. DCMTK's storescp by itself would listen on every address."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            subprocess.run(
                command, stdin=self.request, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60
            )

    with socketserver.TCPServer((LOOPBACK, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def running(command, port, **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(list(map(str, command)), env=environment, **options) as process:
        try:
            until(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            process.kill()
