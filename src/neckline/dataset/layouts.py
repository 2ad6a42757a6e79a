"""Finding the cases of an archive: nnU-Net raw data sets and case folders by their layout, the rest as DICOM."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from neckline.dataset.folder import digest
from neckline.dataset.sources import Source
from neckline.dataset.survey import Stamps, list_files
from neckline.io.files import entries
from neckline.io.formats import is_volume, stem
from neckline.io.guards import refusing
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress
from neckline.outcome.reading import read_object
from neckline.parallel.workers import Workers

_AGAIN = re.compile(r"[ _/-]+(re-?plan|re-?scan|re-?sim|adapt\w*?|boost|plan|mirror(ed)?|flip(ped)?)[ _-]?\d*$", re.I)
_CLOSED = "Its folder cannot be listed. Check its permissions."
_NO_CT = "It has masks but no CT. Name the CT ct.nii.gz or ct.nrrd, beside the folder structures."


def find_sources(
    archive: Path, out: Path, workers: Workers, progress: Progress
) -> tuple[list[Source], Stamps, list[Finding]]:
    stamps, closed = list_files(archive)
    raw = [path.parent for path in stamps if path.name == "dataset.json" and (path.parent / "imagesTr").is_dir()]
    homes = {path.parent for path in stamps if stem(path).lower() == "ct" and is_volume(path)}
    within: dict[Path | None, list[Path]] = defaultdict(list)
    for path in stamps:
        within[next((folder for folder in path.parents if folder in homes or folder in raw), None)].append(path)
    sources = [_named(home, archive, ct=home, structures=home, files=within[home]) for home in sorted(homes)]
    sources += [_named(folder, archive, cause=_CLOSED) for folder in closed]
    findings = []
    for folder in raw:
        found = list(_nnunet_cases(folder, archive))
        sources += [source for source in found if source]
        if unlabelled := found.count(None):
            message = f"{unlabelled} scans in imagesTs have no labels, so they are not used."
            findings.append(Finding(Severity.NOTE, "no-labels", message))
    volumes = {path for path in within[None] if is_volume(path)}
    if rest := {path: stamps[path] for path in within[None] if path not in volumes}:
        from neckline.dataset.linking import linked
        from neckline.dataset.survey import survey

        dicom, notes = linked(survey(rest, out, workers, progress), archive)
        sources, findings = sources + dicom, findings + notes
    volumes -= {path for source in sources for path in source.files}
    lone = {path.parent for path in volumes if path.parent.name == "structures"}
    sources += [_named(folder.parent, archive, cause=_NO_CT) for folder in sorted(lone)]
    if stray := sum(path.parent not in lone for path in volumes):
        message = f"{stray} NIfTI or NRRD files belong to no case. A case folder has ct.nii.gz and structures/."
        findings.append(Finding(Severity.CHECK, "stray-volumes", message))
    return sources, stamps, findings


def patient_in(name: str) -> str:
    """Without a patient ID, only the name tells that `smith_replan2` is the patient `smith`."""
    return digest(_AGAIN.sub("", name).casefold())


def _named(place: Path, archive: Path, **details: object) -> Source:
    name = place.relative_to(archive).as_posix()
    return Source(digest(name), patient_in(name), place, **details)  # type: ignore[arg-type]


def _nnunet_cases(folder: Path, archive: Path) -> Iterator[Source | None]:
    """None for each test scan without labels."""
    values, channel = _nnunet_description(folder / "dataset.json")
    for part in ("Tr", "Ts"):
        images, labels = (
            {stem(path): path for path in entries(each) if is_volume(path)} if each.is_dir() else {}
            for each in (folder / f"images{part}", folder / f"labels{part}")
        )
        scans = {
            name.removesuffix(f"_{channel:04}"): images[name] for name in images if name.endswith(f"_{channel:04}")
        }
        scans |= {name: images[name] for name in labels if name in images}  # the Decathlon's have no channel number
        if part == "Tr" and not scans:
            raise RefusedError("The nnU-Net data set has no NIfTI or NRRD scans in imagesTr. Convert them to either.")
        for name in sorted(scans.keys() | labels.keys()):
            if name in scans and name in labels:
                ct, mask = scans[name], labels[name]
                yield _named(
                    folder / name,
                    archive,
                    ct=ct,
                    structures=mask,
                    files=[ct, mask],
                    label_values=values,
                    held_out=part == "Ts",
                )
            else:
                cause = f"It lacks its {'label map' if name in scans else 'CT'}. Add it to the nnU-Net data set."
                yield _named(folder / name, archive, cause=cause) if part == "Tr" else None


def _nnunet_description(path: Path) -> tuple[dict[str, list[int]], int]:
    """The values that make up each label, and the number of the CT's channel."""
    with refusing("The nnU-Net data set's dataset.json cannot be read. It needs `labels`, with a number for each."):
        description = read_object(path)
        labels = description["labels"]
        if all(key.isdigit() and isinstance(name, str) for key, name in labels.items()):  # nnU-Net v1's order
            labels = {name: key for key, name in labels.items()}
        values = {name: [*map(int, own if isinstance(own, list) else [own])] for name, own in labels.items()}
        channels = description.get("channel_names") or description.get("modality") or {}
        channel = next((int(number) for number, name in channels.items() if name.upper() == "CT"), 0)
    return {name: own for name, own in values.items() if own != [0]}, channel
