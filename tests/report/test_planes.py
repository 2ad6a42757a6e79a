import re

import numpy as np
import pytest
from io_phantoms import TURNS, in_order, whole
from metric_shapes import SPACE, block

from neckline.geometry import Structure
from neckline.report.planes import three_planes


@pytest.mark.parametrize(("axes", "flipped"), TURNS[::7])
def test_outlines_stand_where_the_structure_is(axes, flipped):
    """The block spans x -19.55 to 2.45, y -12.4 to 3.6 and z -91.25 to -66.25, in a view of 100 mm."""
    mask, grid = in_order(whole(block("A", (4, 14))), axes, flipped, SPACE)
    view = np.array([[-50, -50, -150], [50, 50, -50]])
    pictures = three_planes(None, [Structure.from_mask("A", grid, mask)], np.array([-8, -4, -80]), view)
    x, y, down = (304, 524), (376, 536), (162, 412)
    for picture, expected in zip(pictures, [(x, y), (x, down), (y, down)], strict=True):
        points = np.array(re.findall(r"\d+", picture.outlines[0][1]), dtype=int).reshape(-1, 2)
        assert np.column_stack([points.min(axis=0), points.max(axis=0)]) == pytest.approx(np.array(expected), abs=3)
