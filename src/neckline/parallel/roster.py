"""Which members of a crew are fit for a step. They come and go, and each is checked before its first job."""

import time
from collections import Counter
from concurrent.futures import Future

from neckline.outcome.errors import RefusedError
from neckline.parallel.crew import Crew, Member, WorkerLostError, asked, in_background
from neckline.parallel.likeness import Expected, differences

_TRIES = 3
_MOST_NAMED = 5


class Roster:
    def __init__(self, crew: Crew, step: bytes, expected: Expected | None, wanted: int) -> None:
        self._crew, self._step, self._expected, self._wanted = crew, step, expected, wanted
        self._checks: dict[Member, Future[list[str]]] = {}
        self._losses = Counter[Member]()
        self._has_started, self._last_hope = False, time.monotonic()

    def fit(self) -> list[Member]:
        """None until all who are there at first have passed. One who joins later and differs is passed over."""
        verdicts = {member: self._verdict(member) for member in self._crew.members(self._wanted)}
        fit, is_pending = [member for member, found in verdicts.items() if found == []], None in verdicts.values()
        unfit = {member.name: found for member, found in verdicts.items() if found}
        if not self._has_started:
            if is_pending:
                return []
            if unfit:
                raise RefusedError(f"Workers cannot be used. {_told(unfit)}")
            self._has_started = bool(fit)
        if fit or is_pending:
            self._last_hope = time.monotonic()
        elif time.monotonic() - self._last_hope > self._crew.wait_s:
            raise RefusedError(
                f"There has been no worker for {self._crew.wait_s:g} s. Start one and run again: finished cases are "
                f"kept. {_told(unfit) if unfit else ''}".strip()
            )
        return fit

    def _verdict(self, member: Member) -> list[str] | None:
        """How it differs; None while that is not known."""
        if self._losses[member] >= _TRIES:
            return ["its process ends before it has begun a case, perhaps for lack of memory"]
        if member not in self._checks:
            self._checks[member] = in_background(self._check, member)
        try:
            return self._checks[member].result() if self._checks[member].done() else None
        except WorkerLostError:
            self._losses[member] += 1
            del self._checks[member]
            return None
        except RefusedError as error:
            return [str(error).rstrip(".")]

    def _check(self, member: Member) -> list[str]:
        return member.software_differences() or asked(member, self._step, differences, self._expected)


def _told(unfit: dict[str, list[str]]) -> str:
    named = [f"Worker {name}: {'; '.join(found)}." for name, found in list(unfit.items())[:_MOST_NAMED]]
    more = [f"And {len(unfit) - _MOST_NAMED} more."] if len(unfit) > _MOST_NAMED else []
    return " ".join([*named, *more, "Each needs the same neckline, models and folders as this machine."])
