"""Reading files that people edit into validated dataclasses."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from neckline.outcome.errors import RefusedError
from neckline.outcome.reading import read_bytes

T = TypeVar("T")
MAX_SETTINGS_BYTES = 4_000_000
_LONGEST_CAUSE = 600
# tomllib's time and memory grow with the square of the number of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_PLAIN_CAUSES = {"unexpected_keyword_argument": "unknown setting", "tuple_type": "write a list, in square brackets"}


class Strict:
    """Base of a settings dataclass: a misspelt key is an error, not a silent default."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


def read_toml(path: Path, kind: type[T]) -> T:
    """`kind` is a dataclass, whose `__post_init__` may raise ValueError to refuse a value."""
    try:
        text = settings_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RefusedError(f"{path.name} is not text in UTF-8. Save it with the encoding UTF-8.") from error
    return validated(parsed_toml(re.sub(r"\r\n?", "\n", text), path.name), kind, path.name)


def settings_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise RefusedError(f"{path.name} is over {MAX_SETTINGS_BYTES // 10**6} MB, so it is not a settings file.")
        return read_bytes(path)
    except OSError as error:
        raise RefusedError(f"Cannot read {path.name}: {error.strerror}. Check the path.") from error


def parsed_toml(text: str, source: str) -> dict[str, Any]:
    too_deep = RefusedError(f"{source} is nested too deeply for a settings file. Check that it is the right file.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise too_deep from error
    except ValueError as error:
        unseen = " It holds no-break spaces, as text from a web page does." * ("\xa0" in text)
        cause = f"{source} is not valid TOML: {_brief(str(error))}.{unseen}"
        raise RefusedError(f"{cause} Correct it and run again.") from error


def shipped_or_own(name_or_path: str | Path, folder: Path, what: str) -> Path:
    shipped = {path.stem: path for path in folder.glob("*.toml")}
    if str(name_or_path) not in shipped and not Path(name_or_path).is_file():
        raise RefusedError(f"There is no such {what}. Give a TOML file, or one of {', '.join(sorted(shipped))}.")
    return shipped.get(str(name_or_path), Path(name_or_path))


def validated(content: Mapping[str, Any], kind: type[T], source: str) -> T:
    # Imported late: training from a pack runs on machines without pydantic.
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        raise RefusedError(f"{source}: {'; '.join(map(_explained, error.errors()[:3]))}.") from error


def _explained(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    cause = _PLAIN_CAUSES.get(fault["type"], fault["msg"]).removeprefix("Value error, ")
    return _brief(f"at {place}: {cause}" if place else cause)


def _brief(cause: str) -> str:
    """It may quote a key or a value of any length."""
    half = _LONGEST_CAUSE // 2
    return cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:half]} ... {cause[-half:]}"


def nearest(typed: str, known: Sequence[str]) -> list[str]:
    """The few that a user most likely meant."""
    from rapidfuzz import process

    return [name for name, *_ in process.extract(typed, known, processor=str.lower, limit=3)]
