"""From a CT to checked anatomy, with one or more models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from neckline.anatomy.body import patient_only, rough_body
from neckline.anatomy.catalogue import BODY
from neckline.anatomy.skin import body_outline
from neckline.geometry import Scan, Structure
from neckline.models.bundle import Bundle, read_bundle
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, silent
from neckline.segment.checks import organ_findings
from neckline.segment.edges import scan_findings
from neckline.segment.locate import LEAST_STRUCTURES, Location, NoNeckError, find_neck
from neckline.segment.masses import mass_findings
from neckline.segment.metal import metal_findings
from neckline.segment.organs import Organ, Status, find_details, find_organs
from neckline.segment.posture import posture_findings
from neckline.segment.units import check_hounsfield, check_no_blank_slice


@dataclass(frozen=True, eq=False)
class Anatomy:
    organs: dict[str, Organ]  # under their standard names
    findings: list[Finding]

    @property
    def known(self) -> dict[str, Structure]:
        return {name: organ.structure for name, organ in self.organs.items() if organ.structure}

    @property
    def outside_scan(self) -> frozenset[str]:
        return frozenset(name for name, organ in self.organs.items() if organ.status is Status.OUTSIDE_SCAN)


def available_names(bundles: Sequence[Bundle]) -> list[str]:
    predicted = (name for bundle in bundles for name in bundle.description.names)
    return list(dict.fromkeys([BODY, *predicted, *(name for bundle in bundles for name in bundle.names)]))


def default_names(bundles: Sequence[Bundle]) -> list[str]:
    """All but the estimates that come on request."""
    usual = {BODY, *(name for bundle in bundles for name in bundle.description.names)}
    for atlas in (bundle.atlas for bundle in bundles if bundle.atlas):
        usual |= {name for name, rule in atlas.structures.items() if not rule.on_request}
    return [name for name in available_names(bundles) if name in usual]


def segment(
    scan: Scan,
    bundles: Sequence[Bundle],
    names: Sequence[str],
    progress: Progress = silent,
    supplied: Mapping[str, Structure] | None = None,
) -> Anatomy:
    """A structure comes from `supplied`, else from the first network that has it, else from the first atlas."""
    progress("Finding the patient", 0)
    segmenter = Segmenter(scan)
    given = {name: Organ(name, Status.SUPPLIED, structure) for name, structure in (supplied or {}).items()}
    organs = segmenter.organs(bundles, names, given, progress)
    progress("Outlining the body", 0.9)
    return segmenter.checked(organs, names)


class Segmenter:
    """One scan. However often it is asked, each network runs on it once."""

    def __init__(self, scan: Scan) -> None:
        check_hounsfield(scan)
        check_no_blank_slice(scan)
        self._scan, self._rough = scan, rough_body(scan)
        if self._rough.is_empty:
            raise RefusedError("No patient was found in the scan. Give a head-and-neck planning CT.")
        self._patient = patient_only(scan, self._rough)
        self._runs: dict[int, tuple[Location, dict[str, Organ]]] = {}  # by the bundle's identity

    @cached_property
    def body(self) -> Structure:
        return body_outline(self._scan, self._rough)

    def organs(
        self, bundles: Sequence[Bundle], names: Sequence[str], given: Mapping[str, Organ], progress: Progress
    ) -> dict[str, Organ]:
        """The first model always runs, since it refuses what is not a neck."""
        organs = dict(given)
        left_over = set(names) - {BODY, *organs, *(name for bundle in bundles for name in bundle.description.names)}
        located = []
        for number, bundle in enumerate(bundles):
            # Estimates are shaped by their neighbours, asked for or not.
            wanted = [name for name in bundle.description.names if left_over or (name in names and name not in organs)]
            if wanted or number == 0:
                progress("Contouring organs", 0.1 + 0.4 * number / len(bundles))
                location, found = self._run(bundle, wanted)
                organs = found | organs
                located.append((bundle, location, found))
        for bundle, location, guides in located:
            if wanted := [name for name in bundle.names if name in left_over and name not in organs]:
                progress("Estimating anatomy", 0.5)
                estimates = _estimates(self._scan, self._patient, bundle, location, guides, wanted, organs)
                organs = _drawn_by(bundle, estimates.values()) | organs
        return organs

    def checked(self, organs: Mapping[str, Organ], names: Sequence[str]) -> Anatomy:
        asked = [organs[name] for name in dict.fromkeys(names) if name in organs and name != BODY]
        drawn = [organ.structure for organ in asked if organ.structure and organ.status is Status.CONTOURED]
        posture = next((location.posture for location, _ in self._runs.values() if location.posture), None)
        findings = organ_findings(asked) + mass_findings(self._scan, drawn) + metal_findings(self._scan, drawn)
        body = organs.get(BODY) or Organ(BODY, Status.CONTOURED, self.body)
        return Anatomy({**organs, BODY: body}, findings + posture_findings(posture) + scan_findings(self.body, drawn))

    def _run(self, bundle: Bundle, names: list[str]) -> tuple[Location, dict[str, Organ]]:
        if id(bundle) not in self._runs or not set(names) <= self._runs[id(bundle)][1].keys():
            location = _location(self._patient, bundle)
            found = find_organs(self._scan, self._patient, bundle, location, names)
            self._runs[id(bundle)] = location, _drawn_by(bundle, found)
        return self._runs[id(bundle)]


def _drawn_by(bundle: Bundle, organs: Iterable[Organ]) -> dict[str, Organ]:
    return {organ.name: replace(organ, source=bundle.description.name) for organ in organs}


def _location(patient: Scan, bundle: Bundle) -> Location:
    """The built-in model decides whether there is a neck where this one draws too little to tell, or finds none."""
    if len(bundle.description.outputs) < LEAST_STRUCTURES:
        find_neck(patient, read_bundle())
    try:
        return find_neck(patient, bundle)
    except NoNeckError as error:
        find_neck(patient, read_bundle())
        raise RefusedError(
            f"The scan shows a neck, but the model '{bundle.description.name}' does not find its organs there. "
            "Train it for longer or on more cases, or check that the scan covers them."
        ) from error


def _estimates(
    scan: Scan,
    patient: Scan,
    bundle: Bundle,
    location: Location,
    guides: Mapping[str, Organ],
    names: list[str],
    known: Mapping[str, Organ],
) -> dict[str, Organ]:
    # Imported late: Numba is slow to load, and a run without estimates has no use for it.
    from neckline.segment.estimates import estimate
    from neckline.segment.placing import placed

    assert bundle.atlas is not None
    details = {organ.name: known.get(organ.name, organ) for organ in find_details(scan, patient, bundle, location)}
    drawn = {name: organ.structure for name, organ in {**guides, **details}.items() if organ.structure}
    atlas = placed(bundle.atlas, patient, scan.grid, drawn, location.shift_mm, location.posture)
    estimates = estimate(scan, atlas, [name for name in names if name not in details], {**known, **details})
    return details | {organ.name: organ for organ in estimates}
