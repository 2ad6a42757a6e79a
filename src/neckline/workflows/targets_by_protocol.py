"""The part of `targets` that is particular to protocols."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.geometry import StructureSet
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.record import RunRecord
from neckline.targets.audit import Audit, audit
from neckline.targets.case import Case
from neckline.targets.engine import build
from neckline.targets.findings import second_protocol_findings
from neckline.targets.protocol_files import protocol_sha256, read_protocol, structures_used
from neckline.targets.results import Targets
from neckline.targets.staging import chosen_site
from neckline.workflows.targets_request import Request


class ByProtocol:
    def __init__(self, request: Request, matcher: NameMatcher) -> None:
        if request.protocol is None:
            raise RefusedError(
                "Give --protocol with a name from `neckline protocols`, or --model with a learned target."
            )
        if request.extras.probability:
            raise RefusedError("Only a learned target has probabilities. Leave out --probability.")
        self._request = request
        self.protocol, *self._others = protocols = [read_protocol(n) for n in (request.protocol, request.versus) if n]
        site = chosen_site(request.site, self.protocol.sites)
        if site not in protocols[-1].sites:
            raise RefusedError(f"The second protocol does not cover the {site}.")
        self.staging = request.staging(site, [name for each in protocols for name in each.places], matcher)
        self.anatomy = [name for each in protocols for name in structures_used(each)]

    def primary_names(self, given: StructureSet) -> Sequence[str]:
        return self._request.gtvp

    def build(self, case: Case, folder: Path, record: RunRecord) -> tuple[Targets, list[Audit], list[Finding]]:
        """A second protocol gives small nodes the full dose if it has no lower one."""
        built = build(case)
        others = [
            build(replace(case, protocol=each, small_nodes=case.small_nodes if each.small_nodes else ()))
            for each in self._others
        ]
        audits = [audit(built, other.case.protocol.title, {d: [c] for d, c in other.ctvs.items()}) for other in others]
        record.settings["protocol"] = {"sha256": protocol_sha256(self.protocol), **asdict(self.protocol)}
        return built, audits, [finding for other in others for finding in second_protocol_findings(other)]
