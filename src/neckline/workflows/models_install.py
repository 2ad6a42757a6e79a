"""From a published archive to an installed model."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from neckline.io.download import bytes_at_hand, check_address, download
from neckline.models.listed import check_landmarks
from neckline.models.listing import Archive, Listing, Published, listing_path, read_listing
from neckline.models.store import CHECKSUMS_NAME, downloads_folder, record_checksums, recorded_checksums
from neckline.models.unpacking import BadArchiveError, check_space, unpack
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.workflows.models_import import Added, convert_into, finish, vacant_folder

_UNPACKED_TIMES = 2.2  # the archive's size: once unpacked, and once converted


def install(
    model: str | Path,
    accept: Callable[[Listing], bool],
    *,
    source: Path | None = None,
    folds: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Added:
    """`model` is an open model's name or a listing's file. `accept` is asked about its licence before any download.

    With `source`, the published files or their folder, no connection is opened.
    """
    path = listing_path(model)
    listing = read_listing(path)
    check_landmarks(listing)
    if (archive := listing.archive) is None:
        raise RefusedError(f"{path.name} has no [archive]. For a folder of weights, use `neckline models import`.")
    if not set(folds) <= set(published := [str(fold) for fold in archive.folds]):
        raise RefusedError(f"The folds of '{listing.name}' are {', '.join(published)}.")
    out, work = vacant_folder(listing.name, overwrite), downloads_folder(listing.name)
    volumes = _carried(archive, Path(source)) if source else _to_download(archive, work)
    recorded, record = recorded_checksums(), RunRecord("models install")
    if not accept(listing):
        raise RefusedError("The licence was not accepted, so nothing was installed. --accept-licence accepts it.")
    with whole_result(out, overwrite=overwrite) as folder:
        shutil.rmtree(work / "unpacked", ignore_errors=True)
        (work / "unpacked").mkdir(parents=True)
        try:
            _fetch(archive, volumes, work, part_of(progress, 0, 0.6))
            progress("Checking", 0.6)
            sha256 = {
                file.address: _checked(file, at, recorded) for file, at in zip(archive.files, volumes, strict=True)
            }
            folds = list(dict.fromkeys(folds)) or published
            folders = unpack(volumes, archive.folders, folds, work / "unpacked", part_of(progress, 0.65, 0.7))
            convert_into(folder, folders, listing.name, listing.handling, folds, part_of(progress, 0.7, 1))
        except BadArchiveError:
            if not source:
                shutil.rmtree(work, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(work / "unpacked", ignore_errors=True)
        new = {f.address: sha256[f.address] for f in archive.files if not f.sha256 and f.address not in recorded}
        record.inputs = {file.name: {"sha256": sha256[file.address]} for file in archive.files}
        record.findings = [_first_use()] if new else []
        finish(folder, path.read_bytes(), record)
        if new:
            record_checksums(new)
    shutil.rmtree(work, ignore_errors=True)
    return Added(out, listing, tuple(record.findings))


def _carried(archive: Archive, source: Path) -> list[Path]:
    """A file that is given itself may have been renamed, as browsers do."""
    if not source.exists():
        raise RefusedError("--from names no file or folder. Check the path.")
    if source.is_file():
        paths = [source.with_suffix(Path(file.name).suffix) for file in archive.files]
        paths = paths if len(paths) > 1 else [source]
    else:
        paths = [source / file.name for file in archive.files]
    for file, path in zip(archive.files, paths, strict=True):
        if not path.is_file():
            raise RefusedError(f"{path.name} is not in that folder. Fetch it from {file.address}")
    return paths


def _to_download(archive: Archive, work: Path) -> list[Path]:
    for file in archive.files:
        check_address(file.address)
    return [work / _address_key(file) / file.name for file in archive.files]


def _address_key(file: Published) -> str:
    """Releases under different licences can share a file name."""
    return hashlib.sha256(file.address.encode()).hexdigest()[:12]


def _fetch(archive: Archive, volumes: list[Path], work: Path, progress: Progress) -> None:
    total, done = sum(file.bytes for file in archive.files), 0
    missing = [(file, path) for file, path in zip(archive.files, volumes, strict=True) if not path.exists()]
    check_space(work, _UNPACKED_TIMES * total + sum(max(f.bytes - bytes_at_hand(path), 0) for f, path in missing))
    for file, path in missing:
        path.parent.mkdir(exist_ok=True)
        download(file.address, path, file.bytes, part_of(progress, done / total, (done + file.bytes) / total))
        done += file.bytes


def _checked(file: Published, path: Path, recorded: dict[str, str]) -> str:
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if file.sha256 and found != file.sha256.lower():
        raise BadArchiveError(
            f"{path.name} is not the file that its listing describes: its SHA-256 is {found}. Fetch it again. If that "
            "gives the same, the file was replaced: ask its authors."
        )
    if not file.sha256 and found != recorded.get(file.address, found):
        raise BadArchiveError(
            f"{path.name} differs from the file that was first installed from its address. If its authors replaced "
            f"it and you trust that, delete its line from {CHECKSUMS_NAME} in the models folder."
        )
    return found


def _first_use() -> Finding:
    message = "No checksum is published for this file. Its own was recorded, and later installations must match it."
    return Finding(Severity.NOTE, "checksum-recorded", message)
