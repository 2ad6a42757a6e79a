"""An imported model together with its listing."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from neckline.models.bundle import read_bundle
from neckline.models.imported import ImportedModel, read_imported
from neckline.models.listing import LISTING_NAME, Listing, read_listing
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import nearest


@dataclass(frozen=True, eq=False)
class ListedModel:
    imported: ImportedModel
    listing: Listing
    sha256: str  # of both

    @property
    def name(self) -> str:
        return self.listing.name


def read_listed(folder: Path) -> ListedModel:
    """The listing's handling wins, so that a user can correct it without converting again."""
    imported, listing = read_imported(folder), read_listing(folder / LISTING_NAME)
    check_landmarks(listing)
    if listing.labels.keys() != imported.description.labels.keys():
        raise RefusedError(f"The labels in {LISTING_NAME} are not the model's. Install or import it again.")
    if listing.handling:
        imported = replace(imported, description=replace(imported.description, handling=listing.handling))
    digest = hashlib.sha256(imported.sha256.encode() + (folder / LISTING_NAME).read_bytes())
    return ListedModel(imported, listing, digest.hexdigest())


def check_landmarks(listing: Listing) -> None:
    """What a listing crops, divides or checks by must be drawn by the built-in model."""
    names = list(listing.crop.around)
    for name, part in listing.structures.items():
        names += [*filter(None, (part.down_to, part.below)), *part.clear_of]
        names += part.place.names_for(name) if part.place else []
    for name in names:
        if name not in _built_in_names():
            raise RefusedError(
                f"The listing of '{listing.name}' relies on '{name}', which the built-in model does not draw. "
                f"The nearest are {', '.join(nearest(name, _built_in_names()))}."
            )


@cache
def _built_in_names() -> list[str]:
    return read_bundle().names
