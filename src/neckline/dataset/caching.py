"""Reading one case from the archive into the cache."""

import io
import zipfile
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.dataset.cropping import box_of, bulk_of, cut
from neckline.dataset.facts import CaseFacts, Contour, measured
from neckline.dataset.folder import PRIVATE, write_json
from neckline.dataset.reading import CACHE
from neckline.dataset.sources import Member, Source
from neckline.dataset.unedited import kept_record, proposed_in
from neckline.dataset.voxels import write_voxels
from neckline.geometry import Scan, Structure, StructureSet
from neckline.geometry.boxes import bounding_box
from neckline.geometry.regrid import moved, upright_scan
from neckline.io.ct import Ct, read_ct
from neckline.io.files import File, files_in
from neckline.io.guards import refusing
from neckline.io.identifiers import identifiers, scrubbed
from neckline.io.proposals import keys_of, read_proposals, record_files, unedited
from neckline.io.stored import Stored, read_stored
from neckline.io.structures import on_grid, place_on_ct
from neckline.io.volumes import read_volume
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Severity
from neckline.outcome.reading import read_object
from neckline.outcome.whole import replacing
from neckline.parallel.steps import Failure

FACTS = "facts"
_IGNORE = "ignore"  # nnU-Net's label for voxels that nobody looked at
_NOTES = {
    "other-series": "The structure set names another series, and was linked by its frame of reference.",
    "other-planes": "Some contours were drawn on other planes than the CT's.",
    "oblique": "Contours that are not parallel to the slices were left out.",
    "resampled": "Some masks were resampled onto the CT's grid.",
}


@dataclass(frozen=True, repr=False)
class Job:
    source: Source
    out: Path
    stem: str  # of its files; it changes with the source's
    words: Collection[str]  # of its folders' names, which may be the patient's
    check: Callable[[Scan], None]

    @property
    def voxels(self) -> Path:
        return self.out / CACHE / f"{self.stem}.npz"

    @property
    def facts(self) -> Path:
        return self.out / PRIVATE / FACTS / f"{self.stem}.json"


def cached(job: Job) -> CaseFacts | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        if zipfile.is_zipfile(job.voxels):
            stored = read_object(job.facts)
            facts = CaseFacts(**{**stored, "contours": [Contour(**each) for each in stored["contours"]]})
            return facts if _knows_the_record(facts, kept_record(job.out)) else None
    return None


def _knows_the_record(facts: CaseFacts, record: Path) -> bool:
    if facts.keys is None:
        return not record.exists()
    return facts.records == [path.name for path in record_files(record, facts.keys)]


def job_files(job: Job) -> Sequence[Path]:
    return job.source.files


def cache(job: Job) -> CaseFacts | Failure:
    """The case's facts, or why it cannot be used. Failing to write is not the case's fault, and is raised."""
    try:
        with refusing("It cannot be read. Export or copy it again."):
            scan, structures, facts = _prepared(job)
    except RefusedError as error:
        # A mask's message quotes its file name, and a list of series has descriptions and UIDs.
        cause = str(error).partition("\n")[0]
        return Failure("A mask cannot be read. Export its masks again." if cause.startswith("The mask ") else cause)
    with replacing(job.voxels, private=False) as beside:
        write_voxels(beside, scan, structures)
    write_json(job.facts, asdict(facts))
    return facts


def _prepared(job: Job) -> tuple[Scan, list[Structure], CaseFacts]:
    source = job.source
    ct = _read_ct(source.ct)
    job.check(ct.scan)
    stored = _read_stored(source, ct)
    placed, findings = place_on_ct(stored, ct, ignore_frame=False)
    if any(finding.code == "other-patient" for finding in findings):
        raise RefusedError("Its structures carry another patient ID than its CT. Correct the one that is wrong.")
    if all(structure.is_empty for structure in placed):
        raise RefusedError("None of its structures has a volume. Export the set that was drawn.")
    whole = upright_scan(ct.scan)
    body = bulk_of(whole)
    scan = whole.cropped(box := box_of(body, whole.grid))
    names = _without_identifiers(placed.names, {*job.words, *identifiers("", [stored.identity], ct)})
    structures = [
        cut(moved(replace(each, name=name, outlines=None), whole.grid), box, scan.grid)
        for each, name in zip(placed, names, strict=True)
    ]
    rois = stored.rtstruct.rois if stored.rtstruct else stored.masks
    empty = {each.name for each in rois if each.is_empty}
    records = record_files(kept_record(job.out), keys := keys_of(ct))
    proposals = read_proposals(records) + proposed_in([_read_proposal(each, ct) for each in source.proposals])
    contours = [
        replace(
            measured(number, each, scan, body, automatic=source.automatic),
            was_empty=own.name in empty,
            unedited=bool(unedited(own, proposals)),
        )
        for number, (each, own) in enumerate(zip(structures, placed, strict=True))
    ]
    # The structures' findings quote names, so they are told in fixed words.
    notes = [each.message for each in ct.findings if each.severity is not Severity.NOTE]
    notes += [_NOTES[code] for code in _NOTES if any(each.code == code for each in findings)]
    spacing = scan.grid.spacing_mm.round(2).tolist()
    facts = CaseFacts(Ct(scan).sha256, list(scan.grid.shape), spacing, contours, notes)
    return scan, structures, replace(facts, keys=keys, records=[path.name for path in records])


def _read_proposal(member: Member, ct: Ct) -> StructureSet:
    from neckline.io.dicom_structures import read_dicom_structures

    return on_grid(read_dicom_structures(_loaded([member])[0], ct.scan.grid), ct)[0]


def _without_identifiers(names: Sequence[str], words: Collection[str]) -> list[str]:
    matcher = NameMatcher()
    return [name if matcher.match(name) else scrubbed(name, words, matcher) for name in names]


def _read_ct(place: Path | tuple[Member, ...]) -> Ct:
    if isinstance(place, Path):
        return read_ct(place)
    from neckline.io.dicom_series import read_series

    scan, dicom, findings = read_series(_loaded(place), None)
    return Ct(scan, dicom, tuple(findings))


def _read_stored(source: Source, ct: Ct) -> Stored:
    place = source.structures
    assert place is not None
    if not isinstance(place, Path):
        from neckline.io.dicom_structures import read_dicom_structures

        return read_dicom_structures(_loaded([place])[0], ct.scan.grid)
    if not source.label_values:
        return read_stored(place, ct.scan.grid)
    volume = read_volume(place, "The label map")
    box = bounding_box(volume.layers[0])
    labels, masks = volume.layers[0][box], []
    for name, values in source.label_values.items():
        mask = labels == values[0] if len(values) == 1 else np.isin(labels, values)
        if mask.any() and alias_key(name) == _IGNORE:
            raise RefusedError("It has voxels with nnU-Net's ignore label, which would be learned as background.")
        if mask.any():  # a label map cannot tell absent from not drawn
            masks.append(Structure.from_mask(name, volume.grid, mask, box))
    return Stored(tuple(masks))


def _loaded(members: Sequence[Member]) -> list[File]:
    """In memory: a slice is parsed twice, but crosses the network once."""
    loaded = []
    for path, own in groupby(members, lambda member: member[0]):
        with files_in(path) as files:
            for file in (files[number] for _, number in own):
                with file.open() as stream:
                    content = stream.read()
                loaded.append(File(file.path, len(content), partial(io.BytesIO, content)))
    return loaded
