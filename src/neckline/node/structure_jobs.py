"""The steps of a job that began with a structure set."""

import shutil

from neckline.node.case import Case, stated_case
from neckline.node.comparing import compare
from neckline.node.examining import StructureFacts, digest, examine_structures, is_same_patient
from neckline.node.history import History
from neckline.node.intake import is_uid
from neckline.node.jobs import Job, Kind, State
from neckline.node.passes import Task
from neckline.node.queue import Queue
from neckline.node.recording import record_all
from neckline.node.rules import Rule
from neckline.node.workbench import ParkedError, Workbench
from neckline.outcome.errors import RefusedError
from neckline.study.edits import Fate


def sort_structures(bench: Workbench, job: Job) -> None:
    ledger, facts = bench.ledger, _facts(bench, job)
    series = min(facts.series_uids, default="")
    is_known = len(facts.series_uids) == 1 and is_uid(series)
    is_ours = bool(ledger.where("series = ? AND result_uid = ?", series, facts.uid))
    # Targets that come back, with the statement that asked for them, must not ask again.
    is_finished = facts.has_our_ctvs or (facts.is_approved and _has_targets(bench, series, facts))
    wants_targets = facts.has_gtv and (not is_finished or bool(facts.statements))
    kinds = [Kind.TARGETS] * wants_targets + [Kind.APPROVED] * facts.is_approved
    if not kinds:
        lack = "has its CTVs already" if facts.has_gtv else "has no GTV"
        cause = "It is the node's own result." if is_ours else f"The structure set {lack}, and is not approved."
        raise ParkedError(State.IGNORED, cause)
    if not is_known:
        raise RefusedError("The structure set does not name one CT series as its own. Export it again.")
    with ledger.store.change():
        job = ledger.update(job, kind=kinds[0], series=series, state=State.QUEUED, starts=0)
        for kind in kinds[1:]:
            ledger.follow(job, kind)
        for earlier in ledger.others(job, Kind.TARGETS) if wants_targets else []:
            if earlier.id < job.id and earlier.state in (State.NEEDS_CASE, State.NEEDS_CT, State.FAILED):
                ledger.move(earlier, State.IGNORED, f"A newer structure set came for this CT (job {job.id}).")


def run_targets(bench: Workbench, job: Job) -> None:
    facts = _facts(bench, job)
    job, ct_job, rule = _with_ct(bench, job, facts)
    case = _case(bench, job, facts, rule)
    job = _unless_repeated(bench, job, digest(ct_job.fingerprint, facts.fingerprint, case))
    record_all(bench, job.series)
    doubt = f"The CT of job {ct_job.id} may lack slices." if ct_job.confirmed or ct_job.broken_off else ""
    bench.run_pass(bench.ledger.update(job, case=case), bench.passes.targets, rule, doubt, case)


def run_approved(bench: Workbench, job: Job) -> None:
    facts = _facts(bench, job)
    job, _, rule = _with_ct(bench, job, facts)
    ledger = bench.ledger
    if later := [each for each in ledger.others(job, job.kind) if each.id > job.id and each.state is State.DONE]:
        raise ParkedError(State.IGNORED, f"A later approved structure set was compared (job {later[-1].id}).")
    proposals = Queue(ledger.store).proposals(job)
    if not proposals:
        raise ParkedError(State.IGNORED, "The structure set is approved, but the node proposed nothing for its CT.")
    if bench.passes.approved:
        assert job.ct is not None
        results = tuple(each.result for each in proposals)
        with bench.making(job) as out:
            task = Task(bench.config, rule.template, job.ct, out, job.structures, proposals=results)
            bench.call(bench.passes.approved, task)
    edits = bench.call(compare, job, proposals, bench.config.aliases)
    counts = ", ".join(f"{sum(each.fate is fate for each in edits)} {fate}" for fate in Fate)
    with ledger.store.change():
        if edits:  # a set for another purpose must not wipe out the comparison
            History(ledger.store).replace(job, edits)
        ledger.move(
            job, State.DONE, f"Of what was proposed: {counts}." if edits else "It holds nothing that was proposed."
        )


def _facts(bench: Workbench, job: Job) -> StructureFacts:
    return bench.call(examine_structures, job.structures, bench.config.aliases, bench.config.rules)


def _has_targets(bench: Workbench, series: str, facts: StructureFacts) -> bool:
    """Once the node has built targets for a CT, any CTV may be one of them under another name."""
    were_built = bench.ledger.where("series = ? AND kind = ? AND result_uid IS NOT NULL", series, Kind.TARGETS, most=1)
    return facts.has_our_ctvs or (facts.has_ctv and bool(were_built))


def _with_ct(bench: Workbench, job: Job, facts: StructureFacts) -> tuple[Job, Job, Rule]:
    """The job, tied to the whole CT on which the structures were drawn; that CT's job; and its rule."""
    ledger = bench.ledger
    scans = [each for each in ledger.others(job, Kind.CONTOUR) if each.fingerprint]
    if ledger.is_in_flux(job.series) or not scans:
        raise ParkedError(State.NEEDS_CT, "Its CT has not come, is still coming, or was not taken for a planning CT.")
    if (ct_job := scans[-1]).state is State.HELD:
        raise ParkedError(State.NEEDS_CT, f"Its CT is held (job {ct_job.id}).")
    held = {uid for (uid,) in ledger.store.rows("SELECT uid FROM objects WHERE source = ?", job.series)}
    if missing := facts.image_uids - held:
        raise ParkedError(State.NEEDS_CT, f"It was drawn on {len(missing)} slice(s) that have not come.")
    job = ledger.update(job, ct_job=ct_job.id)
    if not bench.call(is_same_patient, job.ct, job.structures):
        raise RefusedError("The structure set carries another patient ID than its CT. Correct it and send it again.")
    return job, ct_job, bench.rule(ct_job)


def _case(bench: Workbench, job: Job, facts: StructureFacts, rule: Rule) -> Case:
    try:
        if job.confirmed and job.case:
            return job.case.completed(rule)
        if _has_targets(bench, job.series, facts):
            raise RefusedError("The structure set has CTVs already. Export it without them, or state the case.")
        return stated_case(facts.statements).completed(rule)
    except RefusedError as refusal:
        raise ParkedError(State.NEEDS_CASE, str(refusal)) from refusal


def _unless_repeated(bench: Workbench, job: Job, fingerprint: str) -> Job:
    for other in bench.ledger.others(job, job.kind):
        if other.fingerprint == fingerprint and other.state in (State.SENDING, State.DONE):
            raise ParkedError(State.IGNORED, f"All that counts is the same as in job {other.id}.")
    if job.fingerprint != fingerprint:  # a kill may have left a result, unsent, of what has changed since
        shutil.rmtree(job.result, ignore_errors=True)
    return bench.ledger.update(job, fingerprint=fingerprint)
