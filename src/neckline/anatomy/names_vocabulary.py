"""Every word that we know, with what it means."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from neckline.anatomy.names_data import built_in, words_in

ENGLISH = "en"


@dataclass(frozen=True)
class Word:
    text: str
    terms: tuple[str, ...] | None  # None: a word that we do not know
    languages: frozenset[str] = frozenset()
    typed: str | None = None  # what stood in the name, if it was taken for a typo


@cache
def listed_words() -> dict[str, Word]:
    """The anatomical words of all languages, and the side words."""
    meanings: dict[str, tuple[str, ...]] = {}
    languages = defaultdict(set)
    for language, table in built_in("names_words").items():
        for meaning, spellings in table.items():
            for text in words_in(spellings):
                meanings[text] = tuple(meaning.split())
                languages[text].add(language)
    for side, spellings in built_in("names_markers")["sides"].items():
        meanings |= dict.fromkeys(words_in(spellings), (side,))
    return {text: Word(text, terms, frozenset(languages[text])) for text, terms in meanings.items()}


@cache
def marker_words(kind: str) -> frozenset[str]:
    return frozenset(words_in(built_in("names_markers")[kind]))


@cache
def warning_words() -> dict[str, str]:
    """Each word that shows a structure not to be the organ, and what it is instead."""
    table = built_in("names_markers")["not_the_organ"]
    return {text: kind for kind, spellings in table.items() for text in words_in(spellings)}


@cache
def last_side_words() -> dict[str, dict[str, str]]:
    """Each word that gives a side only at the end of a name: its side by language."""
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for language, table in built_in("names_markers")["last_sides"].items():
        for side, spellings in table.items():
            for text in words_in(spellings):
                sides[text][language] = side
    return dict(sides)
