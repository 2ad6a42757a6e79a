"""The steps of a job that began with a CT series, and of the notice that withdraws its result."""

from neckline.node.examining import examine_series
from neckline.node.jobs import RESULT, RTSTRUCT, Job, Kind, State
from neckline.node.marking import write_notice
from neckline.node.workbench import ParkedError, Workbench

_BROKEN_OFF = "The transfer of the CT was broken off, so slices may be missing at either end."


def run_contour(bench: Workbench, job: Job) -> None:
    ledger = bench.ledger
    rule, facts = bench.rule(job), bench.call(examine_series, job.ct)
    for earlier in ledger.others(job, Kind.CONTOUR):
        if facts.fingerprint and earlier.id < job.id and earlier.fingerprint == facts.fingerprint:
            ledger.move(job, State.IGNORED, f"The scan is the same as that of job {earlier.id}.", ct_job=earlier.id)
            return
    if facts.unfit:
        raise ParkedError(State.IGNORED, facts.unfit)
    with ledger.store.change():
        job = ledger.update(job, fingerprint=facts.fingerprint)
        ledger.withdraw_outdated(job)
    if facts.gap and not job.confirmed:
        raise ParkedError(State.HELD, f"{facts.gap} Send the rest, or retry the job to contour it as it is.")
    if any(notice.state is State.QUEUED for notice in ledger.others(job, Kind.NOTICE)):
        raise ParkedError(State.QUEUED, "The notice goes first.")
    bench.run_pass(job, bench.passes.contour, rule, facts.gap or (_BROKEN_OFF if job.broken_off else ""))


def run_notice(bench: Workbench, job: Job) -> None:
    store = bench.ledger.store
    if not job.result.exists():
        with bench.making(job) as out:
            bench.call(write_notice, store.job_folder(job.origin) / RESULT / RTSTRUCT, out)
    told = store.rows("SELECT destination FROM deliveries WHERE job = ? AND offered", job.origin)
    bench.send(job, [name for (name,) in told], f"It withdraws the result of job {job.origin}.")
