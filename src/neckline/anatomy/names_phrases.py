"""Which terms make up which structure."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product

from neckline.anatomy.names_data import built_in
from neckline.anatomy.names_standard import SIDE_SUFFIXES, paired_stems, standard_names
from neckline.anatomy.names_vocabulary import listed_words

Phrase = tuple[str, ...]
"""Sorted terms. A repeat is kept, so that "Brain Brainstem" is not the brainstem."""
PLURAL = "both"


def phrase_of(terms: Iterable[str]) -> Phrase:
    listed = list(terms)
    return tuple(sorted([term for term in listed if term != PLURAL] + [PLURAL] * (PLURAL in listed)))


@cache
def stems_by_phrase(*, sided: bool) -> dict[Phrase, str]:
    """A stem is a standard name without its side."""
    if sided:
        return stems_by_phrase(sided=False) | dict(_written_phrases("with_a_side"))
    return dict(phrases())


def phrases() -> Iterator[tuple[Phrase, str]]:
    yield from _standard_phrases()
    yield from _written_phrases("structures")
    yield from _level_phrases()


@cache
def level_numerals() -> frozenset[str]:
    levels = built_in("names_structures")["levels"]
    return frozenset((roman + letter).lower() for roman in levels["numerals"] for letter in ["", *levels["letters"]])


def written_terms() -> set[str]:
    return {term for phrase, _ in _written_phrases("structures") for term in phrase}


def _expanded(pattern: str) -> Iterator[Phrase]:
    choices = [[*part.rstrip("?").split("|"), *([""] if part.endswith("?") else [])] for part in pattern.split()]
    return (phrase_of(filter(None, terms)) for terms in product(*choices))


def _written_phrases(table: str) -> Iterator[tuple[Phrase, str]]:
    for stem, patterns in built_in("names_structures")[table].items():
        yield from ((phrase, stem) for pattern in patterns for phrase in _expanded(pattern))


@cache
def _stems() -> frozenset[str]:
    sided = {stem + suffix for stem in paired_stems() for suffix in SIDE_SUFFIXES.values()}
    return paired_stems() | (standard_names() - sided)


def _standard_phrases() -> Iterator[tuple[Phrase, str]]:
    excluded = re.compile("|".join(built_in("names_structures")["only_as_written"]))
    words = listed_words()
    for stem in sorted(_stems()):
        if not excluded.search(stem):
            parts = re.sub("(?<=[a-z])(?=[A-Z])", "_", stem).lower().split("_")
            yield phrase_of(term for part in parts for term in (part in words and words[part].terms) or [part]), stem


def _level_phrases() -> Iterator[tuple[Phrase, str]]:
    levels = built_in("names_structures")["levels"]
    strong = [phrase for pattern in levels["words"] for phrase in _expanded(pattern)]
    weak = [phrase for pattern in levels["weaker_words"] for phrase in _expanded(pattern)]
    for (roman, arabic), letter in product(levels["numerals"].items(), ["", *levels["letters"]]):
        if (stem := levels["prefix"] + roman + letter) in _stems():
            for numeral in (f"{roman}{letter}", f"{roman} {letter}", f"{arabic} {letter}"):
                contexts = strong if numeral.strip().isdigit() else strong + weak
                yield from ((phrase_of([*context, *numeral.lower().split()]), stem) for context in contexts)
