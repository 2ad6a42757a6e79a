"""The node's own copies of its models, so that installing, removing or retraining one changes nothing until a start."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from neckline.models.bundle import BUILT_IN, DESCRIPTION_NAME
from neckline.models.chosen import kind_of, model_folder, read_installed
from neckline.models.imported import ImportedDescription
from neckline.models.listed import ListedModel, read_listed
from neckline.models.listing import LISTING_NAME
from neckline.models.store import installed_folders
from neckline.node.config import Config
from neckline.outcome.errors import RefusedError
from neckline.targets.learned.model import WEIGHTS_NAME, read_target_model

log = logging.getLogger(__name__)

_HELD = "models"  # in the storage folder
_INSTALLED = "installed"  # in that, those that are used because none is named


def with_held_models(config: Config) -> Config:
    """Its models are the copies. A bundle of organs needs none, since it is read whole at the start."""
    held = config.storage / _HELD
    shutil.rmtree(held, ignore_errors=True)
    try:
        for name, folder in ({} if config.models else installed_folders()).items():
            _copy_imported(read_installed(folder), held / _INSTALLED / name)
        models = tuple(_held_anatomy(model, held) for model in config.models)
        rules = tuple(
            replace(rule, target_models=tuple(_held_target(folder, held) for folder in rule.target_models))
            for rule in config.rules
        )
    except OSError as error:
        raise RefusedError(f"Cannot copy the models to the storage folder: {error.strerror}. Check it.") from error
    return replace(config, models=models, rules=rules)


def default_models(storage: Path) -> tuple[str, ...]:
    """The built-in one, and those that were installed at the start."""
    return BUILT_IN.name, *map(str, sorted((storage / _HELD / _INSTALLED).glob("*")))


def _held_anatomy(name: str, held: Path) -> str:
    folder = installed_folders().get(name.casefold()) or model_folder(name)  # never a namesake in the working folder
    if kind_of(folder) != ImportedDescription.kind:
        return str(folder.absolute())
    model = read_listed(folder)
    _copy_imported(model, copy := held / model.sha256[:16])
    return str(copy)


def _copy_imported(model: ListedModel, copy: Path) -> None:
    imported = model.imported
    _copy(imported.folder, copy, DESCRIPTION_NAME, LISTING_NAME)
    for fold in (fold for part in imported.description.configurations for fold in part.folds):
        try:
            (copy / fold.network).write_bytes(imported.network(fold))
        except RefusedError as error:
            raise RefusedError(f"The model '{model.name}' cannot be used. {error}") from error
    log.info("Using the model %s %s", model.name, model.sha256[:8])


def _held_target(folder: Path, held: Path) -> Path:
    """Named by its hash, so that a job's case tells a retrained model from the earlier one."""
    model = read_target_model(folder)
    _copy(folder, copy := held / model.sha256[:16], DESCRIPTION_NAME, WEIGHTS_NAME)
    log.info("Using the target model %s %s", model.description.name, model.sha256[:8])
    return copy


def _copy(folder: Path, copy: Path, *names: str) -> None:
    copy.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(folder / name, copy / name)
