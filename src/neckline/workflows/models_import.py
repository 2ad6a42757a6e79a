"""From a trained nnU-Net's folder to a model that `contour` can use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.models.bundle import CARD_NAME
from neckline.models.card import listed_card
from neckline.models.imported import Handling, ImportedDescription, read_imported
from neckline.models.label_names import check_labels, matched_listing
from neckline.models.listed import check_landmarks, read_listed
from neckline.models.listing import (
    LISTING_NAME,
    Listing,
    check_name,
    listing_path,
    read_listing,
    shipped_listings,
)
from neckline.models.store import installed_folders, models_folder
from neckline.models.trained_folders import located, stored_orientation, unfinished_folds, unzipped
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.reading import read_object
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.workflows.models_orienting import is_guessed, set_orientation, tried_orientation
from neckline.workflows.train_preparing import need_torch

_JOB = "Converting an nnU-Net"


@dataclass(frozen=True)
class Added:
    folder: Path
    listing: Listing
    findings: tuple[Finding, ...]


def import_model(
    folders: Sequence[Path],
    out: Path | None = None,
    *,
    name: str | None = None,
    listing: str | Path | None = None,
    orientation: str | None = None,
    folds: Sequence[str] = (),
    aliases: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Added:
    """Without `out` it is installed. Without a `listing`, one is made by matching the labels' names."""
    need_torch(_JOB)
    folders, matcher = [located(Path(folder)) for folder in folders], NameMatcher(aliases)
    if listing and (name or orientation or aliases):
        raise RefusedError("A listing has its own name, orientation and label map. Change them there.")
    path = listing_path(listing) if listing else None
    if given := path and read_listing(path):
        check_landmarks(given)
    try:
        name = given.name if given else _name(name, out, folders[0])
        orientation = orientation and Handling(orientation.upper()).orientation
    except ValueError as error:
        raise RefusedError(f"Check --name and --orientation: {error}.") from error
    out = Path(out) if out else vacant_folder(name, overwrite)
    record = RunRecord("models import")
    with whole_result(out, overwrite=overwrite, inputs=folders) as folder:
        folders = [unzipped(each, folder.with_name(f"zip-{number}")) for number, each in enumerate(folders)]
        convert_into(folder, folders, name, folds, part_of(progress, 0, 0.3))
        record.findings += [] if folds else unfinished_folds(folders)

        def listing_text() -> bytes:
            own = read_imported(folder).description
            return path.read_bytes() if path else matched_listing(own, matcher, _regions(own, folders[0])).encode()

        if not orientation and is_guessed(folder, path):
            if given:
                check_labels(given, read_imported(folder).description.labels)  # refuses before the long trial
            set_orientation(folder, (stored := stored_orientation(folders[0])) or Handling.orientation)
            (folder / LISTING_NAME).write_bytes(listing_text())
            orientation, finding = tried_orientation(folder, stored, part_of(progress, 0.3, 1))
            record.findings.append(finding)
        if orientation:
            set_orientation(folder, orientation)
        written = finish(folder, listing_text(), record, is_matched=not path)
    return Added(out, written, tuple(record.findings))


def vacant_folder(name: str, overwrite: bool) -> Path:
    """Where a model of this name is installed. All that can be refused before the long work is refused here."""
    need_torch(_JOB)
    if name in installed_folders() and not overwrite:
        raise RefusedError(f"'{name}' is installed already. Add --overwrite to replace it.")
    try:
        models_folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RefusedError(f"Cannot make {models_folder()}: {error.strerror}. Set NECKLINE_MODELS.") from error
    return models_folder() / name


def convert_into(folder: Path, sources: list[Path], name: str, folds: Sequence[str], progress: Progress) -> None:
    # Imported late: it loads PyTorch.
    from neckline.train.nnunet.convert import convert

    convert(sources, folder, name=name, folds=folds or None, progress=progress)


def finish(folder: Path, listing_text: bytes, record: RunRecord, *, is_matched: bool = False) -> Listing:
    """Put the listing, the card and the record beside the converted networks."""
    (folder / LISTING_NAME).write_bytes(listing_text)
    if not is_matched:
        record.findings += check_labels(read_listing(folder / LISTING_NAME), read_imported(folder).description.labels)
    model = read_listed(folder)
    (folder / CARD_NAME).write_text(listed_card(model.listing, model.imported.description), encoding="utf-8")
    record.models = [{"name": model.name, "sha256": model.sha256}]
    record.write(folder)
    return model.listing


def _regions(model: ImportedDescription, source: Path) -> dict[str, list[int]]:
    """Inner regions are painted over outer ones, so an outer one is several labels."""
    labels = read_object(source / "dataset.json")["labels"] if model.regions else {}
    return {name: list(map(int, ids)) for name, ids in labels.items() if isinstance(ids, list)}


def _name(given: str | None, out: Path | None, folder: Path) -> str:
    """nnU-Net names the data set in the folder above `trainer__plans__configuration`."""
    named = Path(out or folder).resolve()
    text = named.stem if named.is_file() else named.parent.name if not out and "__" in named.name else named.name
    name = given.casefold() if given else re.sub(r"[^a-z0-9]+", "-", text.casefold()).strip("-")[:48]
    check_name(name)
    if name in shipped_listings():
        raise ValueError(f"'{name}' is the name of an open model; if this is that model, give --listing {name}")
    return name
