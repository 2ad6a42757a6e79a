"""Where each case of an archive lies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Member = tuple[Path, int]  # a file, and a place within it if it is a zip file


@dataclass(frozen=True, repr=False)
class Source:
    key: str  # the same in every run
    patient: str  # likewise
    place: Path  # for the private key
    ct: Path | tuple[Member, ...] = ()
    structures: Path | Member | None = None
    files: Sequence[Path] = ()  # a change in any of them has it read again
    label_values: Mapping[str, Sequence[int]] = field(default_factory=dict)  # for a label map
    chosen: str = ""  # why this structure set
    automatic: bool = False
    held_out: bool = False  # by the archive itself
    cause: str = ""  # why it cannot be read, where that is known beforehand
    proposals: Sequence[Member] = ()  # neckline's own structure sets on this CT
