"""The part of `targets` that is particular to learned models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.geometry import StructureSet
from neckline.geometry.regrid import evenly_spaced, is_nearly_regular
from neckline.io.volumes import write_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.record import RunRecord
from neckline.targets.audit import Audit
from neckline.targets.case import Case
from neckline.targets.gtvs import role_of
from neckline.targets.learned.building import Prediction, anatomy_used, build_learned, guarding_protocol, predict
from neckline.targets.learned.model import Description, read_target_model
from neckline.targets.results import Targets
from neckline.targets.staging import chosen_site, spelt
from neckline.workflows.targets_request import Request

PROBABILITY_FOLDER = "probability"


class ByModels:
    def __init__(self, request: Request, matcher: NameMatcher) -> None:
        _check_options(request)
        self._request, self._matcher = request, matcher
        self._models = [read_target_model(Path(folder)) for folder in request.models]
        described = [model.description for model in self._models]
        if len({each.dose for each in described}) < len(described):
            raise RefusedError(
                "Two of the models draw the same dose level. Train one for each, named CTV_High, CTV_Mid and CTV_Low."
            )
        title = f"Learned: {', '.join(each.name for each in described)}"
        self.protocol = guarding_protocol(title, [crop for each in described for crop in each.crops])
        self.staging = request.staging(_site(request.site, described), (), matcher)
        self.anatomy = [name for each in described for name in anatomy_used(each.features, self.protocol)]

    def primary_names(self, given: StructureSet) -> Sequence[str]:
        """A model that was trained from something not named like a GTV looks for that."""
        match = self._matcher.match
        odd = {name for model in self._models for name in model.description.sources if not role_of(name, self._matcher)}
        return self._request.gtvp or [s.name for s in given if not s.is_empty and {s.name, match(s.name)} & odd]

    def build(self, case: Case, folder: Path, record: RunRecord) -> tuple[Targets, list[Audit], list[Finding]]:
        predictions = [predict(case, model) for model in self._models]
        built, findings = build_learned(case, predictions)
        anatomy_models = {each["sha256"] for each in record.models}
        if any({model.description.anatomy_sha256} != anatomy_models for model in self._models):
            message = "The anatomy comes from other models than in training, so the target's validation may not hold."
            findings.append(Finding(Severity.CHECK, "other-anatomy", message))
        for model, prediction in zip(self._models, predictions, strict=True):
            described = model.description
            told = {"target": described.target, "group": prediction.group.label, "threshold": prediction.threshold}
            record.models.append({"name": described.name, "sha256": model.sha256, **told, "verdict": described.verdict})
            if self._request.extras.probability:
                _write_probability(prediction, case, folder / PROBABILITY_FOLDER)
        if self.staging.t or self.staging.ene is not None:
            message = "A learned target takes no account of the T category or of extranodal extension."
            findings.append(Finding(Severity.CHECK, "staging-unused", message))
        return built, [], list(dict.fromkeys(findings))


def _check_options(request: Request) -> None:
    if request.protocol:
        raise RefusedError("Give --protocol or --model, not both. To compare them, give one's result to --audit.")
    options = {"--versus": request.versus, "--small-node": request.small_nodes, "--parts": request.extras.parts}
    if given := [option for option, value in options.items() if value]:
        raise RefusedError(f"{given[0]} goes with --protocol only. Leave it out.")


def _site(text: str | None, described: Sequence[Description]) -> str:
    for each in described:
        if text and each.sites and spelt(text) not in each.sites:
            raise RefusedError(
                f"The model '{each.name}' was trained only on: {', '.join(each.sites)}. Use a protocol for others."
            )
    sites = (chosen_site(text, each.sites, f"The model '{each.name}'") for each in described if each.sites)
    return next(sites, spelt(text or ""))


def _write_probability(prediction: Prediction, case: Case, folder: Path) -> None:
    """Before the threshold and the guards. Uneven slices, which NIfTI cannot hold, are made even."""
    grid = case.scan.grid if is_nearly_regular(case.scan.grid) else evenly_spaced(case.scan.grid)
    values, box = np.zeros(grid.shape, np.float32), grid.box_around(prediction.scene.lattice.bounds_mm())
    values[box] = prediction.scene.on(grid.cropped(box), prediction.probability)
    folder.mkdir(exist_ok=True)
    write_volume(values, grid, folder / f"{prediction.description.target}.nii.gz")
