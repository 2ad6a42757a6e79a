"""The folder of a user's installed models, and the checksums that were recorded there."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path

from neckline.models.bundle import DESCRIPTION_NAME
from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_object
from neckline.outcome.settings import Strict, validated
from neckline.outcome.whole import replacing

FOLDER_VARIABLE = "NECKLINE_MODELS"
CHECKSUMS_NAME = "checksums.json"


@dataclass(frozen=True)
class _Checksums(Strict):
    format: Literal[1]
    sha256: dict[str, str]  # by address


def models_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_data_path("neckline", appauthor=False) / "models")


def downloads_folder(name: str) -> Path:
    return models_folder() / ".downloads" / name


def installed_folders() -> dict[str, Path]:
    found = sorted(path.parent for path in models_folder().glob(f"*/{DESCRIPTION_NAME}"))
    return {folder.name: folder for folder in found if not folder.name.startswith(".")}


def recorded_checksums() -> dict[str, str]:
    """They outlast the model, so that installing it again is held to the same file."""
    try:
        content = read_object(models_folder() / CHECKSUMS_NAME)
        if content["format"] > 1:
            raise RefusedError(f"{CHECKSUMS_NAME} is from a later release. Upgrade neckline.")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"{CHECKSUMS_NAME} in the models folder is damaged. Repair or delete it.") from error
    return validated(content, _Checksums, CHECKSUMS_NAME).sha256


def record_checksums(sha256: Mapping[str, str]) -> None:
    content = asdict(_Checksums(1, {**recorded_checksums(), **sha256}))
    with replacing(models_folder() / CHECKSUMS_NAME, private=False) as path:
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
