"""Telling the sources of a combined structure set apart, by what they put before or after a name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_within import names_within
from neckline.study.layout import check_source_count, no_such_reference
from neckline.study.plan import SourcePlan, StudyPlan

_SIDES = ("l", "r", "lt", "rt", "left", "right")
_GAP = r"[\s_.:-]+"
_PUNCTUATION = " _.:-()[]"


@dataclass(frozen=True)
class Affixes:
    plan: StudyPlan
    matcher: NameMatcher
    sources: Sequence[str]  # the reference first
    overlooked: tuple[str, ...] = ()  # ways of naming, as `AI_*_v2`, that look like a source's but are no source's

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
    own = _GAP.join(map(re.escape, re.split(_GAP, source)))
    bracketed = rf"(?:{_GAP})?[(\[]{own}[)\]](?:{_GAP})?"
    prefixed = f"(?:{own}{_GAP}|{bracketed})(.+)"
    # At the end of a name, L is a side.
    return prefixed if source.casefold() in _SIDES else f"{prefixed}|(.+?)(?:{_GAP}{own}|{bracketed})"


def combined_sources(names: Iterable[str], plan: StudyPlan, matcher: NameMatcher) -> tuple[Affixes, bool]:
    """From the names of all patients. Also whether the names without an affix are the reference's."""
    names = sorted(set(names))
    named = [name for name in plan.sources if name.casefold() != plan.reference.casefold()]
    affixes = Affixes(plan, matcher, [plan.reference, *named])
    own = [rest for name in names if (rest := affixes.without(plan.reference, name))]
    unclaimed = [name for name in names if not affixes.split(name)]
    drawn = {matcher.match(name) for name in own or unclaimed} - {None}
    frames = _frames(unclaimed, matcher)
    candidates = _candidates(frames)

    def is_vendor(found: set[str]) -> bool:
        """A vendor draws much of what the reference does; the prefixes of helper structures do not."""
        return 2 * len(found & drawn) >= max(len(drawn), 1)

    inferred = [affix for affix, found in candidates.items() if is_vendor(found)]
    if not (own or named or inferred):
        raise no_such_reference(plan.reference, list(candidates))
    if unused := [source for source in named if not any(affixes.without(source, name) for name in names)]:
        raise no_such_reference(unused[0], list(candidates))
    if not named:
        owners = {found[0] for found in map(Affixes(plan, matcher, inferred).split, unclaimed) if found}
        affixes = Affixes(plan, matcher, [plan.reference, *(source for source in inferred if source in owners)])
    check_source_count([source for source in affixes.sources if not plan.source(source).leave_out])
    left = _frames((name for name in unclaimed if not affixes.split(name)), matcher)
    overlooked = tuple("*".join(frame) for frame, found in left.items() if len(found) > 1 and is_vendor(found))
    return Affixes(plan, matcher, affixes.sources, overlooked), not own


def _frames(names: Iterable[str], matcher: NameMatcher) -> dict[tuple[str, str], set[str]]:
    """The words before and after a known name, with those names. An operator, as in `Cord + 5`, is no vendor's."""
    found = defaultdict(set)
    for name in names:
        if not matcher.match(name) and re.fullmatch(rf"[\w{re.escape(_PUNCTUATION)}]+", name):
            for (start, end), standard in names_within(name, matcher).items():
                found[name[:start], name[end:]].add(standard)
    return found


def _candidates(frames: dict[tuple[str, str], set[str]]) -> dict[str, set[str]]:
    """Those that are a prefix or a suffix alone, under one spelling each."""
    found: dict[str, set[str]] = defaultdict(set)
    spellings: dict[str, str] = {}
    for frame, standards in frames.items():
        before, after = (each.strip(_PUNCTUATION) for each in frame)
        if bool(before) != bool(after) and after.casefold() not in _SIDES:
            affix = before or after
            found[spellings.setdefault(re.sub(_GAP, " ", affix.casefold()), affix)] |= standards
    return dict(sorted(found.items()))
