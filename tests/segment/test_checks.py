import numpy as np
import pytest

from neckline.geometry import Grid, Structure
from neckline.segment.checks import organ_findings
from neckline.segment.organs import Organ, Status

GRID = Grid.axial((60, 40, 40), (3, 3, 3))


def organ(name, slices, width=8, **details):
    mask = np.zeros(GRID.shape, dtype=bool)
    mask[slices, 10 : 10 + width, 10 : 10 + width] = True
    return Organ(name, Status.CONTOURED, Structure.from_mask(name, GRID, mask), **details)


CORD, STEM, GLAND = (
    organ("SpinalCord", np.s_[:35], 4),
    organ("Brainstem", np.s_[35:50]),
    organ("Parotid_R", np.s_[20:35]),
)


@pytest.mark.parametrize(
    ("organs", "expected"),
    [
        ([CORD, STEM, GLAND, organ("Parotid_L", np.s_[20:33])], []),
        ([organ("SpinalCord", np.r_[:10, 12:35], 4), STEM], [("problem", "gap")]),
        ([organ("SpinalCord", np.s_[:34], 4), STEM], [("problem", "gap")]),
        ([organ("SpinalCord", np.s_[9:35], 4)], [("check", "stops-early")]),
        ([organ("SpinalCord", np.s_[9:35], 4, at_model_limit=True)], [("note", "stops-early")]),
        ([organ("Brainstem", np.s_[57:])], [("check", "cut-off")]),
        ([organ("Brainstem", np.s_[40:43])], [("check", "unusual-size")]),
        ([organ("Brainstem", np.s_[10:50])], [("check", "unusual-size")]),
        ([GLAND, organ("Parotid_L", np.s_[20:27])], [("check", "unequal-sides")]),
        ([organ("Larynx", np.s_[5:15], agreement=0.7)], [("check", "uncertain")]),
        ([Organ("Larynx", Status.NOT_FOUND)], [("problem", "not-found")]),
        ([Organ("Larynx", Status.WITHHELD)], [("problem", "withheld")]),
        ([Organ("Larynx", Status.OUTSIDE_SCAN)], [("note", "outside-scan")]),
    ],
)
def test_each_fault_gives_its_own_finding_and_no_other(organs, expected):
    assert [(finding.severity, finding.code) for finding in organ_findings(organs)] == expected
