"""What the physician states about a case. What is not stated is unknown, which is never the same as no."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names import NameMatcher
from neckline.outcome.errors import RefusedError

NO_INVASION = "none"
_ANSWERS = {"yes": True, "no": False, "unknown": None}


@dataclass(frozen=True)
class Staging:
    site: str  # empty, like `t`, only for a learned target
    t: int | None
    n: str | None = None  # 0, 1, 2, 2a, 2b, 2c or 3
    ene: bool | None = None  # extranodal extension
    invaded: frozenset[str] | None = None  # standard names of structures, and the protocol's own places


def t_category(text: str | int | None) -> int:
    found = _category("T", text, r"([1-4])[a-c]?")
    if found is None:
        raise RefusedError(
            f"The T category {'is missing' if text is None else f'{text!r} is not 1 to 4'}, and the targets depend on "
            "it. Give --t-category 1, 2, 3 or 4. There are no rules for an unknown primary."
        )
    return int(found)


def n_category(text: str | int | None) -> str | None:
    if text is None or _category("N", text, "(x|unknown)"):
        return None
    if (found := _category("N", text, r"(0|1|2[a-c]?|3(?=[ab]?$))[ab]?")) is None:
        raise RefusedError(f"{text!r} is no N category. Give 0, 1, 2, 2a, 2b, 2c or 3, or leave it out.")
    return found


def _category(letter: str, text: str | int | None, pattern: str) -> str | None:
    parts = re.fullmatch(rf"(?:([cpyr]*){letter.lower()})? ?{pattern}", str(text).strip().lower())
    if parts and set(parts[1] or "") - {"c"}:
        raise RefusedError(
            f"{text!r} is a category after surgery or other treatment. The rules hold for an untreated neck only."
        )
    return parts[2] if parts else None


def yes_no_unknown(text: str | bool | None, option: str) -> bool | None:
    if not isinstance(text, str):
        return text
    if text.strip().lower() not in _ANSWERS:
        raise RefusedError(f"{option} takes yes, no or unknown.")
    return _ANSWERS[text.strip().lower()]


def chosen_site(text: str | None, sites: Sequence[str], whose: str = "This protocol") -> str:
    site = {spelt(site): site for site in sites}.get(spelt(text)) if text else sites[0] if len(sites) == 1 else None
    if site is None:
        raise RefusedError(f"{whose} needs --site with one of: {', '.join(sites)}.")
    return site


def invaded_names(texts: Sequence[str], places: Collection[str], matcher: NameMatcher) -> frozenset[str] | None:
    """None if nothing was stated. A paired structure without a side means both."""
    words = [word.strip() for text in texts for word in re.split("[,;]", text) if word.strip()]
    if not words or list(map(spelt, words)) == ["unknown"]:
        return None
    if NO_INVASION in map(spelt, words):
        if len(words) > 1:
            raise RefusedError(f"--invaded {NO_INVASION} does not go with a list of what is invaded.")
        return frozenset()
    found: set[str] = set()
    for word in words:
        names = {place for place in places if spelt(place) == spelt(word)}
        names = names or set(matcher.match_sides(word)) & catalogue().keys()
        if not names:
            known = f", or one of {', '.join(places)}" if places else ""
            raise RefusedError(f"--invaded '{word}' is not known. Give a structure, such as clivus{known}.")
        found |= names
    return frozenset(found)


def spelt(text: str) -> str:
    return re.sub(r"[ _]+", "-", text.strip().lower())
