"""The steps that `contour` and `targets` share: from the user's files to anatomy, each noted in the run's record."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from neckline.anatomy.catalogue import BODY
from neckline.anatomy.template import Choice, Template, template_for
from neckline.geometry import Structure, StructureSet
from neckline.io.ct import Ct, read_ct
from neckline.io.formats import StructureFormat
from neckline.io.structures import check_writable, default_format, read_structures, structures_sha256
from neckline.models.bundle import Bundle
from neckline.models.chosen import Chosen, choose
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress
from neckline.outcome.record import RunRecord
from neckline.segment.anatomy import Anatomy, available_names, default_names, segment
from neckline.segment.organs import Organ
from neckline.workflows.contouring_record import models_summary
from neckline.workflows.supplied import Supplied, implausible
from neckline.workflows.supplied_levels import with_merged_levels
from neckline.workflows.unedited import with_true_origins


@dataclass(frozen=True)
class Settings:
    """Models and template are read once, however many scans are contoured with them."""

    models: Sequence[Path | str] = ()  # folders, installed names or "built-in"; by default it and all installed
    template: Path | None = None
    format: StructureFormat | None = None  # by default RTSTRUCT for a DICOM CT, else NIfTI
    series: str | None = None
    keyhole: bool = False
    also: Sequence[str] = ()  # structures beyond the template's, or "all"
    structures: Path | None = None  # contours of this CT, which win over the models'
    aliases: Path | None = None
    proposals: Path | None = None  # a node's record, by which unedited ones among `structures` are known
    by_rank: bool = False  # the ranks of `models` decide, as by default, and not their order

    @cached_property
    def chosen(self) -> Chosen:
        chosen = choose(self.models)
        return replace(chosen, by_rank=True) if self.by_rank else chosen

    @property
    def available(self) -> list[str]:
        return list(dict.fromkeys([*available_names(self.chosen.bundles), *self.chosen.listed_names()]))

    @cached_property
    def loaded(self) -> tuple[list[Bundle], Template]:
        bundles = self.chosen.bundles
        usual = list(dict.fromkeys([*default_names(bundles), *self.chosen.listed_names(on_request=False)]))
        template = template_for(self.available, self.template, usual, self.also)
        predicted = {BODY, *(name for bundle in bundles for name in bundle.description.names)}
        predicted |= self.chosen.never_estimated()
        for choice in template.structures:
            if choice.structure not in predicted and len(choice.local_name) >= template.longest_name:
                raise RefusedError(
                    f"'{choice.local_name}' leaves no room for the ^ that marks an estimate. Shorten it."
                )
        return bundles, template

    def changed(self, **changes: Any) -> "Settings":
        """As `replace`, which would read models and template again even if the change does not bear on them."""
        other = replace(self, **changes)
        if not changes.keys() & {"models", "by_rank"}:
            vars(other)["chosen"] = self.chosen
            if not changes.keys() & {"template", "also"}:
                vars(other)["loaded"] = self.loaded
        return other

    def keeping(self, supplied: Supplied) -> "Settings":
        """Unless a template says otherwise, all the anatomy that a user gave is exported."""
        more = (supplied.structures.keys() & set(self.available)) - {c.structure for c in self.loaded[1].structures}
        return self.changed(also=[*self.also, *sorted(more)]) if more and not self.template else self


@dataclass(frozen=True, eq=False)
class Inputs:
    ct: Ct
    format: StructureFormat  # to write
    given: StructureSet
    findings: list[Finding]


def read_inputs(path: Path, settings: Settings, record: RunRecord) -> Inputs:
    with record.timed("read"):
        ct = read_ct(path, settings.series)
        format = StructureFormat(settings.format or default_format(ct))
        check_writable(ct, format)
        record.inputs = {"ct": {"sha256": ct.sha256, "shape": ct.scan.grid.shape}}
        given, findings = StructureSet(ct.scan.grid, ()), list[Finding]()
        if settings.structures is not None:
            given, findings = read_structures(Path(settings.structures), ct)
            record.inputs["structures"] = {"sha256": structures_sha256(given)}
            if settings.proposals is not None:
                given, about_origins = with_true_origins(given, ct, settings.proposals)
                findings += about_origins
    template = asdict(settings.loaded[1])
    record.settings = {"format": format, "series": settings.series, "keyhole": settings.keyhole, "template": template}
    return Inputs(ct, format, given, [*ct.findings, *findings])


def find_anatomy(
    ct: Ct, settings: Settings, supplied: Supplied, also: Sequence[str], record: RunRecord, progress: Progress
) -> tuple[Anatomy, list[Finding]]:
    """The template's structures and those of `also` that can be had; and what there is to say of the supplied ones."""
    bundles, template = settings.loaded
    known = {*settings.available, *supplied.structures}
    more = [*also, *(name for merged in supplied.merged for name in merged.levels)]
    names = [*(choice.structure for choice in template.structures), *(name for name in more if name in known)]
    # Matrix products round differently on each number of threads, and a result must not depend on --jobs.
    with record.timed("contour"), threadpool_limits(1, "blas"):
        names = list(dict.fromkeys(names))
        if settings.chosen.listed:
            # Imported late: a run without imported models has no use for it.
            from neckline.segment.combining import combine

            bundles = settings.chosen.with_fallback
            anatomy, attempts = combine(ct.scan, settings.chosen, names, progress, supplied.structures)
        else:
            anatomy, attempts = segment(ct.scan, bundles, names, progress, supplied.structures), []
        anatomy, divided = with_merged_levels(anatomy, supplied.merged)
    record.models = models_summary(bundles, attempts, [anatomy.organs[n] for n in names if n in anatomy.organs])
    record.structures = [_summary(choice, anatomy.organs[choice.structure]) for choice in template.structures]
    return anatomy, [*supplied.findings, *divided, *implausible(anatomy, supplied)]


def exported_organs(anatomy: Anatomy, template: Template) -> list[Structure]:
    found = ((choice, anatomy.organs[choice.structure].structure) for choice in template.structures)
    return [choice.applied(structure) for choice, structure in found if structure]


def _summary(choice: Choice, organ: Organ) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": choice.local_name, "standard_name": organ.name, "status": organ.status}
    if organ.structure:
        summary |= {"origin": organ.structure.origin, "volume_cc": round(organ.structure.volume_cc, 2)}
    if organ.structure and organ.source:
        summary["source"] = organ.source
    if organ.surrogate:
        summary["surrogate"] = True
    return summary
