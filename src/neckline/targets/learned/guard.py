"""What no prediction may leave out, and what it may not enter."""

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.grid import Box
from neckline.targets.canvas import TIE_MM, Canvas
from neckline.targets.case import Case
from neckline.targets.cropping import Cropping, Cutter
from neckline.targets.learned.settings import TUMOUR
from neckline.targets.protocol import Dose, Tidy
from neckline.targets.tidying import specks

TIDY = Tidy(why="Remove specks", source="R", speck_cc=0.2)


class Guard:
    """The crops of the case's protocol, which spare a learned target wherever they would spare a margin."""

    def __init__(self, case: Case, box: Box, dose: Dose, limit_mm: float) -> None:
        """Distances from the tumour are known up to `limit_mm`."""
        self.canvas = canvas = Canvas(case.scan.grid, box)
        self.cropping = Cropping(case, canvas)
        self.tumour_mm = canvas.distance_mm(case.gtvs.all, limit_mm)
        self.tumour = canvas.mask(Structure.union("", case.gtvs.all))
        self.cuts: dict[Cutter, np.ndarray] = {}
        self.spared: list[tuple[Cutter, str]] = []
        for cutter in self.cropping.of(dose):
            if excuse := self.cropping.excuse(cutter, dose, TUMOUR):
                self.spared.append((cutter, excuse))
            else:
                self.cuts[cutter] = cutter.mask & (self.tumour_mm > cutter.rule.floor_mm.get(dose, 0) + TIE_MM)
        self.barred = np.logical_or.reduce([canvas.empty(), *self.cuts.values()])

    def applied(self, asked: np.ndarray) -> np.ndarray:
        volume = (asked & ~self.barred) | self.tumour
        return volume & ~specks(volume, self.tumour, TIDY, self.canvas.spacing_mm)
