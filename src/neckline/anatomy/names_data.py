"""The built-in knowledge about names, and the one spelling in which it is compared."""

import tomllib
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

# Letters that Unicode does not split into a base and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "æ": "ae", "œ": "oe"})


@cache
def built_in(name: str) -> dict[str, Any]:
    """Tests check these files, so a run does not pay for validating them."""
    return tomllib.loads((Path(__file__).parent / "data" / f"{name}.toml").read_text(encoding="utf-8"))


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def words_in(text: str) -> list[str]:
    return folded(text).split()


class NoMatchError(Exception):
    """A name that gets no standard name. The message says why."""
