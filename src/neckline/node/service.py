"""The node: its parts, started and stopped together."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from filelock import FileLock, Timeout

from neckline.node.config import Config
from neckline.node.holding import with_held_models
from neckline.node.intake import Intake
from neckline.node.ledger import Ledger
from neckline.node.listener import Listener
from neckline.node.passes import Passes
from neckline.node.privacy import silence_libraries, without_text
from neckline.node.queue import Queue
from neckline.node.retention import delete_expired, delete_leftovers
from neckline.node.runner import run_next
from neckline.node.sending import Sender, note_lost_destinations
from neckline.node.settling import Settler
from neckline.node.status.serving import status_page
from neckline.node.store import Store
from neckline.node.watching import Watcher
from neckline.node.workbench import Workbench
from neckline.node.worker import CrashError, Worker
from neckline.outcome.errors import RefusedError

log = logging.getLogger(__name__)

_POLL_SECONDS, _FAULT_SECONDS, _RETENTION_SECONDS, _PARTING_SECONDS = 0.05, 5, 3600, 10
_LOOKS_PER_QUIET_PERIOD = 6


class Node:
    """Runs within a `with` block. A `worker` that is given stays the caller's, to use again and to close."""

    queue: Queue
    port: int
    link: str | None = None  # of the status page

    def __init__(self, config: Config, passes: Passes | None = None, worker: Worker | None = None) -> None:
        self.config, self._passes, self._worker = config, passes or Passes(), worker
        self._stop, self._parts = threading.Event(), ExitStack()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> "Node":
        with ExitStack() as parts:
            self._start(parts)
            self._parts = parts.pop_all()
        log.info("Listening as %s on %s, port %d", self.config.ae_title, self.config.address, self.port)
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()
        log.info("Stopped")

    def run(self) -> None:
        """Until Ctrl+C or SIGTERM."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with self:
                while not self._stop.wait(1):  # an endless wait does not hear Ctrl+C on Windows
                    pass
        except KeyboardInterrupt:
            pass

    def _start(self, parts: ExitStack) -> None:
        config = self.config
        if config.watch and not config.watch.is_dir():
            raise RefusedError("The watched folder does not exist. Create it, or correct `watch`.")
        silence_libraries()
        store = parts.enter_context(closing(Store(config.storage)))
        try:
            parts.enter_context(FileLock(store.folder / "node.lock", timeout=0, mode=0o600, thread_local=False))
        except Timeout as error:
            raise RefusedError("Another node is using this storage folder. Stop it, or choose another.") from error
        config = with_held_models(config)
        ledger, intake, self.queue = Ledger(store), Intake(store, config.limits), Queue(store)
        worker = self._worker or parts.enter_context(closing(Worker()))
        bench = Workbench(config, ledger, self._passes, worker, self._stop)
        intake.recover()
        delete_leftovers(store)
        note_lost_destinations(config, ledger)
        store.rows("UPDATE unrecorded SET tries = 0")
        if config.status.enabled:
            self.link = parts.enter_context(status_page(config))
        try:
            worker.call(self._passes.prepare, config, seconds=max(config.limits.work_seconds, 600), stop=self._stop)
        except CrashError as error:
            raise RefusedError(f"The models cannot be loaded. {error}") from error
        senders = [parts.enter_context(closing(Sender(config, each, ledger))) for each in config.destinations]
        parts.callback(self._end_threads)
        listener = parts.enter_context(closing(Listener(config, intake)))
        self.port = listener.port
        self._repeat(listener.note_broken_transfers)
        self._repeat(Settler(config, ledger, intake).settle)
        self._repeat(partial(run_next, bench))
        for sender in senders:
            self._repeat(sender.send_next)
        self._repeat(partial(delete_expired, ledger, config.keep_days), _RETENTION_SECONDS)
        if config.watch:
            watcher = Watcher(config.watch, config, store, intake)
            self._repeat(watcher.look, config.quiet_seconds / _LOOKS_PER_QUIET_PERIOD)

    def _repeat(self, step: Callable[[], bool], seconds: float = _POLL_SECONDS) -> None:
        """A step returns whether it has more to do at once. No fault ends it: a full disk, for one, may pass."""

        def loop() -> None:
            pause = 0.0
            while not self._stop.wait(pause):
                try:
                    pause = 0 if step() else seconds
                except Exception as error:
                    log.error("A step failed with %s, and will be tried again", without_text(error))
                    pause = max(seconds, _FAULT_SECONDS)

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def _end_threads(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(_PARTING_SECONDS)
