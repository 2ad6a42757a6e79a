"""Adding each result to the record of proposals. It is done while the result is sent, so that it delays none."""

import logging

from neckline.node.comparing import record_proposal
from neckline.node.jobs import Job
from neckline.node.privacy import without_text
from neckline.node.workbench import Workbench
from neckline.node.worker import StoppedError

log = logging.getLogger(__name__)

_MOST_TRIES = 2  # at each start of the node, so that a result that cannot be recorded holds up no job


def record_next(bench: Workbench) -> bool:
    """Whether a result was waiting."""
    ledger = bench.ledger
    for job in ledger.where("id IN (SELECT job FROM unrecorded WHERE tries < ?)", _MOST_TRIES, most=1):
        ledger.store.rows("UPDATE unrecorded SET tries = tries + 1 WHERE job = ?", job.id)
        try:
            _record(bench, job)
        except StoppedError:
            pass
        except Exception as error:
            log.error("Job %d could not be added to the record of proposals: %s", job.id, without_text(error))
        return True
    return False


def record_all(bench: Workbench, series: str) -> None:
    """Without a whole record, an unedited estimate would pass for a person's contour."""
    for job in bench.ledger.where("series = ? AND id IN (SELECT job FROM unrecorded)", series):
        _record(bench, job)


def _record(bench: Workbench, job: Job) -> None:
    bench.call(record_proposal, job, bench.ledger.store.proposals)
    bench.ledger.store.rows("DELETE FROM unrecorded WHERE job = ?", job.id)
