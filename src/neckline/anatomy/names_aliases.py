"""A clinic's own names for structures."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from neckline.anatomy.names_data import NoMatchError
from neckline.anatomy.names_spelling import side_of, words_of
from neckline.anatomy.names_standard import SIDE_SUFFIXES, paired_stems, standard_name, standard_names
from neckline.anatomy.names_targets import target_name
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, read_toml

NO_MATCH = "-"
LONGEST_NAME = 128  # DICOM allows 64 characters
_ESTIMATE_MARKER = re.compile(r"\^[eE]?$")


@dataclass(frozen=True)
class AliasFile(Strict):
    aliases: dict[str, str]
    format: Literal[1] = 1


def bare_name(name: str) -> str:
    """Without surrounding space or the marker of an estimate."""
    return _ESTIMATE_MARKER.sub("", unicodedata.normalize("NFKC", name).strip()).rstrip()


def alias_key(name: str) -> str:
    """Spaces and underscores are alike. A hyphen is not, since it may be a minus."""
    return re.sub(r"[\s_]+", "_", bare_name(name).casefold())


def read_aliases(path: Path) -> dict[str, str | None]:
    """The standard name, or None for no match, by `alias_key`."""
    meanings: dict[str, str | None] = {}
    spellings: dict[str, str] = {}
    for alias, wanted in read_toml(path, AliasFile).aliases.items():
        try:
            meaning = _checked_meaning(alias, wanted.strip())
        except ValueError as error:
            raise RefusedError(f"{path.name}: at {alias[:LONGEST_NAME]!r}: {error}") from error
        key = alias_key(alias)
        if meanings.setdefault(key, meaning) != meaning:
            raise RefusedError(
                f"{path.name}: {spellings[key]!r} and {alias!r} are the same name, but one means "
                f"{meanings[key] or NO_MATCH} and the other {meaning or NO_MATCH}. Remove one."
            )
        spellings[key] = alias
    return meanings


def _checked_meaning(alias: str, wanted: str) -> str | None:
    if not 0 < len(alias_key(alias)) <= LONGEST_NAME:
        raise ValueError(f"a name has 1 to {LONGEST_NAME} characters. Correct it.")
    if wanted == NO_MATCH:
        return None
    meaning = _as_standard(wanted)
    sides = {side for word in words_of(alias) if (side := side_of(word))}
    meant = {
        side for side, suffix in SIDE_SUFFIXES.items() if meaning.removesuffix(suffix) in paired_stems() - {meaning}
    }
    if len(sides) == 1 and meant and sides != meant:
        raise ValueError(f"the name says {sides.pop()}, but {meaning} is on the other side. Correct the side.")
    return meaning


def _as_standard(wanted: str) -> str:
    from rapidfuzz import fuzz, process

    with suppress(NoMatchError):
        if meaning := standard_name(wanted) or target_name(wanted):
            return meaning
    shown = wanted[:LONGEST_NAME]
    close = process.extract(shown, sorted(standard_names()), scorer=fuzz.ratio, processor=str.lower, score_cutoff=60)
    hint = f" (close: {', '.join(name for name, _, _ in close[:3])})" if close else ""
    raise ValueError(f'{shown!r} is not a TG-263 name{hint}. Write "your name" = "standard name", or "-" for no match.')
