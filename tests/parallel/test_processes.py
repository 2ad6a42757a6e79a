import os
import signal
import subprocess
import sys

import pytest
from parallel_steps import ACT, ENVIRONMENT, has_ended, itself, outcomes, pids, shares, until

from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import silent
from neckline.outcome.threads import cores
from neckline.parallel.steps import Failure, Step
from neckline.parallel.workers import started

# As users write them: without a guard around the call.
SCRIPT = """
import signal, sys
from pathlib import Path
from parallel_steps import outcomes
from neckline.parallel.workers import started
signal.signal(signal.SIGINT, signal.default_int_handler)
with started(2, None, Path()) as workers:
    assert not {"dask", "distributed"} & set(sys.modules)
    outcomes(workers, [Path(path) for path in sys.argv[1:]])
"""


def test_a_lost_worker_costs_no_case_and_a_deadly_case_no_other(tmp_path):
    jobs = [tmp_path / name for name in ("deadly", "once", "crowded", "faulty-Doe", "a", "b")]
    with started(2, None, tmp_path) as workers:
        deadly, *rest = outcomes(workers, jobs)
        assert outcomes(workers, jobs[:1]) == [deadly]  # alone, too, it is kept out of this process
    assert "ended 3 times" in deadly.cause
    assert rest == ["once", "crowded", Failure("Unexpected KeyError."), "a", "b"]
    assert [len(pids(job)) for job in jobs] == [6, 2, 3, 1, 1, 1]
    assert all(has_ended(pid) for job in jobs for pid in pids(job))


def test_work_in_flight_is_bounded_and_workers_are_reused(tmp_path):
    jobs = [tmp_path / str(number) for number in range(40)]
    with started(2, None, tmp_path) as workers:
        for done, _ in enumerate(workers.each(ACT, jobs, silent), start=1):
            assert len(list(tmp_path.iterdir())) <= done + 1
    assert len({pid for job in jobs for pid in pids(job)}) == 2


def test_workers_share_the_cores(tmp_path):
    with started(max(cores(), 2), None, tmp_path) as workers:
        assert outcomes(workers, [tmp_path], Step("", shares, itself)) == [(1, 1, False)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_full_disk_ends_the_run_and_names_no_file(tmp_path, jobs):
    with pytest.raises(OSError, match="No space") as raised, started(jobs, None, tmp_path) as workers:
        outcomes(workers, [tmp_path / "full-Doe"])
    assert "Doe" not in str(raised.value)


def test_workers_that_cannot_start_are_not_laid_to_the_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(RefusedError, match="before it has begun a case"), started(2, None, tmp_path) as workers:
        outcomes(workers, [tmp_path / "a"])


@pytest.mark.parametrize("how", [signal.SIGTERM] + [signal.SIGINT] * (os.name != "nt"))
def test_workers_end_with_a_run_that_is_interrupted_or_killed(tmp_path, how):
    jobs = [tmp_path / "endless-1", tmp_path / "endless-2"]
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "script.py", *jobs], env=ENVIRONMENT) as run:
        until(lambda: all(map(pids, jobs)))
        run.send_signal(how)
        run.wait(50)
    assert until(lambda: all(has_ended(*pids(job)) for job in jobs))
