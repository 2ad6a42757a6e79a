"""From the user's cases to examples: their GTVs, their target, and the anatomy that they lack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.geometry import Structure, StructureSet
from neckline.geometry.nearest import lattice_in, vectors_to
from neckline.geometry.regrid import moved
from neckline.io.spreadsheet import Columns, read_rows
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.segment.anatomy import Anatomy, available_names, segment
from neckline.targets.case import Case
from neckline.targets.gtvs import Gtvs, find_gtvs, role_of
from neckline.targets.learned.scope import profile_of
from neckline.targets.protocol import Dose, Protocol
from neckline.targets.refusals import check_case
from neckline.targets.staging import Staging, spelt
from neckline.train.sources import Source
from neckline.train.target.examples import Example
from neckline.train.target.store import Store, StoredAnatomy
from neckline.workflows.contouring import Settings
from neckline.workflows.supplied import WRONG_SIDE, implausible, supplied_anatomy
from neckline.workflows.supplied_levels import with_merged_levels

_COLUMNS = Columns(
    {"case": ["case", "case id", "patient", "patient id", "folder"], "site": ["site", "subsite", "primary site"]},
    lambda found: found == {"case", "site"},
    "case and site",
)
_NEARLY_ALL = 0.995  # of a target's voxels


class LacksStructureError(RefusedError):
    """The case is sound, but not an example of this target."""


@dataclass(frozen=True, eq=False)
class Reader:
    sources: Sequence[str]  # the names after --from
    targets: Sequence[str]  # after --to; a case needs the first
    dose: Dose
    protocol: Protocol  # of the guards
    settings: Settings
    store: Store

    @cached_property
    def _matcher(self) -> NameMatcher:
        return NameMatcher(self.settings.aliases)

    @cached_property
    def _roles(self) -> dict[str, str | None]:
        return {name: role_of(name, self._matcher) for name in self.sources}

    @property
    def _is_whole(self) -> bool:
        """A plain GTV may hold nodes, and then the model does not tell them from the primary."""
        return not set(self._roles.values()) <= {"primary", "nodal"}

    def check(self) -> None:
        if set(self._roles.values()) <= {"nodal"}:
            raise RefusedError("--from needs the primary tumour, such as GTVp.")
        if both := {self._standard(name) for name in self.sources} & {
            self._standard(name) for name in self.targets[:1]
        }:
            raise RefusedError(f"{both.pop()} is given to both --from and --to.")

    def example(self, source: Source, site: str) -> tuple[Example, float, list[Finding]]:
        """With how far its target reaches from the tumour."""
        scan, structures = source.read_all()
        given = StructureSet(scan.grid, tuple(each for each in structures if not each.is_empty))
        drawn = [each for at, name in enumerate(self.targets) for each in self._named(given, name, is_needed=at == 0)]
        gtvs, findings = self._gtvs(given)
        bundles, template = self.settings.loaded
        names = available_names(bundles)
        others = [each for each in given if each not in (*gtvs.all, *drawn)]
        supplied = supplied_anatomy(others, {*names, *catalogue()}, self._matcher, template)

        def anatomy() -> Anatomy:
            found = with_merged_levels(segment(scan, bundles, names, supplied=supplied.structures), supplied.merged)[0]
            if wrong := [each for each in implausible(found, supplied) if each.code == WRONG_SIDE]:
                raise RefusedError(wrong[0].message)
            return found

        used = supplied.structures | {"+".join(each.levels): each.structure for each in supplied.merged}
        load = _loader(self.store.anatomy(scan, used, [b.sha256 for b in bundles], anatomy), self.protocol, gtvs, site)
        check_case(case := load())
        target, profile = Structure.union("", [*drawn, *gtvs.all]), profile_of(case, is_whole=self._is_whole)
        if profile.has_nodes and "nodal" not in self._roles.values():
            raise RefusedError("It has nodes. Add --from GTVn to learn from such cases.")
        example = Example(source.name, source.patient, source.held_out, profile, target, self.dose, load)
        return example, _reach_mm(target, gtvs), findings

    def _gtvs(self, given: StructureSet) -> tuple[Gtvs, list[Finding]]:
        primary, nodal = (
            [
                each.name
                for name, role in self._roles.items()
                if (role == "nodal") == is_nodal
                for each in self._named(given, name)
            ]
            for is_nodal in (False, True)
        )
        if not primary:
            raise LacksStructureError(" or ".join(name for name, role in self._roles.items() if role != "nodal"))
        gtvs, findings = find_gtvs(given, primary, nodal, self._matcher)
        strays = [each.structure for each in findings if each.code == "gtv-unused"]
        message = f"{', '.join(map(str, strays))} is named like tumour, but is not among the names after --from."
        return gtvs, [Finding(Severity.CHECK, "gtv-unused", message)] if strays else []

    def _named(self, given: StructureSet, name: str, *, is_needed: bool = False) -> list[Structure]:
        """GTVp and GTVn stand for all of their kind, such as GTVn1 and GTVn2."""
        standard = self._standard(name)
        kind = self._roles.get(name) if standard in ("GTVp", "GTVn") else None
        found = [
            s for s in given if self._standard(s.name) == standard or (kind and role_of(s.name, self._matcher) == kind)
        ]
        if is_needed and not found:
            raise LacksStructureError(name)
        return found

    def _standard(self, name: str) -> str:
        return self._matcher.match(name) or name.strip().casefold()


def read_sites(path: Path) -> Callable[[Source], str]:
    """A row names a case, or a patient of a data set."""
    sites: dict[str, str] = {}
    for row in read_rows(path, _COLUMNS):
        site = spelt(row.cells["site"])
        if site and sites.setdefault(alias_key(row.cells["case"]), site) != site:
            raise RefusedError(f"{path.name}: {row.place} gives its case a second site. Remove one.")
    return lambda source: next((sites[key] for key in map(alias_key, source.known_as) if key in sites), "")


def _loader(stored: Callable[[], StoredAnatomy], protocol: Protocol, gtvs: Gtvs, site: str) -> Callable[[], Case]:
    """Apart from `Reader.example`, so that it does not keep the scan alive."""

    def load() -> Case:
        found = stored()
        return Case(found.scan, protocol, gtvs, Staging(site, None), found.known, found.outside_scan)

    return load


def _reach_mm(target: Structure, gtvs: Gtvs) -> float:
    lattice = lattice_in(target.grid, target.box, 3)
    inside = moved(target, lattice).mask_in(lattice.whole)
    distances_mm = vectors_to(Structure.union("", gtvs.all), lattice, inside).distance_mm
    return float(np.quantile(distances_mm, _NEARLY_ALL)) if inside.any() else 0
