"""The report of `neckline targets`."""

from collections.abc import Sequence
from pathlib import Path

from neckline.geometry import StructureSet
from neckline.outcome.record import RunRecord
from neckline.targets.audit import Audit
from neckline.targets.results import Targets


def write_targets_report(
    path: Path, targets: Targets, audits: Sequence[Audit], exported: StructureSet, record: RunRecord
) -> None:
    path.write_text("")
