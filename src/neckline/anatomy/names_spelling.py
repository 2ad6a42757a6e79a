"""Reading a name as words: separated, in camel case, glued together or mistyped."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

from neckline.anatomy.names_data import folded
from neckline.anatomy.names_phrases import level_numerals, stems_by_phrase, written_terms
from neckline.anatomy.names_standard import SIDE_SUFFIXES
from neckline.anatomy.names_vocabulary import (
    ENGLISH,
    Word,
    last_side_words,
    listed_words,
    marker_words,
    warning_words,
)

_SHORTEST_PIECE = 4  # of a glued name
_MOST_PIECES = 5
_SHORTEST_SECOND_HALF = 3  # "Parotide S" is not "Parotides"
_SHORTEST_SWAPPED = 4  # a shorter word is never corrected
_SHORTEST_MISTYPED = 6  # a shorter word is corrected only for two swapped letters
_RUNS = re.compile(r"\d+|[^\W\d_]+")
_CAPITALS_THEN_WORD = re.compile(r"([A-Z]+)([A-Z][a-z]{3,})")
_IDEOGRAPH = re.compile("[\u3000-\u9fff]")


def words_of(name: str) -> list[Word]:
    words: list[Word] = []
    for run in _RUNS.findall(unicodedata.normalize("NFKC", name)):
        for word in _read_run(run):
            if words and (whole := _rejoined(words[-1], word)):
                words[-1] = whole
            else:
                words.append(word)
    return words


def side_of(word: Word) -> str | None:
    return word.terms[0] if word.terms and word.terms[0] in SIDE_SUFFIXES else None


@cache
def known_words() -> dict[str, Word]:
    """The listed words, and those that stand for themselves."""
    terms = {term for phrase in stems_by_phrase(sided=True) for term in phrase}
    markers = {*warning_words(), *last_side_words(), *marker_words("lookalikes"), *marker_words("links")}
    words = {text: Word(text, (text,)) for text in markers | marker_words("short_pieces")}
    words |= {text: Word(text, (text,), frozenset([ENGLISH])) for text in terms}
    return words | {text: Word(text, ()) for text in marker_words("fillers")} | listed_words()


def _rejoined(first: Word, second: Word) -> Word | None:
    """A word written in two, as in "B stem" or "Sub Mandib". A side or a numeral is never swallowed."""
    whole = known_words().get(first.text + second.text)
    if whole is None or len(second.text) < _SHORTEST_SECOND_HALF or whole.text in level_numerals():
        return None
    return None if any(map(side_of, (first, second, whole))) else whole


@lru_cache(maxsize=4096)
def _read_run(run: str) -> tuple[Word, ...]:
    """Case comes first, since "CochleaR" is not "Cochlear"."""
    by_case = tuple(word for hump in _humps(run) for word in _read_hump(hump))
    if all(word.terms is not None for word in by_case):
        return by_case
    return _spelt_right(folded(run)) or by_case


def _humps(run: str) -> list[str]:
    starts = [0, *(at for at in range(1, len(run)) if run[at - 1].islower() and run[at].isupper())]
    return [run[start:stop] for start, stop in zip(starts, [*starts[1:], len(run)], strict=True)]


def _read_hump(hump: str) -> tuple[Word, ...]:
    text = folded(hump)
    if words := _spelt_right(text):
        return words
    if (parts := _CAPITALS_THEN_WORD.fullmatch(hump)) and parts[1].lower() in known_words():
        return _read_hump(parts[1]) + _read_hump(parts[2])
    return (_corrected(text) or Word(text, None),)


def _spelt_right(text: str) -> tuple[Word, ...]:
    """One known word, or the fewest that are glued together, if that reading is the only one."""
    if text in known_words():
        return (known_words()[text],)
    splits = [split for split in _splits(text, _MOST_PIECES) if _is_safe_split(split)]
    fewest = [split for split in splits if len(split) == min(map(len, splits))]
    meanings = {tuple(term for word in split for term in word.terms or ()) for split in fewest}
    return fewest[0] if len(meanings) == 1 else ()


def _splits(text: str, pieces: int) -> Iterator[tuple[Word, ...]]:
    if not text:
        yield ()
    elif pieces:
        for length in range(1, len(text) + 1):
            if word := _pieces().get(text[:length]):
                yield from ((word, *rest) for rest in _splits(text[length:], pieces - 1))


@cache
def _pieces() -> dict[str, Word]:
    short = marker_words("short_pieces")
    return {
        text: word
        for text, word in known_words().items()
        if len(text) >= _SHORTEST_PIECE or text in short or side_of(word) or _IDEOGRAPH.match(text)
    }


def _is_safe_split(split: tuple[Word, ...]) -> bool:
    """A last l or r may be an ending instead of a side: "orbital", "retinal", the Nordic plural "nerver"."""
    if all(map(side_of, split)):
        return False
    if len(split) > 1 and split[-1].text in ("l", "r"):
        return not split[-2].text.endswith("a") and (ENGLISH in split[-2].languages or split[-2].text[-1] != "e")
    return True


def _corrected(text: str) -> Word | None:
    """The word that is one slip away, unless words of another meaning are as close."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if len(text) < _SHORTEST_SWAPPED or _IDEOGRAPH.search(text):
        return None
    close = process.extract(text, _spellings(), scorer=OSA.distance, score_cutoff=1, limit=None)
    words = [known_words()[spelling] for spelling, _, _ in close]
    likely = [word for word in words if _is_slip(text, word)]
    if not likely or len({word.terms for word in words}) > 1:
        return None
    return Word(likely[0].text, likely[0].terms, frozenset.intersection(*(word.languages for word in words)), text)


@cache
def _spellings() -> list[str]:
    return sorted(known_words())


@cache
def _correctable() -> frozenset[str]:
    """Head-and-neck words only: we do not know the look-alikes of the rest (rectus and rectum)."""
    anatomy = {text for text, word in listed_words().items() if not side_of(word)}
    meant = {term for text in anatomy for term in listed_words()[text].terms or ()}
    return frozenset(anatomy | meant | written_terms()) - level_numerals()


def _is_slip(text: str, word: Word) -> bool:
    """The first letter tells organs apart or is a marker (zCord); an added last one may be a plural or a side."""
    if word.text not in _correctable() or text[0] != word.text[0]:
        return False
    if text[:-1] == word.text and text[-1] != text[-2]:
        return False
    return len(word.text) >= _SHORTEST_MISTYPED or sorted(text) == sorted(word.text)
