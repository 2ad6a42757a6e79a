"""What the node proposed, and what became of it. This runs in the worker."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neckline.anatomy.names import NameMatcher
from neckline.geometry import Origin, Structure
from neckline.io.ct import Ct, read_ct
from neckline.io.proposals import Proposed, encoded, keys_of, record_path, unedited
from neckline.io.structures import read_structures
from neckline.node.durable import replace_synced, sync
from neckline.node.jobs import RTSTRUCT, Job, Kind
from neckline.outcome.record import read_record
from neckline.study.edits import Edit, Offer, edits_of


def record_proposal(job: Job, folder: Path) -> None:
    assert job.ct is not None and job.result_uid is not None
    ct = read_ct(job.ct)
    content = encoded(map(Proposed.of, _own_work(job, ct)))
    for key in keys_of(ct):
        path = record_path(folder, key, job.result_uid)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        replace_synced(path, content)
    sync(folder)


def compare(job: Job, proposals: Sequence[Job], aliases: Path | None) -> list[Edit]:
    assert job.ct is not None
    ct, matcher, offers, protocols = read_ct(job.ct), NameMatcher(aliases), [], {}
    for proposal in proposals:
        record = read_record(proposal.result)
        standard = {each["name"]: each["standard_name"] for each in record.get("structures", [])}
        for structure in _own_work(proposal, ct):
            name = standard.get(structure.name) or matcher.match(structure.name) or structure.name
            case = proposal.case if structure.kind == "CTV" or name.startswith("CTV") else None
            offers.append(Offer(structure, name, version_of(record, name, structure.origin, bool(case)), proposal.id))
            # Two protocols are in use side by side, so one is not the version after the other.
            protocols[name, offers[-1].version] = f" ({Path(case.protocol or 'learned').stem.lower()})" if case else ""
    edits = edits_of(read_structures(job.structures, ct)[0], offers, matcher)
    return [replace(each, structure=each.structure + protocols[each.structure, each.version]) for each in edits]


def _own_work(job: Job, ct: Ct) -> list[Structure]:
    """A target pass also hands on the GTVs and organs that it was given."""
    given = read_structures(job.structures, ct)[0] if job.kind is Kind.TARGETS else ()
    theirs = [Proposed.of(each) for each in given]
    sent = [each for each in read_structures(job.result / RTSTRUCT, ct)[0] if not each.is_empty]
    return [
        each for each in sent if each.origin is not Origin.DRAWN and (each.kind == "CTV" or not unedited(each, theirs))
    ]


def version_of(record: dict[str, Any], name: str, origin: Origin, is_target: bool) -> str:
    """What a network drew is that model's alone. An estimate or a target rests on all whose contours were used."""
    models = [each for each in record.get("models", []) if each.get("drew") or "withheld_for" not in each]
    models = [each for each in models if is_target or "target" not in each]
    if not is_target and origin is not Origin.ESTIMATED:
        models = [each for each in models if name in each.get("drew", ())] or models
    parts = [f"{each['name']} {each['sha256'][:8]}" for each in models]
    if is_target and (protocol := record.get("settings", {}).get("protocol")):
        parts.append(f"protocol {protocol['sha256'][:8]}")
    return ", ".join([*parts, f"neckline {record.get('versions', {}).get('neckline', 'unknown')}"])
