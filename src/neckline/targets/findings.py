"""What a physician should know of finished targets before using them."""

from collections.abc import Iterator
from dataclasses import replace

from neckline.anatomy.catalogue import sided
from neckline.geometry import Origin
from neckline.outcome.findings import Finding, Severity
from neckline.targets.case import Answer
from neckline.targets.lumps import gap_mm, shared_cc
from neckline.targets.results import Targets

_WELL_COVERED = 0.6
_FROM_SITE_MM = 20


def target_findings(targets: Targets) -> list[Finding]:
    return [
        *_gaps(targets),
        *_site(targets),
        *_overlaps(targets),
        *_nodes(targets),
        *_coverage(targets),
        *_rules(targets),
    ]


def second_protocol_findings(targets: Targets) -> list[Finding]:
    """Of targets that are only compared with, and not written."""
    return [
        Finding(Severity.CHECK, f"versus-{each.code}", f"In the second protocol: {each.message}")
        for each in target_findings(targets)
        if each.code in ("incomplete", "unsure-rule")
    ]


def _gaps(targets: Targets) -> Iterator[Finding]:
    for gap in targets.gaps:
        message = f"{gap.name} {gap.cause}. {targets.names[gap.dose]} and any target around it are incomplete."
        yield Finding(Severity.PROBLEM, "incomplete", message, gap.name)


def _site(targets: Targets) -> Iterator[Finding]:
    case = targets.case
    names = [each for name in case.protocol.near.get(case.staging.site, ()) for each in sided(name)]
    gaps = [gap_mm(part, case.anatomy[name]) for name in names if name in case.anatomy for part in case.disease.primary]
    if min(gaps, default=0) > _FROM_SITE_MM:
        message = f"The primary does not lie in the {case.staging.site}. Check the protocol, the site and the GTV."
        yield Finding(Severity.PROBLEM, "other-site", message)


def _overlaps(targets: Targets) -> Iterator[Finding]:
    case, stated = targets.case, targets.case.staging.invaded
    crops = case.protocol.crops
    asked = {
        each for rule in case.protocol.regions for when in rule.when for name in when.invaded for each in sided(name)
    }
    for name, structure in case.anatomy.items():
        rules = [rule for rule in crops if any(name in sided(each) for each in rule.remove)]
        if not rules:
            if stated is not None and name in asked and not case.stated_invasion(name) and case.invasion(name):
                message = f"{name} was not stated to be invaded, but the GTV enters it, so it counts as invaded."
                yield Finding(Severity.CHECK, "gtv-in-barrier", message, name)
            continue
        cc = max(shared_cc(gtv, structure) for gtv in case.gtvs.all)
        kind = f" ({structure.origin})" if structure.origin is not Origin.DRAWN else ""
        if cc and any(rule.critical for rule in rules):
            message = f"{name}{kind} shares {cc:.2f} cc with the GTV, which stays in the target. Check both contours."
            yield Finding(Severity.PROBLEM, "gtv-in-organ", message, name)
        elif cc and name not in (stated or ()):
            message = f"{name}{kind} shares {cc:.2f} cc with the GTV, so it counts as invaded and keeps its margin."
            yield Finding(Severity.CHECK, "gtv-in-barrier", message, name)
        elif any(rule.critical for rule in rules) and (name, "high", "it is an estimate") in targets.kept:
            message = f"{name} is an estimate, so {targets.names['high']} keeps its margin inside it."
            message += " Supply a drawn contour to spare it."
            yield Finding(Severity.CHECK, "margin-in-estimate", message, name)


def _nodes(targets: Targets) -> Iterator[Finding]:
    disease, n = targets.case.disease, targets.case.staging.n
    if disease.is_split:
        names = {gtv.name for gtv in targets.case.gtvs.primary}
        count = sum(not names.isdisjoint(node.drawn_as) for node in disease.nodes)
        message = f"{count} node(s) were told from the primary by where they lie. Check them in the report."
        yield Finding(Severity.CHECK, "gtv-split", message)
    if not disease.nodes and n is None:
        message = "No node was drawn and no N category given. The targets are those for a neck free of nodes."
        yield Finding(Severity.CHECK, "nodes-unknown", message)
    if disease.nodes and n == "0":
        message = "The neck was stated to be N0, but the GTVs hold nodes. The nodes decide."
        yield Finding(Severity.CHECK, "nodes-despite-n0", message)
    if n == "2c" and len({sign for node in disease.nodes for sign in node.sides}) < 2:
        message = "The neck was stated to be N2c, but nodes are drawn on one side only. Check that none is missing."
        yield Finding(Severity.CHECK, "nodes-one-sided", message)
    for node in (node for node in disease.nodes if not node.levels and targets.case.protocol.regions):
        message = f"Node {node.number} lies in no level. It has its margins, but no elective volume of its own."
        yield Finding(Severity.CHECK, "node-in-no-level", message)


def _coverage(targets: Targets) -> Iterator[Finding]:
    shares = {each.name: each.share for each in targets.required if each.state != "missing"}
    for name in (name for name, share in shares.items() if share < _WELL_COVERED):
        message = f"{name} is required, but crops leave only {shares[name]:.0%} of it in the target. Check it."
        yield Finding(Severity.CHECK, "partly-covered", message, name)
    case = targets.case
    if asked := [rule.why for rule in case.protocol.reminders if case.applies(rule)]:
        yield Finding(Severity.CHECK, "by-hand", f"No rule draws these, so edit by hand: {'; '.join(asked)}.")
    named = [name for rule in case.protocol.rules.values() for when in rule.when for name in when.invaded]
    named += [name for crop in case.protocol.crops if not crop.critical for name in crop.remove]
    used = {each for name in named for each in sided(name)}
    for name in sorted((case.staging.invaded or frozenset()) - used):
        alone = replace(case, staging=replace(case.staging, invaded=frozenset([name])))
        if not any(alone.stated_invasion(each) is not Answer.NO for each in used):
            message = f"{name} was stated to be invaded, but the protocol has no rule for that. Check its coverage."
            yield Finding(Severity.CHECK, "invaded-no-rule", message, name)


def _rules(targets: Targets) -> Iterator[Finding]:
    steps = [step for step in targets.steps if not step.removes]
    if unknown := list(dict.fromkeys(step.rule.why for step in steps if step.on_unknown)):
        message = f"These apply because --ene or --invaded was not given: {'; '.join(unknown)}."
        yield Finding(Severity.CHECK, "taken-as-present", message)
    case = targets.case
    used = [each.rule for each in targets.steps] + [each.rule for each in targets.required]
    used += [case.protocol.small_nodes] if case.protocol.small_nodes and "small" in targets.ctvs else []
    if unsure := list(dict.fromkeys(rule.why for rule in used if rule.source == "M?")):
        yield Finding(Severity.CHECK, "unsure-rule", f"These rules are recalled, and unsure: {'; '.join(unsure)}.")
    if estimated := [ctv.name for ctv in targets.ctvs.values() if ctv.origin is Origin.ESTIMATED]:
        message = f"Estimated anatomy shapes {' and '.join(estimated)}, marked ^e in the files. Check every slice."
        yield Finding(Severity.CHECK, "target-estimated", message)
    message = "The neck is assumed to be untreated: no surgery, no induction chemotherapy and no earlier radiotherapy."
    yield Finding(Severity.NOTE, "untreated-assumed", message)
