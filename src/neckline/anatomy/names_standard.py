"""The names that TG-263 lists, found as written: in primary or reverse order, in any case."""

import re
from functools import cache

from neckline.anatomy.names_data import built_in

SIDE_SUFFIXES = {"left": "_L", "right": "_R"}
_DIGIT_PLACES = re.compile(r"(?:(?<=PRV)|(?<=PTV)|(?<=_))x+")


@cache
def paired_stems() -> frozenset[str]:
    table = built_in("tg263")
    return frozenset(table["paired"] + table["added"]["paired"])


@cache
def standard_names() -> frozenset[str]:
    table = built_in("tg263")
    sided = [stem + suffix for stem in paired_stems() for suffix in SIDE_SUFFIXES.values()]
    return frozenset(sided + table["single"] + table["added"]["single"])


def standard_name(name: str) -> str | None:
    """The primary name, with the digits of one such as `SpinalCord_PRV05` filled in."""
    if listed := _spellings().get(name.lower()):
        return listed
    for pattern, primary in _numbered():
        if found := pattern.fullmatch(name):
            return _DIGIT_PLACES.sub(found[1], primary)
    return None


def _both_orders(primary: str) -> tuple[str, str]:
    return primary, "_".join(reversed(primary.split("_")))


@cache
def _spellings() -> dict[str, str]:
    regular = {spelling.lower(): name for name in standard_names() for spelling in _both_orders(name)}
    return regular | {spelling.lower(): name for spelling, name in built_in("tg263")["reversed"].items()}


@cache
def _numbered() -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile(re.sub(re.escape(places[0]) + r"(?=mm|_|$)", f"([0-9]{{{len(places[0])}}})", spelling), re.I), name)
        for name in sorted(standard_names())
        if (places := _DIGIT_PLACES.search(name))
        for spelling in _both_orders(name)
    ]
