"""From a CT to checked anatomy, with one or more models."""

from collections.abc import Sequence
from dataclasses import dataclass

from neckline.anatomy.body import patient_only, rough_body
from neckline.anatomy.catalogue import BODY
from neckline.anatomy.skin import body_outline
from neckline.geometry import Scan
from neckline.models.bundle import Bundle, read_bundle
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, silent
from neckline.segment.checks import organ_findings
from neckline.segment.edges import scan_findings
from neckline.segment.locate import LEAST_STRUCTURES, NoNeckError, find_neck
from neckline.segment.organs import Organ, Status, find_organs
from neckline.segment.units import check_hounsfield, check_no_blank_slice


@dataclass(frozen=True, eq=False)
class Anatomy:
    organs: dict[str, Organ]  # under their standard names
    findings: list[Finding]


def available_names(bundles: Sequence[Bundle]) -> list[str]:
    return list(dict.fromkeys([BODY, *(name for bundle in bundles for name in bundle.description.names)]))


def segment(scan: Scan, bundles: Sequence[Bundle], names: Sequence[str], progress: Progress = silent) -> Anatomy:
    """The first model that has a structure draws it. The first always runs, since it refuses what is not a neck."""
    check_hounsfield(scan)
    check_no_blank_slice(scan)
    progress("Finding the patient", 0)
    rough = rough_body(scan)
    if rough.is_empty:
        raise RefusedError("No patient was found in the scan. Give a head-and-neck planning CT.")
    patient = patient_only(scan, rough)
    organs: dict[str, Organ] = {}
    for number, bundle in enumerate(bundles):
        wanted = [name for name in bundle.description.names if name in names and name not in organs]
        if wanted or number == 0:
            progress("Contouring organs", 0.2 + 0.6 * number / len(bundles))
            organs |= {organ.name: organ for organ in _organs(scan, patient, bundle, wanted)}
    findings = organ_findings(list(organs.values()))
    progress("Outlining the body", 0.8)
    body = body_outline(scan, rough)
    organs.setdefault(BODY, Organ(BODY, Status.CONTOURED, body))
    return Anatomy(organs, findings + scan_findings(body))


def _organs(scan: Scan, patient: Scan, bundle: Bundle, names: list[str]) -> list[Organ]:
    """The built-in model decides whether there is a neck where this one draws too little to tell, or finds none."""
    if len(bundle.description.outputs) < LEAST_STRUCTURES:
        find_neck(patient, read_bundle())
    try:
        return find_organs(scan, patient, bundle, names)
    except NoNeckError as error:
        find_neck(patient, read_bundle())
        raise RefusedError(
            f"The scan shows a neck, but the model '{bundle.description.name}' does not find its organs there. "
            "Train it for longer or on more cases, or check that the scan covers them."
        ) from error
