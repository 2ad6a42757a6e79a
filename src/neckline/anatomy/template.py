"""A clinic's choice of structures, with its own names and colours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from neckline.anatomy.catalogue import entry
from neckline.anatomy.names import NameMatcher
from neckline.geometry import Structure
from neckline.outcome.errors import RefusedError
from neckline.outcome.settings import Strict, nearest, read_toml

EVERYTHING = "all"
Kind = Literal["ORGAN", "EXTERNAL", "AVOIDANCE", "CONTROL", "CAVITY"]


@dataclass(frozen=True)
class Choice(Strict):
    structure: str
    name: str | None = None
    colour: str | tuple[int, int, int] | None = None
    kind: Kind | None = None

    def __post_init__(self) -> None:
        if isinstance(self.colour, str) and not re.fullmatch(r"#[0-9a-fA-F]{6}", self.colour):
            raise ValueError('write a colour as "#ffa000" or as [255, 160, 0]')
        if isinstance(self.colour, tuple) and not all(0 <= part <= 255 for part in self.colour):
            raise ValueError("red, green and blue run from 0 to 255")
        if self.name is not None and not (self.name.strip() and self.name.isprintable() and "\\" not in self.name):
            raise ValueError("a name needs a visible character, and DICOM allows no backslash or line break in it")
        if self.local_name.endswith(("^", "^e")):
            raise ValueError("a name ending in ^ or ^e would be read back as an estimate")

    @property
    def local_name(self) -> str:
        return (self.name or self.structure).strip()

    def applied(self, structure: Structure) -> Structure:
        facts = entry(self.structure)
        red, green, blue = (
            bytes.fromhex(self.colour[1:]) if isinstance(self.colour, str) else self.colour or facts.colour
        )
        return replace(structure, name=self.local_name, colour=(red, green, blue), kind=self.kind or facts.kind)


@dataclass(frozen=True)
class Template(Strict):
    structures: tuple[Choice, ...]
    label: str = "neckline"  # of the structure set
    longest_name: int = 16  # TG-263's limit, which every planning system takes
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if not self.structures:
            raise ValueError("list at least one structure")
        if not re.fullmatch(r"[!-~][ -~]{0,15}", self.label) or "\\" in self.label:
            raise ValueError("the label needs 1 to 16 plain characters, without accents or backslashes")
        if not 1 <= self.longest_name <= 64:
            raise ValueError("longest_name runs from 1 to 64")
        seen: set[str] = set()
        for name in (choice.local_name for choice in self.structures):
            if len(name) > self.longest_name:
                raise ValueError(f"'{name}' is over {self.longest_name} characters: shorten it, or raise longest_name")
            if name.casefold() in seen:
                raise ValueError(f"two structures are named '{name}', ignoring case")
            seen.add(name.casefold())


def template_for(
    available: list[str], path: Path | None, usual: list[str] | None = None, also: Sequence[str] = ()
) -> Template:
    """The template in a file, or else the `usual` structures, and then those asked for `also`."""
    if path is None:
        template = Template(tuple(map(Choice, usual or available)), longest_name=64)
    else:
        template = _checked(read_toml(path, Template), available, path)
    chosen = {choice.structure for choice in template.structures}
    texts = [text.strip() for listed in also for text in listed.split(",") if text.strip()]
    asked = dict.fromkeys(name for text in texts for name in _meant(text, available) if name not in chosen)
    try:
        return replace(template, structures=(*template.structures, *map(Choice, asked)))
    except ValueError as error:
        raise RefusedError(f"--also does not go with the template: {error}.") from error


def _meant(text: str, available: list[str]) -> list[str]:
    if text.strip().casefold() == EVERYTHING:
        return available
    names = [text] if text in available else NameMatcher().match_sides(text)
    if not (found := [name for name in names if name in available]):
        raise RefusedError(f"No chosen model draws '{text}'. {_suggestion(text, available)}")
    return found


def _suggestion(text: str, available: list[str]) -> str:
    return f"The nearest are {', '.join(nearest(text, available))}."


def _checked(template: Template, available: list[str], path: Path) -> Template:
    matcher, choices = NameMatcher(), []
    for choice in template.structures:
        standard = choice.structure if choice.structure in available else matcher.match(choice.structure)
        if standard is None or standard not in available:
            raise RefusedError(
                f"{path.name} asks for '{choice.structure}', which no chosen model draws. "
                + _suggestion(choice.structure, available)
            )
        meant = matcher.match(choice.local_name)
        if meant != standard and meant in available:
            raise RefusedError(f"{path.name} would name {standard} '{choice.name}', which means {meant}. Correct it.")
        choices.append(replace(choice, structure=standard))
    try:
        return replace(template, structures=tuple(choices))
    except ValueError as error:
        raise RefusedError(f"{path.name}: {error}.") from error
