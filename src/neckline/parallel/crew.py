"""What the processes of this machine and the workers of a cluster have in common."""

import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol


class WorkerLostError(Exception):
    """It ended without an answer."""


class Member(Protocol):
    """It does one job at a time, so that its loss is laid to that job alone."""

    name: str

    def ask(self, request: bytes) -> bytes: ...

    def software_differences(self) -> list[str]: ...


class Crew(Protocol):
    wait_s: float  # for a member, when there is none

    def members(self, wanted: int) -> Sequence[Member]:
        """Those that are there now. `wanted` is the number of jobs."""

    def close(self) -> None:
        """Also ends the work under way."""


def asked(member: Member, step: bytes, action: Callable[..., Any], *arguments: Any) -> Any:
    """`action(step, *arguments)`, as the member works it out."""
    answer = pickle.loads(member.ask(pickle.dumps((step, pickle.dumps((action, arguments))))))
    if isinstance(answer, Exception):
        raise answer
    return answer


def in_background(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Unlike an executor's, this thread is not waited for after Ctrl-C."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
