"""From the user's cases to examples: their GTVs, their target, and the anatomy that they lack."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Scan, Structure, StructureSet
from neckline.geometry.nearest import lattice_in, vectors_to
from neckline.geometry.regrid import moved
from neckline.io.identifiers import identifiers, scrubbed
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.segment.anatomy import Anatomy, available_names, segment
from neckline.targets.case import Case
from neckline.targets.gtvs import Gtvs, find_gtvs, role_of
from neckline.targets.learned.naming import meaning, named_like
from neckline.targets.learned.scope import profile_of
from neckline.targets.lumps import pieces_of, shared_cc
from neckline.targets.protocol import LEVEL_PREFIX, Dose, Protocol
from neckline.targets.refusals import check_case
from neckline.targets.staging import Staging
from neckline.train.patients import mark_of
from neckline.train.sources import Source, Whole
from neckline.train.target.examples import Example
from neckline.train.target.store import Store, StoredAnatomy
from neckline.workflows.contouring import Settings
from neckline.workflows.supplied import WRONG_SIDE, implausible, supplied_anatomy
from neckline.workflows.train_target_sources import Offered

_NEARLY_ALL = 0.995  # of a target's voxels
_LESION_CC = 0.1
_MOSTLY, _HARDLY = 0.5, 0.1


class LacksStructureError(RefusedError):
    """The case is sound, but not an example of this target."""


@dataclass(frozen=True, eq=False)
class Read:
    example: Example
    reach_mm: float  # of its target, from the tumour
    marks: frozenset[str]  # another case with one of them is the same patient's
    findings: list[Finding]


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
        if (first := meaning(self.targets[0], self._matcher)) in {meaning(n, self._matcher) for n in self.sources}:
            raise RefusedError(f"{first} is given to both --from and --to.")

    def read(self, offered: Offered, site: str) -> Read:
        """Messages quote the names of structures and files, which may hold the patient's."""
        words = identifiers(offered.folder_name)
        try:
            whole = offered.source.read_all()
            words |= whole.identifiers
            self._check_labels(offered.set_aside, whole)
            read = self._read(offered.source, whole, site)
        except LacksStructureError:
            raise
        except RefusedError as error:
            raise RefusedError(scrubbed(str(error), words, self._matcher)) from None
        findings = [replace(each, message=scrubbed(each.message, words, self._matcher)) for each in read.findings]
        return replace(read, marks=read.marks | {offered.mark}, findings=findings)

    def _check_labels(self, set_aside: Mapping[str, str], whole: Whole) -> None:
        """Without its nodal GTV a case would pass for node-negative, with a target around nothing."""
        lacking = set_aside.keys() - {each.name for each in whole.structures}
        wanted = (*self.sources, "GTVn", *self.targets)
        if found := sorted(own for name in wanted for own in named_like(name, lacking, self._matcher)):
            raise RefusedError(
                f"Its {found[0]} is {set_aside[found[0]]}. In labels.csv, decide 'keep' if it is right or 'absent' if "
                "there is none, or else exclude the case in cases.csv."
            )

    def _read(self, source: Source, whole: Whole, site: str) -> Read:
        scan = whole.scan
        given = StructureSet(scan.grid, tuple(each for each in whole.structures if not each.is_empty))
        drawn = [each for at, name in enumerate(self.targets) for each in self._named(given, name, is_needed=at == 0)]
        gtvs, strays = self._gtvs(given)
        target = Structure.union("", [*drawn, *gtvs.all])
        findings = [_about_stray(each, gtvs, target) for each in strays if each not in drawn]
        stored = self._anatomy(scan, [each for each in given if each not in (*gtvs.all, *drawn)])
        load = _loader(stored, self.protocol, gtvs, site)
        check_case(case := load())
        profile = profile_of(case, is_whole=self._is_whole)
        if profile.has_nodes and "nodal" not in self._roles.values():
            raise RefusedError("It has nodes. Add --from GTVn to learn from such cases.")
        example = Example(source.name, source.patient, source.held_out, profile, target, self.dose, load)
        return Read(example, _reach_mm(target, gtvs), frozenset(filter(None, _marks(whole, gtvs))), findings)

    def _anatomy(self, scan: Scan, others: Sequence[Structure]) -> Callable[[], StoredAnatomy]:
        """Nodal levels are always estimated: they are drawn where they are treated, and so give the target away."""
        bundles, template = self.settings.loaded
        names = available_names(bundles)
        known = {name for name in (*names, *catalogue()) if not name.startswith(LEVEL_PREFIX)}
        supplied = replace(supplied_anatomy(others, known, self._matcher, template), merged=[])

        def anatomy() -> Anatomy:
            found = segment(scan, bundles, names, supplied=supplied.structures)
            if wrong := [each for each in implausible(found, supplied) if each.code == WRONG_SIDE]:
                raise RefusedError(wrong[0].message)
            return found

        return self.store.anatomy(scan, supplied.structures, [each.sha256 for each in bundles], anatomy)

    def _gtvs(self, given: StructureSet) -> tuple[Gtvs, list[Structure]]:
        """With what else is named like tumour and reaches outside them."""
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
        strays = {each.structure for each in findings if each.code == "gtv-unused"}
        return gtvs, [each for each in given if each.name in strays]

    def _named(self, given: StructureSet, name: str, *, is_needed: bool = False) -> list[Structure]:
        found = named_like(name, given.names, self._matcher)
        if is_needed and not found:
            raise LacksStructureError(name)
        return [each for each in given if each.name in found]


def _about_stray(stray: Structure, gtvs: Gtvs, target: Structure) -> Finding:
    """Another outline of a known lesion does no harm. A further lesion in the target would be learned as margin."""
    told = f"{stray.name} is named like tumour, but is not among the names after --from"
    for piece in (each for each in pieces_of(stray) if each.volume_cc > _LESION_CC):
        in_target, in_gtvs = (sum(shared_cc(piece, each) for each in own) for own in ([target], gtvs.all))
        if in_target > _MOSTLY * piece.volume_cc and in_gtvs < _HARDLY * piece.volume_cc:
            raise RefusedError(f"{told}, and is a further lesion in the target. Say what it is with --aliases.")
    return Finding(Severity.CHECK, "gtv-unused", f"{told}.")


def _marks(whole: Whole, gtvs: Gtvs) -> list[str]:
    """The CT values in the tumour stay the same when a case is cropped, turned upright or converted."""
    tumour, hu = Structure.union("", gtvs.primary), whole.scan.hu
    contents = hu, np.append(np.sort(hu[tumour.box][tumour.mask]), np.rint(tumour.centre_mm) + 0)
    return [whole.patient, *map(mark_of, contents)]


def _loader(stored: Callable[[], StoredAnatomy], protocol: Protocol, gtvs: Gtvs, site: str) -> Callable[[], Case]:
    """Apart from `Reader`, so that it does not keep the scan alive."""

    def load() -> Case:
        found = stored()
        return Case(found.scan, protocol, gtvs, Staging(site, None), found.known, found.outside_scan)

    return load


def _reach_mm(target: Structure, gtvs: Gtvs) -> float:
    lattice = lattice_in(target.grid, target.box, 3)
    inside = moved(target, lattice).mask_in(lattice.whole)
    distances_mm = vectors_to(Structure.union("", gtvs.all), lattice, inside).distance_mm
    return float(np.quantile(distances_mm, _NEARLY_ALL)) if inside.any() else 0
