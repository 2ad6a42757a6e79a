"""What the built-in model sees in a scan, which places imported models and is held against them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from neckline.anatomy.midline import Midline, fit_midline
from neckline.geometry import Origin, Structure
from neckline.segment.checks import POOR_FIT
from neckline.segment.organs import Organ, Status

# Without these, the midline is known in the neck alone.
MIDLINE_NAMES = ("Eye_L", "Eye_R", "Cochlea_L", "Cochlea_R", "Bone_Hyoid", "Cricoid")


@dataclass(frozen=True, eq=False)
class Reference:
    organs: Mapping[str, Organ]
    body: Structure

    @cached_property
    def structures(self) -> dict[str, Structure]:
        return {name: organ.structure for name, organ in self.organs.items() if organ.structure}

    @cached_property
    def trusted(self) -> dict[str, Structure]:
        """Without the estimates that lie where the scan is unlike the atlas."""
        return {name: each for name, each in self.structures.items() if self.organs[name].misfit <= POOR_FIT}

    @cached_property
    def midline(self) -> Midline | None:
        return fit_midline(self.trusted)

    @cached_property
    def predicted_midline(self) -> Midline | None:
        return fit_midline({name: each for name, each in self.structures.items() if each.origin is Origin.PREDICTED})

    def among(self, names: Iterable[str]) -> list[Structure]:
        return [self.structures[name] for name in names if name in self.structures]

    def is_beyond_scan(self, names: Iterable[str]) -> bool:
        return {self.organs[name].status for name in names} == {Status.OUTSIDE_SCAN}
