"""The one way in which a step is run on many cases."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress
from neckline.outcome.staging import staging_in
from neckline.parallel.cluster import Cluster
from neckline.parallel.crew import Crew, Member, WorkerLostError, asked, in_background
from neckline.parallel.likeness import attempt_if_alike, expected, leave_marker, stamp
from neckline.parallel.processes import Processes
from neckline.parallel.roster import Roster
from neckline.parallel.steps import Failure, Job, Result, Step

MOST_JOBS = 512
_TRIES = 3
_TICK_S = 0.05
_DEADLY = Failure(
    f"Its worker ended {_TRIES} times, the last time with no other case running. It may need more memory, or have a "
    "file that crashes a reader."
)


@dataclass(frozen=True)
class Workers:
    crew: Crew | None = None  # without one, the work is done in this process
    most: int = MOST_JOBS  # at once
    marker: Path | None = None  # for a crew on other machines

    def each(
        self, step: Step[Job, Result], jobs: Sequence[Job], progress: Progress
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Each job's place in `jobs` and what came of it, as they finish."""
        if not jobs:
            return
        progress(step.activity.format(done=0, total=len(jobs)), 0)
        outcomes = self._spread(self.crew, step, jobs) if self.crew else enumerate(map(step.attempt, jobs))
        for done, outcome in enumerate(outcomes, start=1):
            yield outcome
            progress(step.activity.format(done=done, total=len(jobs)), done / len(jobs))

    def _spread(self, crew: Crew, step: Step, jobs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        packed = pickle.dumps(step)
        roster = Roster(crew, packed, expected(step, jobs, self.marker) if self.marker else None, len(jobs))
        waiting, losses = deque(range(len(jobs))), Counter[int]()
        last_tries = deque[int]()  # each runs alone, in case the others took its memory
        running: dict[Member, tuple[int, Future[Any]]] = {}

        def run(member: Member, job: Any) -> Any:
            return asked(member, packed, attempt_if_alike, job, stamp(step.files(job)) if self.marker else None)

        while waiting or last_tries or running:
            for member in roster.fit():
                queue = waiting if waiting or running else last_tries
                if queue and member not in running and len(running) < self.most:
                    number = queue.popleft()
                    running[member] = number, in_background(run, member, jobs[number])
            if not running:
                time.sleep(_TICK_S)
            finished, _ = wait([future for _, future in running.values()], _TICK_S, FIRST_COMPLETED)
            for member in [member for member, (_, future) in running.items() if future in finished]:
                number, future = running.pop(member)
                if not isinstance(future.exception(), WorkerLostError):
                    yield number, future.result()
                    continue
                losses[number] += 1
                if losses[number] == _TRIES:
                    yield number, _DEADLY
                else:
                    (last_tries if losses[number] == _TRIES - 1 else waiting).append(number)


@contextmanager
def started(jobs: int | None, cluster: Cluster | None, out: Path) -> Iterator[Workers]:
    """`jobs` is the most cases at once: by default one, or on a cluster one per worker. Leaving stops all work."""
    if jobs is not None and not 1 <= jobs <= MOST_JOBS:
        raise RefusedError(f"--jobs must be from 1 to {MOST_JOBS}. More than one per core gains nothing.")
    with ExitStack() as stack:
        if cluster:
            crew = stack.enter_context(closing(_dask_crew(cluster)))
            out.mkdir(parents=True, exist_ok=True)
            yield Workers(crew, jobs or MOST_JOBS, leave_marker(stack.enter_context(staging_in(out))))
        else:
            yield Workers(stack.enter_context(closing(Processes(jobs))) if jobs and jobs > 1 else None)


def _dask_crew(cluster: Cluster) -> Crew:
    if not find_spec("distributed"):
        raise RefusedError('--cluster needs Dask. In the neckline folder, run: pip install ".[cluster]"')
    from neckline.parallel.dask_crew import DaskCrew

    return DaskCrew(cluster)
