"""Matching the names that clinics give structures to those of TG-263. When unsure, there is no match."""

import re
from dataclasses import dataclass
from pathlib import Path

from neckline.anatomy.catalogue import catalogue
from neckline.anatomy.names_aliases import LONGEST_NAME, alias_key, bare_name, read_aliases
from neckline.anatomy.names_data import NoMatchError
from neckline.anatomy.names_organs import organ_name
from neckline.anatomy.names_standard import standard_name
from neckline.anatomy.names_targets import target_name

# Punctuation that changes what a name means. The first that is found gives the reason.
_MARKS = (
    (re.compile("~"), "~ marks a part of an organ"),
    (re.compile(r"\^"), "a custom suffix after ^ may change the meaning"),
    (re.compile("^_"), "a leading underscore marks an optimisation helper"),
    (re.compile(r"[+&/\\]|^-|-$"), "an operator marks an expansion or a Boolean of structures"),
    (re.compile(r"[^\w .,:()\[\]-]"), "a symbol that may change the meaning"),
)


@dataclass(frozen=True)
class NameMatch:
    standard: str | None
    reason: str


class NameMatcher:
    """`aliases` is a clinic's TOML file, which wins over the built-in rules."""

    def __init__(self, aliases: Path | None = None) -> None:
        self._aliases = {} if aliases is None else read_aliases(aliases)

    def match(self, name: str) -> str | None:
        return self.explain(name).standard

    def match_sides(self, name: str) -> list[str]:
        """As `match`, but a paired structure that is named without a side means both."""
        whole, *sides = (self.match(f"{name}{end}") for end in ("", " left", " right"))
        paired = [each for each in sides if each and each in catalogue()]
        return [whole] if whole and (whole in catalogue() or not paired) else paired

    def explain(self, name: str) -> NameMatch:
        if len(name) > LONGEST_NAME:
            return NameMatch(None, f"longer than {LONGEST_NAME} characters")
        if (key := alias_key(name)) in self._aliases:
            return NameMatch(self._aliases[key], "the clinic's alias")
        try:
            return _by_built_in_rules(" ".join(bare_name(name).split()))
        except NoMatchError as error:
            return NameMatch(None, str(error))


def _by_built_in_rules(name: str) -> NameMatch:
    if standard := standard_name(name):
        return NameMatch(standard, "a standard name")
    for mark, reason in _MARKS:
        if mark.search(name):
            raise NoMatchError(reason)
    if target := target_name(name):
        return NameMatch(target, "a target volume")
    organ, words = organ_name(name)
    typos = [f"'{word.typed}' read as '{word.text}'" for word in words if word.typed]
    return NameMatch(organ, ", ".join(typos) or "known words")
