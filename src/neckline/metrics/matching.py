"""Which structure of a test set is measured against which of the reference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.geometry import Structure, StructureSet
from neckline.outcome.errors import RefusedError


@dataclass(frozen=True, eq=False)
class Match:
    name: str  # TG-263's if there is one
    reference: Structure | None
    test: Structure | None
    ambiguous: bool = False  # it shares its name with another of its set, and is not the one that was paired
    guessed: bool = False  # paired only because each set holds nothing else


def matches(
    reference: StructureSet, test: StructureSet, matcher: NameMatcher, chosen: Sequence[tuple[str, str]] = ()
) -> list[Match]:
    """Every structure of both sets, in the reference's order. `chosen` pairs names whatever they mean."""
    found = []
    for reference_name, test_name in chosen:
        ours, theirs = _named(reference, reference_name, "reference"), _named(test, test_name, "test")
        found.append(Match(matcher.match(ours.name) or ours.name, ours, theirs))
    taken = {structure for match in found for structure in (match.reference, match.test)}
    groups: dict[str, tuple[list[Structure], list[Structure]]] = defaultdict(lambda: ([], []))
    for side, structures in enumerate((reference, test)):
        for structure in (each for each in structures if each not in taken):
            groups[alias_key(matcher.match(structure.name) or structure.name)][side].append(structure)
    if len(reference) == len(test) == 1 and len(groups) == 2:
        (ours,), (theirs,) = reference, test
        standard = matcher.match(ours.name), matcher.match(theirs.name)
        if not all(standard):  # two different standard names are two different organs
            return [Match(standard[0] or standard[1] or ours.name, ours, theirs, guessed=True)]
    for references, tests in groups.values():
        first = (references + tests)[0].name
        found += _within_group(matcher.match(first) or first, references, tests)
    return found


def _within_group(name: str, references: list[Structure], tests: list[Structure]) -> Iterator[Match]:
    """Where several share a standard name, an empty one gives way to a drawn one, and then equal names decide."""
    ours, theirs = (
        [each for each in group if each.outlines or not each.is_empty] or group[:1] for group in (references, tests)
    )
    pairs = (
        list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) == 1 else list(_equally_named(ours, theirs))
    )
    for reference, test in pairs:
        yield Match(name if len(pairs) == 1 else reference.name, reference, test)
    paired = {structure for pair in pairs for structure in pair}
    ambiguous = bool(references and tests)
    alone = len(references + tests) == 1
    for structure in (each for each in references + tests if each not in paired):
        left, right = (structure, None) if structure in references else (None, structure)
        yield Match(name if alone else structure.name, left, right, ambiguous)


def _equally_named(references: list[Structure], tests: list[Structure]) -> Iterator[tuple[Structure, Structure]]:
    for reference in references:
        ours, theirs = _called(references, reference.name), _called(tests, reference.name)
        if len(ours) == len(theirs) == 1:
            yield reference, theirs[0]


def _called(structures: Iterable[Structure], name: str) -> list[Structure]:
    """Those with exactly that name or, if there are none, with it in another case or spacing."""
    alike = [structure for structure in structures if alias_key(structure.name) == alias_key(name)]
    return [structure for structure in alike if structure.name == name] or alike


def _named(structures: StructureSet, name: str, label: str) -> Structure:
    found = _called(structures, name)
    if len(found) != 1:
        raise RefusedError(
            f"--pair: the {label} holds {len(found) or 'no'} structures named {name!r}. "
            f"Choose from: {', '.join(structures.names)}."
        )
    return found[0]
