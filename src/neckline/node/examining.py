"""What a series or a structure set is, before any work is spent on it. This runs in the worker."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.io.ct import Ct, read_ct
from neckline.io.dicom_files import is_ct_slice, read_header, read_whole, text
from neckline.io.files import on_disk
from neckline.io.guards import refusing
from neckline.io.rtstruct import DAMAGED, Roi, parse_rtstruct
from neckline.node.case import OPENING
from neckline.node.learned import Learned
from neckline.node.privacy import first_slice
from neckline.node.rules import Rule, rule_for
from neckline.targets.results import CTV_NAMES

LEAST_SLICES = 5
_LEAST_AXIAL = 0.7  # the cosine of 45 degrees, well past any gantry's tilt
_WHOSE = ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID")
_FREE_TEXTS = ("StructureSetDescription", "StructureSetName", "SeriesDescription")


@dataclass(frozen=True)
class SeriesFacts:
    fingerprint: str | None = None
    unfit: str = ""  # why it is no planning CT
    gap: str = ""


@dataclass(frozen=True)
class StructureFacts:
    uid: str
    fingerprint: str
    series_uids: frozenset[str]
    image_uids: frozenset[str]
    statements: tuple[str, ...]
    has_gtv: bool
    has_our_ctvs: bool
    has_ctv: bool  # under any name
    is_approved: bool


def rule_of(ct: Path, rules: tuple[Rule, ...], caller: str) -> Rule | None:
    with refusing("The first slice of the CT is damaged. Send the series again."):
        return rule_for(rules, read_header(on_disk(first_slice(ct))), caller)


def is_same_patient(ct: Path, structures: Path) -> bool:
    with refusing(DAMAGED):
        return len({text(read_header(on_disk(path)), "PatientID") for path in (first_slice(ct), structures)}) == 1


def examine_series(folder: Path) -> SeriesFacts:
    with refusing("The first slice of the CT is damaged. Send the series again."):
        header = read_header(on_disk(first_slice(folder)))
        images = len(list(folder.iterdir())) * int(header.get("NumberOfFrames") or 1)
        if not is_ct_slice(header):
            return SeriesFacts(unfit="The series is a localiser.")
    if images < LEAST_SLICES:
        return SeriesFacts(unfit=f"The series has {images} image(s), too few for a planning CT.")
    ct = read_ct(folder)
    assert ct.dicom is not None
    if abs(ct.scan.grid.normal[2]) < _LEAST_AXIAL:
        return SeriesFacts(unfit="The series is a sagittal or coronal reformat.")
    instances = [text(each, "SOPInstanceUID") for each in ct.dicom.headers]
    return SeriesFacts(digest(ct.sha256, instances, [text(header, keyword) for keyword in _WHOSE]), gap=_gap(ct))


def _gap(ct: Ct) -> str:
    """A protocol may change its spacing on the way. Then no step stands out, and no instance number is left out."""
    assert ct.dicom is not None
    findings = {finding.code: finding.message for finding in ct.findings}
    numbers = {text(header, "InstanceNumber") for header in ct.dicom.headers}
    skips = all(map(str.isdecimal, numbers)) and np.ptp([int(number) for number in numbers]) >= len(numbers)
    if "ct-uneven" in findings and skips:
        return "Slices seem to be missing from the CT: its spacing is uneven, and instance numbers are left out."
    return findings.get("ct-gap", "")


def examine_structures(path: Path, aliases: Path | None, rules: tuple[Rule, ...]) -> StructureFacts:
    """Of all rules' target models, since the CT, and so its rule, may not have come yet."""
    matcher, models = NameMatcher(aliases), Learned.of(*rules).models
    sources = {name for model in models for name in model.sources}
    ours = [*map(re.escape, CTV_NAMES.values()), *(rf"{re.escape(model.target)}(?![a-z0-9])" for model in models)]
    with refusing(DAMAGED):
        dataset = read_whole(on_disk(path))
        found = parse_rtstruct(dataset)
        drawn = [roi for roi in found.rois if roi.outlines]
        texts = [*(text(dataset, keyword) for keyword in _FREE_TEXTS), *(roi.name for roi in found.rois)]
        statements = tuple(each for each in texts if OPENING.search(each))
        names_gtv = any("gtvp" in each.casefold() for each in statements)
        return StructureFacts(
            text(dataset, "SOPInstanceUID"),
            digest(sorted((roi.name, _shape(roi)) for roi in drawn)),
            found.series_uids - {""},
            found.image_uids - {""},
            statements,
            names_gtv
            or any(_is("GTV", roi, matcher) or {roi.name, matcher.match(roi.name)} & sources for roi in drawn),
            any(re.match("|".join(ours), roi.name, re.IGNORECASE) for roi in drawn),
            any(_is("CTV", roi, matcher) for roi in drawn),
            text(dataset, "ApprovalStatus") == "APPROVED",
        )


def _is(kind: str, roi: Roi, matcher: NameMatcher) -> bool:
    return roi.kind == kind or kind in f"{roi.name} {matcher.match(roi.name)}".upper()


def _shape(roi: Roi) -> str:
    return digest(sorted(np.rint(outline * 100).astype("<i8").tobytes() for outline in roi.outlines))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
