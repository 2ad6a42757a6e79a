"""Whether a case is like those that a model learned from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.nearest import lattice_in, vectors_to
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.targets.case import Case
from neckline.targets.learned.model import Description, Group, group_label

# They span the pharynx from top to bottom and from front to back, and so tell one site from another.
LANDMARKS = ("Nasopharynx", "Cavity_Oral", "Bone_Hyoid", "Cricoid", "Air_Pharynx")
_UNUSUAL_MM, _FOREIGN_MM = 10, 25  # beyond the range of the training cases
_UNUSUAL_SIZE = 2  # times
_FEW_PATIENTS = 10
_REMEDY = "Use a protocol, or a model that was trained on such cases."


@dataclass(frozen=True)
class Profile:
    site: str | None
    has_nodes: bool | None
    volume_cc: float
    place_mm: Mapping[str, float]  # the primary's mean distance from each landmark that the scan holds

    @property
    def label(self) -> str:
        return group_label(self.site, self.has_nodes)


def profile_of(case: Case, *, is_whole: bool) -> Profile:
    tumour = Structure.union("", case.gtvs.all)
    primary = tumour if is_whole else Structure.union("", case.disease.primary)
    lattice = lattice_in(primary.grid, primary.box)
    inside = vectors_to(primary, lattice, np.ones(lattice.shape, bool)).distance_mm.reshape(lattice.shape)
    where = inside <= max(inside.min(), 0)
    found = ((name, case.anatomy[name]) for name in LANDMARKS if name in case.anatomy)
    place_mm = {name: float(vectors_to(each, lattice, where).distance_mm.mean()) for name, each in found}
    return Profile(
        case.staging.site or None, None if is_whole else bool(case.disease.nodes), tumour.volume_cc, place_mm
    )


def group_for(profile: Profile, description: Description) -> tuple[Group, list[Finding]]:
    """A case outside the model's groups is refused."""
    site = profile.site if description.sites else None
    matching = (each for each in description.groups if (each.site, each.has_nodes) == (site, profile.has_nodes))
    if (group := next(matching, None)) is None:
        known = "; ".join(each.label for each in description.groups)
        raise RefusedError(
            f"This case is {group_label(site, profile.has_nodes)}, and the model '{description.name}' was trained "
            f"only on: {known}. {_REMEDY}"
        )
    return group, [*_about_place(profile, group), *_about_model(profile, group, description)]


def _about_place(profile: Profile, group: Group) -> Iterator[Finding]:
    beyond_mm = {
        name: max(low - profile.place_mm[name], profile.place_mm[name] - high)
        for name, (low, high) in group.place_mm.items()
        if name in profile.place_mm
    }
    worst = max(beyond_mm, key=beyond_mm.__getitem__, default=None)
    if worst and beyond_mm[worst] > _UNUSUAL_MM:
        low, high = group.place_mm[worst]
        told = (
            f"The primary lies {profile.place_mm[worst]:.0f} mm from {worst}, and in training {low:g} to {high:g} mm."
        )
        if beyond_mm[worst] > _FOREIGN_MM:
            raise RefusedError(f"{told} So it is at a site that the model has not seen. {_REMEDY}")
        yield Finding(Severity.CHECK, "unusual-place", f"{told} Check that the model suits this site.")


def _about_model(profile: Profile, group: Group, description: Description) -> Iterator[Finding]:
    least_cc, most_cc = group.volume_cc
    if not least_cc / _UNUSUAL_SIZE <= profile.volume_cc <= most_cc * _UNUSUAL_SIZE:
        message = f"The tumour measures {profile.volume_cc:.1f} cc, and in training {least_cc:g} to {most_cc:g} cc."
        yield Finding(Severity.CHECK, "unusual-size", message)
    if not description.beats_margins:
        yield Finding(Severity.CHECK, "no-better-than-margin", f"{description.target}: {description.verdict}")
    if group.patients < _FEW_PATIENTS:
        message = f"The model '{description.name}' was trained on only {group.patients} such patients ({group.label})."
        yield Finding(Severity.CHECK, "few-patients", message)
    if not description.sites:
        message = f"No site was stated when '{description.name}' was trained. Only the tumour's place was checked."
        yield Finding(Severity.NOTE, "site-not-stated", message)
