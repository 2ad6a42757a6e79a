"""Which structures the names after --from and --to stand for, alike in training and in use."""

from collections.abc import Iterable, Sequence

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.geometry import StructureSet
from neckline.outcome.errors import RefusedError
from neckline.targets.gtvs import role_of
from neckline.targets.learned.model import Description

SURE_GTVS = ("primary", "nodal", "plain")


def meaning(name: str, matcher: NameMatcher) -> str:
    return matcher.match(name) or alias_key(name.strip())


def named_like(name: str, names: Iterable[str], matcher: NameMatcher) -> list[str]:
    """GTVp and GTVn stand for all of their kind, such as GTVn1 and GTVn2."""
    wanted = meaning(name, matcher)
    kind = role_of(name, matcher) if wanted in ("GTVp", "GTVn") else None
    return [own for own in names if meaning(own, matcher) == wanted or (kind and role_of(own, matcher) == kind)]


def own_sources(described: Sequence[Description], matcher: NameMatcher) -> tuple[str, ...]:
    """Empty if the models start from GTVs, which are found as for a protocol. One run has one tumour for all."""
    owns = [() if all(role_of(n, matcher) in SURE_GTVS for n in each.sources) else each.sources for each in described]
    if len({frozenset(meaning(name, matcher) for name in own) for own in owns}) > 1:
        told = "; ".join(f"'{each.name}' from {' and '.join(each.sources)}" for each in described)
        raise RefusedError(f"The models start from different volumes: {told}. Run them one at a time.")
    return owns[0]


def starting_volumes(sources: Sequence[str], given: StructureSet, matcher: NameMatcher) -> list[str]:
    """But for nodal GTVs. No GTV may stand in: a margin learned around a CTV or PTV would fall short around it."""
    drawn, roles = [each.name for each in given if not each.is_empty], {n: role_of(n, matcher) for n in sources}
    found = [own for name in sources if roles[name] != "nodal" for own in named_like(name, drawn, matcher)]
    lacks_gtv = any(role in ("primary", "plain") for role in roles.values()) and any(
        role_of(own, matcher) in ("primary", "plain") and own not in found for own in drawn
    )
    if not found or lacks_gtv:
        raise RefusedError(
            f"The model starts from {' and '.join(sources)}, and it is unclear which structures those are. Name them "
            "with --gtvp. They must be the same kind of volume as in training."
        )
    return list(dict.fromkeys(found))
