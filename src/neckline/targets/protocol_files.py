"""Finding, reading and checking protocol files."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from neckline.anatomy.catalogue import catalogue, sided
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import nearest, parsed_toml, validated
from neckline.targets.protocol import AIR, LEVEL_PREFIX, OUTSIDE, Crop, Outline, Protocol, Region, Rule, SmallNodes
from neckline.targets.protocol_text import read_text, with_lines

SHIPPED = Path(__file__).parent / "protocols"
_PARTS = SHIPPED / "parts"


def shipped_protocols() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def protocol_path(name_or_path: str | Path) -> Path:
    path = shipped_protocols().get(str(name_or_path).strip().lower(), Path(name_or_path))
    if not path.is_file():
        raise RefusedError(f"There is no such protocol. Give a TOML file, or one of {', '.join(shipped_protocols())}.")
    return path


def shipped_parts() -> dict[str, Path]:
    """What a protocol may include."""
    return {path.stem: path for path in sorted(_PARTS.glob("*.toml"))}


def read_protocol(name_or_path: str | Path) -> Protocol:
    path = protocol_path(name_or_path)
    own = protocol = _read(path)
    files = [(path, own)]
    for name in own.include:
        found = _included(path, name)
        part = _read(found)
        if part != Protocol(1, part.title, places=part.places, regions=part.regions, reminders=part.reminders):
            raise RefusedError(f"{found.name} is included, so it may hold only a title, places, regions and reminders.")
        protocol = replace(
            protocol,
            places=part.places | protocol.places,
            regions=protocol.regions + part.regions,
            reminders=protocol.reminders + part.reminders,
        )
        files.append((found, part))
    for file, part in files:
        for place, rule in part.rules.items():
            if mistake := next(_mistakes(rule, protocol, is_own=part is own), None):
                raise RefusedError(with_lines(f"{file.name}: at {place}: {mistake}.", read_text(file)))
    if lacking := next(_lacking(protocol), None):
        raise RefusedError(f"{path.name} needs {lacking}.")
    return _as_told(protocol, is_shipped=path.parent == SHIPPED)


def _read(path: Path) -> Protocol:
    text = read_text(path)
    content = parsed_toml(text, path.name)
    try:
        protocol = validated(content, Protocol, path.name)
    except RefusedError as error:
        raise RefusedError(with_lines(str(error), text)) from error
    return protocol


def _as_told(protocol: Protocol, is_shipped: bool) -> Protocol:
    """Each `why` gives the rule's real figures, and a shipped rule that was changed no longer cites its source."""
    originals = [] if is_shipped else [r for path in SHIPPED.rglob("*.toml") for r in _read(path).rules.values()]

    def told(rule: Any) -> Any:
        alike = [each for each in originals if each.why == rule.why]
        figures = {key: value for key, value in vars(rule).items() if isinstance(value, float)}
        why = re.sub(r"\{(\w+)\}", lambda key: f"{figures[key[1]]:g}" if key[1] in figures else key[0], rule.why)
        return replace(rule, why=why, source="L" if alike and rule not in alike else rule.source)

    lists = {key: tuple(map(told, getattr(protocol, key))) for key in ("margins", "regions", "outlines", "crops")}
    return replace(protocol, **lists)  # type: ignore[arg-type]


def _included(path: Path, name: str) -> Path:
    stem = Path(name).name.removesuffix(".toml")
    beside = path.with_name(f"{stem}.toml")
    if (found := beside if beside.is_file() else shipped_parts().get(stem)) is None:
        mistake = f"{beside.name} is not beside it, and not one of {', '.join(shipped_parts())}"
        raise RefusedError(with_lines(f"{path.name}: at include: {mistake}.", read_text(path)))
    return found


def protocol_sha256(protocol: Protocol) -> str:
    return hashlib.sha256(repr(protocol).encode()).hexdigest()


def structures_used(protocol: Protocol) -> list[str]:
    """The standard names of all the anatomy that it can ask for. Nodes are told by every level."""
    named = [name for rule in protocol.rules.values() for name in _named(rule, protocol)]
    named += [place.front_of for place in protocol.places.values() if place.front_of]
    named += [name for names in protocol.near.values() for name in names]
    levels = [name for name in catalogue() if name.startswith(LEVEL_PREFIX)]
    return list(dict.fromkeys([*(each for name in named for each in sided(name)), *levels]))


def _named(rule: Rule, protocol: Protocol) -> list[str]:
    names = [name for when in rule.when for name in when.invaded if name not in protocol.places]
    match rule:
        case Region():
            names += rule.cover
        case Crop():
            names += [name for name in rule.remove if name not in (AIR, OUTSIDE)]
        case Outline():
            names += [name for landmark in rule.landmarks for name in (landmark.of, landmark.beside) if name]
    return names


def _mistakes(rule: Rule, protocol: Protocol, is_own: bool) -> Iterator[str]:
    for name in _named(rule, protocol):
        if not set(sided(name)) <= catalogue().keys():
            known = {each.removesuffix("_L").removesuffix("_R") for each in catalogue()}
            yield f"'{name}' is no structure that neckline knows; the nearest is '{nearest(name, sorted(known))[0]}'"
    levels = [level for when in rule.when for level in (*when.node_in, *when.node_beside)]
    for level in [*levels, *(rule.levels if isinstance(rule, SmallNodes) else ())]:
        if sided(LEVEL_PREFIX + level)[0] not in catalogue():
            yield f"'{level}' is no level; write one as IB, II, IVA or VIIA"
    for site in (site for when in rule.when for site in when.site):
        if is_own and site not in protocol.sites:
            yield f"the site '{site}' is not among {', '.join(protocol.sites)}"


def _lacking(protocol: Protocol) -> Iterator[str]:
    if not protocol.sites:
        yield "a list of sites"
    for site, names in protocol.near.items():
        if site not in protocol.sites or any(sided(name)[0] not in catalogue() for name in names):
            yield f"one of its sites, with structures that neckline knows, at near.{site}"
    for name, place in protocol.places.items():
        if place.front_of and place.front_of not in catalogue():
            yield f"an unpaired structure that neckline knows at places.{name}.front_of"
        if not set(place.holds) <= protocol.places.keys():
            yield f"other places at places.{name}.holds"
    always = {(margin.around, margin.to) for margin in protocol.margins if not margin.when}
    for around in ("primary", "nodes"):
        if (around, "high") not in always:
            yield f"a margin around the {around} to 'high' that has no 'when'"
    if protocol.small_nodes and ("nodes", "small") not in always:
        yield "a margin around the nodes to 'small' that has no 'when', since it has small_nodes"
