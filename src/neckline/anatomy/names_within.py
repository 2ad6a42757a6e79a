"""Known names inside longer ones, such as the brainstem in `AI Rad Brainstem`."""

import re

from neckline.anatomy.names import NameMatcher

_MOST_WORDS = 6


def names_within(name: str, matcher: NameMatcher) -> dict[tuple[int, int], str]:
    """The standard name of each run of words that is no part of a longer match, by its start and end."""
    words = list(re.finditer(r"[^\W_]+", name))
    found: dict[tuple[int, int], str] = {}
    reached = 0
    for number, first in enumerate(words):
        for last in reversed(words[number : number + _MOST_WORDS]):
            if last.end() > reached and (standard := matcher.match(name[first.start() : last.end()])):
                found[first.start(), last.end()], reached = standard, last.end()
    return found
