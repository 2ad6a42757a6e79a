"""The program of a worker process. Requests come on its standard input, and answers leave on its output."""

import gc
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import BinaryIO

from neckline.outcome.errors import RefusedError
from neckline.outcome.threads import keep_to

_IDLE_S = 300  # on a cluster, nobody ends the process of a run that was killed
_loaded = lru_cache(maxsize=1)(pickle.loads)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    gc.set_threshold(50_000)
    keep_to(int(sys.argv[1]))
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):  # so that what a library prints is not taken for an answer
        os.dup2(nothing, stream)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    with suppress(Empty):
        while True:
            pickle.dump(_answer(requests.get(timeout=_IDLE_S)), outgoing)
            outgoing.flush()
    os._exit(0)


def _listen(incoming: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent is killed, and then the work under way ends too."""
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:
        os._exit(1)


def _answer(request: bytes) -> bytes:
    try:
        step, call = pickle.loads(request)
        action, arguments = pickle.loads(call)
        return pickle.dumps(action(_loaded(step), *arguments))
    except OSError as error:
        return pickle.dumps(OSError(error.errno, error.strerror))
    except Exception as error:
        cause = f"A worker met an unexpected {type(error).__name__}. Check its installation of neckline."
        return pickle.dumps(RefusedError(cause))


if __name__ == "__main__":
    main()
