"""The report of a data set. It is passed around, so it holds pseudonyms, and no name that few patients have."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from neckline.dataset.inventory import Entry, Use
from neckline.dataset.labels import Label, State
from neckline.dataset.name_map import NameRow, is_target
from neckline.outcome.findings import Finding, for_reading
from neckline.outcome.whole import replacing
from neckline.report.dataset_pictures import pictures_of
from neckline.report.page import write_page

MOST_PICTURED = 24
_MOST_NAMES = 20
_LEAST_PATIENTS = 3  # an unknown name that fewer have may be a person's


def write_report(
    out: Path,
    entries: Sequence[Entry],
    labels: Sequence[Label],
    suspects: Sequence[Label],
    names: Sequence[NameRow],
    findings: Sequence[Finding],
) -> None:
    pictured = suspects[:MOST_PICTURED]
    pictures = pictures_of(pictured, {entry.name: entry.job.voxels for entry in entries}, out)
    patients = defaultdict(set)
    for entry in entries:
        for contour in entry.facts.contours if entry.facts else ():
            patients[contour.name.strip()].add(entry.patient)
    unlearned = [row for row in names if row.count and not row.standard]
    with replacing(out / "report.html", private=False) as beside:
        write_page(
            beside,
            "dataset.html",
            findings=for_reading(findings),
            entries=entries,
            uses=Counter(entry.use.value for entry in entries),
            patients=len({entry.patient for entry in entries if entry.is_used}),
            states=list(State),
            structures=_structures(labels, {entry.name for entry in entries if entry.use is Use.TEST}),
            suspects=list(zip(pictured, pictures, strict=True)),
            suspect_count=len(suspects),
            empty=[label for label in labels if label.state is State.EMPTY],
            learned_count=sum(bool(row.count and row.standard) for row in names),
            unlearned_count=len(unlearned),
            unlearned=[row for row in unlearned if len(patients[row.name]) >= _LEAST_PATIENTS][:_MOST_NAMES],
        )


def _structures(labels: Sequence[Label], held_out: set[str]) -> list[dict[str, object]]:
    """Organs before targets, the most often drawn first."""
    groups = defaultdict(list)
    for label in labels:
        groups[label.structure].append(label)
    used = {name: {label.case for label in own if label.is_used} for name, own in groups.items()}
    rows = []
    for name in sorted(groups, key=lambda name: (is_target(name), -len(used[name]), name)):
        volumes = [each.contour.volume_cc for each in groups[name] if each.contour and each.is_drawn and each.is_used]
        rows.append(
            {
                "name": name,
                "train": len(used[name] - held_out),
                "test": len(used[name] & held_out),
                "states": Counter(label.state for label in groups[name]),
                "volume_cc": f"{median(volumes):.1f}" if volumes else "",
            }
        )
    return rows
