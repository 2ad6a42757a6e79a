"""The models of one run, and the order in which they are asked for a structure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from neckline.models.bundle import BUILT_IN, DESCRIPTION_NAME, Bundle, read_bundle
from neckline.models.imported import IMPORTED_FORMAT, ImportedDescription
from neckline.models.listed import ListedModel, read_listed
from neckline.models.listing import BUILT_IN_RANK, LISTING_NAME, shipped_listings
from neckline.models.store import installed_folders
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_object


@dataclass(frozen=True, eq=False)
class Chosen:
    models: tuple[Bundle | ListedModel, ...]
    by_rank: bool = False  # else in the order given

    @property
    def bundles(self) -> list[Bundle]:
        return [model for model in self.models if isinstance(model, Bundle)]

    @property
    def listed(self) -> list[ListedModel]:
        return [model for model in self.models if isinstance(model, ListedModel)]

    @cached_property
    def built_in(self) -> Bundle:
        """It places and checks the imported models, chosen or not."""
        own = read_bundle()
        return next((bundle for bundle in self.bundles if bundle.sha256 == own.sha256), own)

    @property
    def with_fallback(self) -> list[Bundle]:
        return self.bundles if any(each is self.built_in for each in self.bundles) else [*self.bundles, self.built_in]

    def listed_names(self, *, on_request: bool = True) -> list[str]:
        """To name a model that has all its structures on request is to request them."""
        names: list[str] = []
        for structures in (model.listing.structures for model in self.listed):
            usual = [name for name, part in structures.items() if on_request or not part.on_request]
            names += usual if usual or self.by_rank else structures
        return list(dict.fromkeys(names))

    def never_estimated(self) -> set[str]:
        """The imported structures for which no estimate can stand in, and that no estimate divides."""
        divided = [name for model in self.listed for name, part in model.listing.structures.items() if part.is_divided]
        return set(self.listed_names()) - {*divided, *self.built_in.names} if self.listed else set()

    def sources(self, name: str) -> list[ListedModel]:
        """The imported models that come before every bundle's network for this structure, the best first."""
        having = [model for model in self.models if name in _predicted(model)]
        if self.by_rank:
            having.sort(key=lambda model: BUILT_IN_RANK if isinstance(model, Bundle) else model.listing.rank_of(name))
        before = []
        for model in having:
            if isinstance(model, Bundle):
                break
            before.append(model)
        return before


def choose(asked: Sequence[Path | str]) -> Chosen:
    """Each is `built-in`, a folder, or an installed model's name. None means all that there are."""
    if asked:
        folders = {folder.resolve(): folder for folder in map(model_folder, asked)}
        chosen = Chosen(tuple(map(read_model, folders.values())))
    else:
        chosen = Chosen((read_bundle(), *map(read_installed, installed_folders().values())), by_rank=True)
    names = [model.name for model in chosen.listed] + [bundle.description.name for bundle in chosen.bundles]
    if repeated := [model.name for model in chosen.listed if names.count(model.name) > 1]:
        raise RefusedError(f"Two models are named '{repeated[0]}'. Change the name in one's {LISTING_NAME}.")
    _check_spellings(chosen)
    return chosen


def _check_spellings(chosen: Chosen) -> None:
    """Planning systems ignore letter case."""
    spelt = {name.casefold(): name for bundle in chosen.bundles for name in bundle.names}
    for model in chosen.listed:
        for name in model.listing.structures:
            if (other := spelt.setdefault(name.casefold(), name)) != name:
                raise RefusedError(
                    f"The model '{model.name}' draws '{name}', and another draws '{other}'. Spell them alike, or "
                    f"rename one, in {model.imported.folder / LISTING_NAME}"
                )


def model_folder(model: Path | str) -> Path:
    if str(model) == BUILT_IN.name:
        return BUILT_IN
    if (Path(model) / DESCRIPTION_NAME).exists():
        return Path(model)
    name = str(model).casefold()
    if folder := installed_folders().get(name):
        return folder
    if name in shipped_listings():
        raise RefusedError(f"'{name}' is not installed. Run: neckline models install {name}")
    if not Path(model).exists():
        raise RefusedError(f"'{Path(model).name}' is no model's folder or name. `neckline models list` has the names.")
    return Path(model)


def read_model(folder: Path) -> Bundle | ListedModel:
    return read_listed(folder) if kind_of(folder) == ImportedDescription.kind else read_bundle(folder)


def read_installed(folder: Path) -> ListedModel:
    try:
        return read_listed(folder)
    except RefusedError as error:
        raise RefusedError(
            f"The installed model '{folder.name}' cannot be used. {error} "
            f"To do without it, run: neckline models remove {folder.name}"
        ) from error


def _predicted(model: Bundle | ListedModel) -> Collection[str]:
    return model.description.names if isinstance(model, Bundle) else model.listing.structures


def kind_of(folder: Path) -> str | None:
    """None for a bundle of the usual kind, and for whatever `read_bundle` will refuse with the cause."""
    try:
        content = read_object(folder / DESCRIPTION_NAME)
        return str(content["kind"]) if content["format"] == IMPORTED_FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
