"""Seeing and removing models."""

from dataclasses import dataclass
from pathlib import Path

from neckline.models.bundle import BUILT_IN, CARD_NAME, DESCRIPTION_NAME, TARGET_KIND, Bundle
from neckline.models.card import listed_card
from neckline.models.chosen import kind_of, model_folder, read_model
from neckline.models.listed import read_listed
from neckline.models.listing import LISTING_NAME, Listing, check_name, read_listing, shipped_listings
from neckline.models.store import downloads_folder, installed_folders, models_folder
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import settings_bytes
from neckline.outcome.staging import NEW, staging_in


@dataclass(frozen=True)
class Row:
    name: str
    state: str  # built in, installed, damaged or available
    title: str
    licence: str = ""
    download_bytes: int = 0


def list_models() -> list[Row]:
    rows = [Row(BUILT_IN.name, "built in", "Seven organs, and estimates of levels and further anatomy")]
    installed = installed_folders()
    for name, folder in installed.items():
        try:
            rows.append(_row(name, "installed", read_listed(folder).listing))
        except RefusedError as error:
            rows.append(Row(name, "damaged", str(error)))
    shipped = shipped_listings().items()
    return rows + [_row(name, "available", read_listing(path)) for name, path in shipped if name not in installed]


def model_card(model: str | Path) -> str:
    """Of any model, installed or not, or of a listing's file."""
    if path := _listing_alone(model):
        return listed_card(read_listing(path))
    folder = model_folder(model)
    card = folder / CARD_NAME
    if kind_of(folder) == TARGET_KIND and card.exists():
        return _text(card)
    found = read_model(folder)
    if not isinstance(found, Bundle):
        return listed_card(found.listing, found.imported.description)
    return _text(card) if card.exists() else f"It draws {', '.join(found.names)}.\n"


def listing_text(model: str | Path) -> str:
    path = _listing_alone(model) or model_folder(model) / LISTING_NAME
    try:
        return settings_bytes(path).decode("utf-8-sig").replace("\r\n", "\n")
    except (RefusedError, ValueError) as error:
        raise RefusedError("This model has no readable listing. Only imported models have one.") from error


def remove(name: str) -> None:
    """With any unfinished download of it. Its recorded checksum stays."""
    try:
        check_name(name := name.casefold())
    except ValueError as error:
        raise RefusedError("Give the name of an installed model, from `neckline models list`.") from error
    found = [folder for folder in (installed_folders().get(name), downloads_folder(name)) if folder and folder.exists()]
    if not found:
        raise RefusedError(f"'{name}' is not installed. `neckline models list` has the names.")
    try:
        for folder in found:
            # Moved aside first, so that no run finds half of it. Of a link, only the link goes.
            with staging_in(models_folder()) as aside:
                folder.rename(aside / NEW / name)
    except OSError as error:
        raise RefusedError(f"Cannot remove '{name}': {error.strerror}. Close what uses it.") from error


def _text(card: Path) -> str:
    return settings_bytes(card).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _listing_alone(model: str | Path) -> Path | None:
    if Path(model).suffix.casefold() == ".toml":
        return Path(model)
    name = str(model).casefold()
    is_here = name in installed_folders() or (Path(model) / DESCRIPTION_NAME).exists()
    return None if is_here else shipped_listings().get(name)


def _row(name: str, state: str, listing: Listing) -> Row:
    size = sum(file.bytes for file in listing.archive.files) if listing.archive else 0
    title = listing.title or f"{len(listing.structures)} structure(s)"
    return Row(name, state, title, listing.licence.name if listing.licence else "", size)
