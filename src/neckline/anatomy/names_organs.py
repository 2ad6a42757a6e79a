"""From the words of a name to an organ or a nodal level, with its side."""

import re

from neckline.anatomy.names_data import NoMatchError
from neckline.anatomy.names_phrases import PLURAL, level_numerals, phrase_of, stems_by_phrase
from neckline.anatomy.names_spelling import side_of, words_of
from neckline.anatomy.names_standard import SIDE_SUFFIXES, paired_stems, standard_names
from neckline.anatomy.names_vocabulary import Word, last_side_words, marker_words, warning_words

_L_AND_NUMBER = re.compile(r"(?<![^\W\d_])l\d", re.IGNORECASE)


def organ_name(name: str) -> tuple[str, list[Word]]:
    """The standard name, and the words that led to it."""
    words = _without_links(words_of(name))
    side, rest = _side_and_rest(words)
    stem = _stem(rest, sided=side is not None)
    if stem is None:
        raise NoMatchError(_why_unknown(rest))
    if _is_difference(name):
        raise NoMatchError("one structure minus another")
    if _L_AND_NUMBER.search(name):
        raise NoMatchError("L before a number may mean level or lumbar")
    if side and any(PLURAL in (word.terms or ()) for word in rest):
        raise NoMatchError("a plural with one side")
    return _with_side(stem, side), words


def _without_links(words: list[Word]) -> list[Word]:
    inner = [word for word in words[1:-1] if word.text not in marker_words("links")]
    return [words[0], *inner, words[-1]] if len(words) > 2 else words


def _side_and_rest(words: list[Word]) -> tuple[str | None, list[Word]]:
    sides = [side for word in words if (side := side_of(word))]
    rest = [word for word in words if not side_of(word)]
    if len(sides) > 1:
        raise NoMatchError("more than one side")
    if sides:
        return sides[0], rest
    if len(rest) > 1 and _stem(rest, sided=False) is None and (side := _last_side(rest[:-1], rest[-1])):
        return side, rest[:-1]
    return None, rest


def _last_side(before: list[Word], last: Word) -> str | None:
    # "Nivel II I" and "Nivå II V" may be ranges of levels.
    if last.text in level_numerals() and any(word.text in level_numerals() or word.text.isdigit() for word in before):
        return None
    languages = {"any"}.union(*(word.languages for word in before))
    sides = {side for language, side in last_side_words().get(last.text, {}).items() if language in languages}
    return sides.pop() if len(sides) == 1 else None


def _stem(words: list[Word], *, sided: bool) -> str | None:
    if any(word.terms is None for word in words):
        return None
    return stems_by_phrase(sided=sided).get(phrase_of(term for word in words for term in word.terms or ()))


def _is_difference(name: str) -> bool:
    """A hyphen mostly separates words, but "Larynx-Supraglottis" has a whole structure on each side."""
    if " " not in name and len(words_of(name)) == 1:  # "Brain-Stem"
        return False
    parts = [[word for word in words_of(part) if not side_of(word)] for part in name.split("-")]
    subtracted = any(len(part) == 1 and part[0].text in marker_words("subtracted") for part in parts[1:])
    return subtracted + sum(_stem(part, sided=False) is not None for part in parts) > 1


def _with_side(stem: str, side: str | None) -> str:
    if side is None:
        if stem not in standard_names():
            raise NoMatchError(f"{stem} needs a side")
        return stem
    if stem not in paired_stems():
        raise NoMatchError(f"{stem} has no sides, so this may be a part of it")
    return stem + SIDE_SUFFIXES[side]


def _why_unknown(words: list[Word]) -> str:
    for word in words:
        if word.text in warning_words():
            return f"'{word.text}' marks {warning_words()[word.text]}"
    if any(word.text.isdigit() for word in words):
        return "a number may be a margin or a copy"
    if unknown := [word.text for word in words if word.terms is None]:
        return f"'{unknown[0]}' is not a known word"
    return "these words name no single standard structure"
