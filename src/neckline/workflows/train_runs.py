"""The trainings of one command: the model's own, and those of its learning curve."""

from dataclasses import dataclass
from pathlib import Path

from neckline.outcome.progress import Progress, part_of
from neckline.train.learning_curve import SHARES
from neckline.train.loop import Effort
from neckline.train.organs import trained
from neckline.train.pack import Pack
from neckline.train.splits import share_of
from neckline.train.spread import barrier
from neckline.workflows.train_preparing import Prepared


@dataclass(frozen=True, eq=False)
class Run:
    pack: Pack
    patients: int
    results: list[tuple[bytes, Effort]]


def all_runs(
    ready: Prepared, work: Path, minutes: float | None, learning_curve: bool, restart: bool, progress: Progress
) -> list[Run]:
    """By growing number of patients, so the model's own is last. Each gets the same time, or they would not compare."""
    patients = [source.patient for source in ready.sources]
    shares = [share_of(ready.pack, patients, share) for share in SHARES if learning_curve]
    smaller = {count: pack for pack, count in shares if count < len(set(patients))}
    each = 1 / (len(smaller) + 1)
    own = Run(ready.pack, len(set(patients)), trained(ready.pack, work, minutes, restart, part_of(progress, 0, each)))
    runs = []
    for number, (count, pack) in enumerate(smaller.items(), start=1):
        report = part_of(progress, number * each, (number + 1) * each, f"Learning curve, {count} patients. ")
        runs.append(Run(pack, count, trained(pack, work / f"patients-{count}", minutes, restart, report)))
    barrier()  # the first process removes `work`
    return [*runs, own]
