"""A label: what one case says about one structure."""

from dataclasses import dataclass, field
from enum import StrEnum

from neckline.dataset.facts import Contour


class State(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"  # in length
    ABSENT = "absent"  # from the patient; only ever on the user's word
    NOT_DRAWN = "not drawn"
    EMPTY = "empty"  # not drawn, until the user says that it is absent
    WITHHELD = "withheld"  # surely wrong as it stands, unless the user keeps it
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class Doubt:
    weight: float  # about 1 at the threshold of notice
    message: str
    withholds: bool = False


@dataclass(eq=False)
class Label:
    case: str
    structure: str
    name: str = ""  # the clinic's; numbered where a case uses it twice
    contour: Contour | None = None
    decision: str = ""
    state: State = State.NOT_DRAWN
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def is_drawn(self) -> bool:
        return self.contour is not None and self.contour.volume_cc > 0

    @property
    def is_used(self) -> bool:
        return self.state in (State.COMPLETE, State.PARTIAL, State.ABSENT)

    @property
    def score(self) -> float:
        return sum(doubt.weight for doubt in self.doubts)
