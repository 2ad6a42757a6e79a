"""What a physician should know of finished targets before using them."""

from collections.abc import Iterator

from neckline.geometry import Origin
from neckline.outcome.findings import Finding, Severity
from neckline.targets.disease import shared_cc
from neckline.targets.results import CTV_NAMES, Targets


def target_findings(targets: Targets) -> list[Finding]:
    return [*_gaps(targets), *_overlaps(targets), *_nodes(targets), *_rules(targets)]


def _gaps(targets: Targets) -> Iterator[Finding]:
    for gap in targets.gaps:
        message = f"{gap.name} {gap.cause}. {CTV_NAMES[gap.dose]} and any target around it are incomplete."
        yield Finding(Severity.PROBLEM, "incomplete", message, gap.name)


def _overlaps(targets: Targets) -> Iterator[Finding]:
    case, stated = targets.case, targets.case.staging.invaded
    crops = targets.case.protocol.crops
    for name, structure in case.anatomy.items():
        rules = [rule for rule in crops if name in rule.remove or name[:-2] in rule.remove]
        if not rules:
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
            message = (
                f"{name} is an estimate, so CTV_High keeps its margin inside it. Supply a drawn contour to spare it."
            )
            yield Finding(Severity.CHECK, "margin-in-estimate", message, name)


def _nodes(targets: Targets) -> Iterator[Finding]:
    disease, n = targets.case.disease, targets.case.staging.n
    if disease.is_split:
        message = (
            f"{len(disease.nodes)} node(s) were told from the primary by where they lie. Check them in the report."
        )
        yield Finding(Severity.CHECK, "gtv-split", message)
    if not disease.nodes and n is None:
        message = "No node was drawn and no N category given. The elective levels are those for a neck free of nodes."
        yield Finding(Severity.CHECK, "nodes-unknown", message)
    if disease.nodes and n == "0":
        message = "The neck was stated to be N0, but the GTVs hold nodes. The nodes decide."
        yield Finding(Severity.CHECK, "nodes-despite-n0", message)
    if n == "2c" and len({sign for node in disease.nodes for sign in node.sides}) < 2:
        message = "The neck was stated to be N2c, but nodes are drawn on one side only. Check that none is missing."
        yield Finding(Severity.CHECK, "nodes-one-sided", message)
    for node in (node for node in disease.nodes if not node.levels):
        message = f"Node {node.number} lies in no level. It has its margins, but no elective volume of its own."
        yield Finding(Severity.CHECK, "node-in-no-level", message)


def _rules(targets: Targets) -> Iterator[Finding]:
    steps = [step for step in targets.steps if not step.removes]
    if unknown := list(dict.fromkeys(step.rule.why for step in steps if step.on_unknown)):
        message = f"These apply because --ene or --invaded was not given: {'; '.join(unknown)}."
        yield Finding(Severity.CHECK, "taken-as-present", message)
    if unsure := list(dict.fromkeys(step.rule.why for step in targets.steps if step.rule.source == "M?")):
        yield Finding(Severity.CHECK, "unsure-rule", f"These rules are recalled, and unsure: {'; '.join(unsure)}.")
    if estimated := [CTV_NAMES[dose] for dose, ctv in targets.ctvs.items() if ctv.origin is Origin.ESTIMATED]:
        message = f"Estimated anatomy shapes {' and '.join(estimated)}, marked ^e in the files. Check every slice."
        yield Finding(Severity.CHECK, "target-estimated", message)
    message = "The neck is assumed to be untreated: no surgery, no induction chemotherapy and no earlier radiotherapy."
    yield Finding(Severity.NOTE, "untreated-assumed", message)
