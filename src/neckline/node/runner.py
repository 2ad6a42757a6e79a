"""Running one job after another, whatever becomes of each."""

from neckline.node.case import in_own_words
from neckline.node.jobs import Job, Kind, State
from neckline.node.privacy import without_patient, without_text
from neckline.node.recording import record_next
from neckline.node.series_jobs import run_contour, run_notice
from neckline.node.structure_jobs import run_approved, run_targets, sort_structures
from neckline.node.workbench import ParkedError, Workbench
from neckline.node.worker import CrashError, StoppedError
from neckline.outcome.errors import RefusedError

MOST_CRASHES = 2
MOST_STARTS = 5  # a job that takes the whole machine down must not do so for ever
_STEPS = {
    Kind.CONTOUR: run_contour,
    Kind.STRUCTURES: sort_structures,
    Kind.TARGETS: run_targets,
    Kind.APPROVED: run_approved,
    Kind.NOTICE: run_notice,
}


def run_next(bench: Workbench) -> bool:
    """Whether there was a job. There is one runner, so a job found running was cut short, and starts again."""
    if record_next(bench):
        return True
    ledger = bench.ledger
    due = "state IN (?, ?)", State.QUEUED, State.RUNNING
    with ledger.store.change():
        waiting = ledger.where(f"kind = '{Kind.NOTICE}' AND {due[0]}", *due[1:], most=1) or ledger.where(*due, most=1)
        if not waiting:
            return False
        job = ledger.move(waiting[0], State.RUNNING, starts=waiting[0].starts + 1)
    try:
        if job.starts > MOST_STARTS:
            raise RefusedError(f"The node went down {MOST_STARTS} times during this job.")
        _STEPS[job.kind](bench, job)
    except StoppedError:
        ledger.move(job, State.QUEUED, starts=job.starts - 1)
    except ParkedError as parked:
        _end(bench, job, parked.state, str(parked), starts=0)
    except CrashError as crash:
        _end(bench, job, State.QUEUED if job.starts < MOST_CRASHES else State.FAILED, str(crash), starts=job.starts)
    except Exception as error:
        cause = str(error) if isinstance(error, RefusedError) else f"The node failed with {without_text(error)}."
        _end(bench, job, State.FAILED, cause, starts=job.starts)
    return True


def _end(bench: Workbench, job: Job, state: State, cause: str, starts: int) -> None:
    ledger = bench.ledger
    with ledger.store.change():
        job = ledger.where("id = ?", job.id)[0]
        ledger.move(job, state, without_patient(in_own_words(cause), job), starts=starts)
        # Slices came that could not be shown to change nothing, so an earlier result cannot be trusted.
        if job.kind is Kind.CONTOUR and state is not State.QUEUED:
            ledger.withdraw_outdated(job)
