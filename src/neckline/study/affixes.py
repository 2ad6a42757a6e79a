"""Telling the sources of a combined structure set apart, by what they put before or after a name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from neckline.anatomy.names import NameMatcher
from neckline.study.layout import check_source_count, no_such_reference
from neckline.study.plan import SourcePlan, StudyPlan

_SIDES = ("l", "r", "lt", "rt")
_GAP = r"[\s_.:-]+"


@dataclass(frozen=True)
class Affixes:
    plan: StudyPlan
    matcher: NameMatcher
    sources: Sequence[str]  # the reference first

    def without(self, source: str, name: str) -> str | None:
        """The name without the source's affixes, which by default are its own name; None if it has none."""
        found = re.fullmatch(_pattern(source, self.plan.source(source)), name, re.IGNORECASE)
        if found is None:
            return None
        rest, whole = found[found.lastindex or 0].strip(" _"), self.matcher.match(name)
        # `L_Cochlea` is the left one, not model L's; but `M_Esophagus` is model M's, not the middle part.
        is_sided = bool(whole) and name[: name.find(rest)].strip(" _.:-").casefold() in _SIDES
        return None if is_sided or (whole and not self.matcher.match(rest)) else rest

    def split(self, name: str) -> tuple[str, str] | None:
        """The source with the longest affix that fits, and the rest."""
        found = [(source, rest) for source in self.sources if (rest := self.without(source, name))]
        return min(found, key=lambda pair: len(pair[1]), default=None)


def _pattern(source: str, plan: SourcePlan) -> str:
    if plan.prefix or plan.suffix:
        return f"{re.escape(plan.prefix)}(.+){re.escape(plan.suffix)}"
    prefixed = f"{re.escape(source)}{_GAP}(.+)"
    # At the end of a name, L is a side.
    return prefixed if source.casefold() in _SIDES else f"{prefixed}|(.+?){_GAP}{re.escape(source)}"


def combined_sources(names: Iterable[str], plan: StudyPlan, matcher: NameMatcher) -> tuple[Affixes, bool]:
    """From the names of all patients. Also whether the names without an affix are the reference's."""
    names = sorted(set(names))
    named = [name for name in plan.sources if name.casefold() != plan.reference.casefold()]
    affixes = Affixes(plan, matcher, [plan.reference, *named])
    own = [rest for name in names if (rest := affixes.without(plan.reference, name))]
    unclaimed = [name for name in names if not affixes.split(name)]
    drawn = {matcher.match(name) for name in own or unclaimed} - {None}
    candidates = _candidates(unclaimed, matcher)
    # A vendor draws much of what the reference does; the prefixes of helper structures do not.
    inferred = [affix for affix, found in candidates.items() if 2 * len(found & drawn) >= max(len(drawn), 1)]
    if not (own or named or inferred):
        raise no_such_reference(plan.reference, list(candidates))
    affixes = Affixes(plan, matcher, [*affixes.sources, *([] if named else inferred)])
    if unused := [source for source in named if not any(affixes.without(source, name) for name in names)]:
        raise no_such_reference(unused[0], list(candidates))
    check_source_count([source for source in affixes.sources if not plan.source(source).leave_out])
    return affixes, not own


def _candidates(names: Iterable[str], matcher: NameMatcher) -> dict[str, set[str | None]]:
    """First and last words that leave a known name when they are taken off, with those names."""
    found: dict[str, set[str | None]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for name in names:
        if not matcher.match(name):
            for pattern in (f"(?P<affix>[^\\W_]+){_GAP}(?P<rest>.+)", f"(?P<rest>.+?){_GAP}(?P<affix>[^\\W_]+)"):
                if (parts := re.fullmatch(pattern, name)) and (standard := matcher.match(parts["rest"])):
                    found[spellings.setdefault(parts["affix"].casefold(), parts["affix"])].add(standard)
    return dict(sorted(found.items()))
