"""The process that does the work. It keeps the models loaded, and its crash is not the node's."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from neckline.node.privacy import silence_libraries, without_text
from neckline.outcome.errors import RefusedError

T = TypeVar("T")


class CrashError(Exception):
    """The work ended in a way that says nothing certain about its input."""


class StoppedError(Exception):
    """The node is stopping."""


class Worker:
    """Starts when it is first called, and again after a crash."""

    def __init__(self) -> None:
        self._process: Any = None
        self._pipe: Any = None

    def call(self, function: Callable[..., T], *arguments: Any, seconds: float, stop: threading.Event) -> T:
        if not (self._process and self._process.is_alive()):
            self._start()
        deadline = time.monotonic() + seconds
        try:
            self._pipe.send((function, arguments))
            while not self._pipe.poll(0.1):
                if stop.is_set() or time.monotonic() > deadline:
                    self.close()
                    raise StoppedError if stop.is_set() else CrashError("The work ran past the limit work_seconds.")
            value, error = self._pipe.recv()
        except (EOFError, OSError) as lost:
            self.close()
            if stop.is_set():
                raise StoppedError from lost
            raise CrashError("The contouring process crashed, or was ended for lack of memory.") from lost
        if isinstance(error, CrashError):
            self.close()
        if error:
            raise error
        return value

    def _start(self) -> None:
        self.close()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=[theirs], daemon=True)
        self._process.start()
        theirs.close()

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches every process, and it is for the node to end this one
    os.umask(0o077)
    silence_libraries()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return
        pipe.send(_outcome(function, arguments))


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except RefusedError as refusal:
        return None, RefusedError(str(refusal))
    except MemoryError:
        return None, CrashError("The work needs more memory than there is.")
    except Exception as error:
        return None, CrashError(f"The work failed with {without_text(error)}.")


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
