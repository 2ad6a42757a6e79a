"""The names in a model's own files: matched to TG-263 if it has no listing, and else held against the listing."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict

from neckline.anatomy.catalogue import BODY, side, sided
from neckline.anatomy.names import NameMatcher
from neckline.models.imported import ImportedDescription
from neckline.models.listing import LISTING_FORMAT, Listing, check_structure_names
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity

_SIDE_WORDS = {"left": 1, "lt": 1, "l": 1, "right": -1, "rt": -1, "r": -1}
_NAMELESS = re.compile(r"(label|class|level)?\d+")
_TARGET = re.compile(r"[gcip]tv", re.IGNORECASE)
_LEVEL_V = "LN_Neck_V"


def stated_side(name: str) -> int:
    """As `side`, for a name in any spelling."""
    signs = {_SIDE_WORDS.get(word, 0) for word in re.findall(r"[^\W_]+", name.casefold())}
    return side(name) or sum(signs)


def matched_listing(model: ImportedDescription, matcher: NameMatcher, held: Mapping[str, Collection[int]]) -> str:
    """The text of a listing. A label keeps its own name if that is unknown, or if another label means the same.

    `held` has the ids within each of nnU-Net's overlapping regions.
    """
    repeated = Counter(text.casefold() for text in model.labels.values())
    labels = {id: text if repeated[text.casefold()] == 1 else f"{text} {id}" for id, text in model.labels.items()}
    meanings = {text: _meaning(matcher.match(text)) for text in labels.values()}
    claims = Counter(each for parts in meanings.values() for each in parts)
    structures: dict[str, dict[str, object]] = {}
    for id, text in labels.items():
        if BODY in meanings[text] or text.strip().casefold() == BODY.casefold():
            continue
        is_clear = meanings[text] and all(claims[each] == 1 for each in meanings[text])
        joined = [labels[other] for other in labels if other == id or other in held.get(model.labels[id], ())]
        for each, settings in (meanings[text] if is_clear else {_usable(text, id): {}}).items():
            structures[each] = {"labels": joined, **settings} | ({"on_request": True} if _TARGET.match(each) else {})
    if not structures:
        raise RefusedError(f"The model draws {BODY} alone, which neckline takes from the image.")
    lines = [f"format = {LISTING_FORMAT}", f"name = {_toml(model.name)}", f"rank = {Listing.rank}"]
    for title, table in (("handling", asdict(model.handling)), ("labels", labels), ("structures", structures)):
        lines += ["", f"[{title}]", *_pairs(table)]
    return "\n".join(lines) + "\n"


def check_labels(listing: Listing, labels: Mapping[int, str]) -> list[Finding]:
    """Refuse a listing that the model contradicts. Another spelling is no contradiction, but confirms nothing."""
    matcher, unconfirmed, ids = NameMatcher(), [], listing.ids
    listed = {_key(text) for text in listing.labels.values()}
    if listing.labels.keys() != labels.keys():
        raise RefusedError(
            f"The model has {len(labels)} labels, but their ids are not those of the {len(listing.labels)} in its "
            "listing. Check that the two belong together."
        )
    for name, part in listing.structures.items():
        for text in part.labels:
            own = labels[ids[text]]
            if _key(own) in map(_key, part.labels):
                continue
            ours, theirs = matcher.match(text), matcher.match(own)
            if (
                (_key(own) in listed and not _NAMELESS.fullmatch(_key(own)))
                or stated_side(own) * stated_side(text) < 0
                or (ours and theirs and theirs not in (ours, name))
            ):
                raise RefusedError(
                    f"The model calls label {ids[text]} '{own}', but its listing calls it '{text}', and would make "
                    f"{name} of it. Correct a copy of the listing, which `neckline models show --listing` prints."
                )
            if theirs is None or theirs not in (ours, name):
                unconfirmed.append(text if _NAMELESS.fullmatch(_key(own)) else f"{text} (there '{own}')")
    if not unconfirmed:
        return []
    message = f"The model's own files do not confirm these labels: {', '.join(dict.fromkeys(unconfirmed))}."
    return [Finding(Severity.CHECK, "labels-unconfirmed", message)]


def _meaning(standard: str | None) -> dict[str, dict[str, object]]:
    """The structures that a label of this standard name gives, each with its settings."""
    if standard is None:
        return {}
    if side(standard) and (end := standard.removeprefix(_LEVEL_V)) in ("_L", "_R"):
        third = f"LN_Neck_III{end}"
        return {f"{_LEVEL_V}A{end}": {"down_to": third}, f"{_LEVEL_V}B{end}": {"below": third}}
    return {each: {"own_side": True} if each != standard else {} for each in sided(standard)}


def _usable(text: str, id: int) -> str:
    try:
        check_structure_names([text])
    except ValueError:
        return f"Label {id}"
    return text


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _pairs(table: Mapping) -> list[str]:
    bare = {key: str(key) if re.fullmatch(r"\w+", str(key), re.ASCII) else _toml(key) for key in table}
    return [f"{bare[key]} = {_toml(value)}" for key, value in table.items() if value is not None]


def _toml(value: object) -> str:
    return f"{{ {', '.join(_pairs(value))} }}" if isinstance(value, dict) else json.dumps(value, ensure_ascii=False)
