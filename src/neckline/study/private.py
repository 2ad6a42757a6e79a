"""The part of a study folder that is not passed around: who the patients are, their contours, and ratings."""

import json
from pathlib import Path
from typing import Any

from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_object
from neckline.outcome.whole import replacing

PRIVATE = "private"
FORMAT = 1


def private_folder(out: Path) -> Path:
    """Created for its owner alone. It is no part of the recorded result, so `--overwrite` leaves it in place."""
    out.mkdir(parents=True, exist_ok=True)
    (out / PRIVATE).mkdir(mode=0o700, exist_ok=True)
    return out / PRIVATE


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as beside, beside.open("w", encoding="utf-8") as stream:
        json.dump({"format": FORMAT, **content}, stream)


def read_json(path: Path) -> dict[str, Any] | None:
    """None if there is no such file."""
    try:
        content = read_object(path)
        version = content.pop("format")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError) as error:
        raise RefusedError(
            f"{path.name} in the study's {PRIVATE} folder is damaged or another user's. Restore it from a backup, "
            "or run the study into a new folder."
        ) from error
    if version != FORMAT:
        raise RefusedError(f"{path.name} in the study's {PRIVATE} folder is from a newer neckline. Upgrade.")
    return content
