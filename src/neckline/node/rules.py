"""Rules on DICOM tags, which say what becomes of a series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pydicom import Dataset
from pydicom.datadict import keyword_dict

from neckline.io.dicom_files import text
from neckline.outcome.settings import Strict, nearest

Patterns = str | int | tuple[str | int, ...]


@dataclass(frozen=True)
class Rule(Strict):
    name: str
    match: dict[str, Patterns] = field(default_factory=dict)  # by DICOM keyword; all must hold
    caller: Patterns = "*"
    ignore: bool = False
    template: Path | None = None
    send_to: tuple[str, ...] | None = None  # by default, every destination
    protocol: str | None = None
    target_models: tuple[Path, ...] = ()  # in place of a protocol
    site: str | None = None

    def __post_init__(self) -> None:
        for keyword in self.match.keys() - keyword_dict.keys():
            raise ValueError(f"'{keyword}' is no DICOM keyword. The nearest is {nearest(keyword, [*keyword_dict])[0]}")
        if self.send_to == ():
            raise ValueError("send_to is empty. Name a destination, or write ignore = true")
        if self.protocol and self.target_models:
            raise ValueError("give either protocol or target_models")

    def holds(self, header: Dataset, caller: str) -> bool:
        return _fits(caller, self.caller) and all(_fits(text(header, key), each) for key, each in self.match.items())


def rule_for(rules: Sequence[Rule], header: Dataset, caller: str) -> Rule | None:
    return next((rule for rule in rules if rule.holds(header, caller)), None)


def _fits(value: str, patterns: Patterns) -> bool:
    """Whether a pattern fits the value or one of its parts. As in DICOM queries, only * and ? are special."""
    return any(
        fnmatchcase(_plain(part), _plain(str(pattern)).replace("[", "[[]"))
        for pattern in (patterns if isinstance(patterns, tuple) else [patterns])
        for part in (value, *value.split("\\"))
    )


def _plain(words: str) -> str:
    return " ".join(words.casefold().split())
