"""One case of a folder: contoured, unless an earlier run has done just that."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from neckline import __version__
from neckline.io.cases import Case
from neckline.io.files import content_sha256
from neckline.io.guards import refusing
from neckline.models.bundle import BUILT_IN, DESCRIPTION_NAME
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import silent
from neckline.outcome.record import RunRecord, is_as_written, read_record, recorded_outputs
from neckline.outcome.staging import clear_staging
from neckline.outcome.whole import whole_result
from neckline.workflows.contour import Settings, contour_into

_LOADED = ("models", "template", "also", "aliases", "by_rank")  # what these stand for counts, not how they were typed


@dataclass(frozen=True)
class Done:
    findings: tuple[Finding, ...]
    kept: bool


@dataclass(frozen=True, repr=False)
class CaseContourer:
    settings: Settings
    out: Path
    overwrite: bool
    expected_sha256: str = ""  # in a worker: of the settings as the run began with them

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads the models itself, and has another working folder."""
        given = self.settings
        models = [
            Path(model).absolute() if str(model) != BUILT_IN.name and Path(model, DESCRIPTION_NAME).exists() else model
            for model in given.models
        ]
        template, aliases = (Path(path).absolute() if path else None for path in (given.template, given.aliases))
        portable = replace(given, models=models, template=template, aliases=aliases)
        return CaseContourer, (portable, self.out, self.overwrite, self.expected_sha256 or self._settings_sha256)

    def __call__(self, case: Case) -> Done:
        if self.expected_sha256 not in ("", self._settings_sha256):
            raise RefusedError("The models or the template have changed since the run began. Run it again.")
        out = self.out / case.name
        clear_staging(out)  # of a worker that was lost on this case
        recipe = {"settings_sha256": self._settings_sha256, "files_sha256": content_sha256([("CT", case.ct)])}
        if outputs := recorded_outputs(out):
            earlier = read_record(out)
            is_same, is_whole = _recipe(earlier) == recipe, all(path.exists() for path in outputs)
            if is_same and (is_as_written(out) if self.overwrite else is_whole):
                with refusing("The record of its earlier result is damaged. Remove that folder, and run again."):
                    return Done(tuple(_finding(**each) for each in earlier["findings"]), kept=True)
            if not self.overwrite:
                change = "Files of that result are missing" if is_same else "Its input has changed since"
                raise RefusedError(f"{change}. Add --overwrite to contour it again.")
        with whole_result(out, overwrite=self.overwrite, inputs=[case.ct]) as folder:
            record = RunRecord("contour", results={"recipe": recipe})
            return Done(contour_into(folder, case.ct, self.settings, record, silent).findings, kept=False)

    def needs(self) -> dict[str, str]:
        chosen = self.settings.chosen
        models = [*chosen.models, *([chosen.built_in] if chosen.listed else [])]  # it checks the imported ones
        told = (" + " if chosen.by_rank else ", then ").join(f"{m.name} ({m.sha256[:16]})" for m in models)
        return {"model": told, "template": _sha256(asdict(self.settings.loaded[1]))[:16]}

    def was_made_otherwise(self, case: Case) -> bool:
        out = self.out / case.name
        return bool(recorded_outputs(out)) and _recipe(read_record(out)).get("settings_sha256") != self._settings_sha256

    @cached_property
    def _settings_sha256(self) -> str:
        plain = {each.name: getattr(self.settings, each.name) for each in fields(Settings) if each.name not in _LOADED}
        return _sha256([__version__, self.needs(), plain])


def case_files(case: Case) -> list[Path]:
    return [case.ct]


def _recipe(record: dict[str, Any]) -> dict[str, str]:
    return record.get("results", {}).get("recipe", {})


def _finding(severity: str, **rest: Any) -> Finding:
    return Finding(Severity(severity), **rest)


def _sha256(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()
