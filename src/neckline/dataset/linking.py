"""Linking plan to structure set to CT by UID, wherever the files lie. Each CT with structures is a case."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from neckline.dataset.folder import digest
from neckline.dataset.headers import CT, PLAN, STRUCTURES, UNKNOWN, Header
from neckline.dataset.sources import Source
from neckline.dataset.survey import Found
from neckline.io.masks import mask_files
from neckline.io.rtstruct import DAMAGED
from neckline.io.stored import mask_folder
from neckline.outcome.findings import Finding, Severity

_DICOM_ENDINGS = (".dcm", ".ima", ".zip")
_NO_CT = "The CT on which its structures were drawn is not in the archive. Export it too."
_SEVERAL = "Its structures name no series, and several CTs share their frame of reference. Keep only the planning CT."
_NO_STRUCTURES = "It has a CT but no structure set that can be read. Export the RTSTRUCT too."
_NO_DICOM = "Its DICOM or zip files are damaged or may not be read. Export or copy them again."


class _Archive:
    def __init__(self, files: Sequence[Found]) -> None:
        self.series: dict[str, list[Found]] = defaultdict(list)
        self.unknown: dict[Path, list[Found]] = defaultdict(list)  # by folder
        self.series_in: dict[Path, set[str]] = defaultdict(set)
        self.treated: dict[str, int] = defaultdict(int)  # by structure set: 2 for an approved plan, 1 for another
        self._series_of: dict[str, set[str]] = defaultdict(set)  # by any UID that leads to one
        # A slice that is cut short may end within a UID, or before it.
        sound = {each.header.series for each in files if each.header.kind == CT and not each.header.damaged} - {""}
        for found in sorted(files, key=lambda each: each.header.damaged):
            header = found.header
            if header.kind == CT and header.series in sound:
                self.series[header.series].append(found)
                self.series_in[found.home].add(header.series)
                for link in filter(None, (header.series, header.instance, header.study, *header.frames)):
                    self._series_of[link].add(header.series)
            elif header.kind in (CT, UNKNOWN):
                self.unknown[found.home].append(found)
            elif header.kind == PLAN:
                for instance in header.points_at:
                    self.treated[instance] = max(self.treated[instance], header.approval + 1)

    def series_under(self, structures: Header) -> set[str]:
        """By the surest link that leads anywhere. Anonymisers often leave series and slice references stale."""
        for links in (structures.points_at, structures.images, structures.frames or [structures.study]):
            found = {series for link in links for series in self._series_of.get(link, ())}
            if found := {series for series in found if len(self.series[series]) > 2 or len(found) == 1}:
                return {each for each in found if self.series[each][0].header.patient == structures.patient} or found
        return set()

    def rank(self, found: Found) -> tuple[int, bool, int, bool, str, str]:
        header = found.header
        plan = self.treated[header.instance]
        by_hand = not (header.automatic or header.proposal)
        return plan, not header.damaged, header.approval, by_hand, header.when, header.instance


def linked(files: Sequence[Found], root: Path) -> tuple[list[Source], list[Finding]]:
    archive, drawn_on, loose = _Archive(files), defaultdict(list), []
    for found in files:
        if found.header.kind == STRUCTURES:
            under = archive.series_under(found.header)
            if len(under) == 1:
                drawn_on[under.pop()].append(found)
            else:
                loose.append((found, DAMAGED if found.header.damaged else _SEVERAL if under else _NO_CT))
    sources, bare, unused = [], [], Counter[str]()
    for series, slices in archive.series.items():
        if source := _case(archive, slices, drawn_on[series], root):
            sources.append(source)
        else:
            bare.append((slices[0], _NO_STRUCTURES))
    listed = {source.patient for source in sources}
    for found, cause in loose + bare:
        header = found.header
        if header.patient in listed and not archive.treated[header.instance]:
            unused["CT series without structures" if header.kind == CT else "structure sets without their CT"] += 1
        else:
            listed.add(header.patient)
            key = header.series if header.kind == CT else header.instance
            sources.append(Source(key, header.patient, found.path, cause=cause))
    sources += _unreadable_folders(files, root)
    findings = [
        Finding(Severity.NOTE, "not-linked", f"Passed over, of patients who have other data: {count} {what}.")
        for what, count in unused.items()
    ]
    return list({source.key: source for source in sources}.values()), findings


def _case(archive: _Archive, slices: list[Found], sets: list[Found], root: Path) -> Source | None:
    first = slices[0]
    # A file that is damaged beyond recognition can only be laid to a series that has its folder to itself.
    own = [home for home in {each.home for each in slices} if len(archive.series_in[home]) == 1]
    endings = {"", ".dcm", first.path.suffix.lower()}
    doubtful = [each for home in own for each in archive.unknown[home] if each.path.suffix.lower() in endings]
    members = sorted((each.path, each.header.member) for each in slices + doubtful)
    files, ct = [path for path, _ in members], tuple(members)
    key, patient = first.header.series, first.header.patient or first.header.series
    ours = sorted(
        {each.header.instance: (each.path, each.header.member) for each in sets if each.header.proposal}.values()
    )
    if not sets:
        homes = [folder for folder in first.path.parents[:2] if folder.is_relative_to(root)]
        masks = next(filter(None, map(mask_folder, homes)), None)
        return (
            Source(key, patient, masks.parent, ct, masks, files + mask_files(masks), chosen="masks") if masks else None
        )
    best, count = max(sets, key=archive.rank), len({each.header.instance for each in sets})
    header = best.header
    why = "treated" if archive.treated[header.instance] else "approved" if header.approval > 0 else "latest"
    chosen = f"{why}, of {count}" if count > 1 else why.replace("latest", "the only one")
    structures = best.path, header.member
    files += [best.path, *(path for path, _ in ours)]
    return Source(key, patient, best.path, ct, structures, files, {}, chosen, header.automatic, proposals=ours)


def _unreadable_folders(files: Sequence[Found], root: Path) -> Iterator[Source]:
    """Folders and zip files of which not even the patient is known."""
    read = {found.home for found in files if found.header.kind != UNKNOWN and found.header.patient}
    places = {
        found.home for found in files if found.path.suffix.lower() in _DICOM_ENDINGS and found.header.kind == UNKNOWN
    }
    for place in sorted(places - read):
        key = digest(place.relative_to(root).as_posix())
        yield Source(key, key, place, cause=_NO_DICOM)
