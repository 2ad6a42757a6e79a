"""A model's contours of a labelled scan, made as `neckline contour` makes them, and their Dice."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry import Structure
from neckline.geometry.upright import Upright
from neckline.models.bundle import Bundle
from neckline.outcome.errors import RefusedError
from neckline.segment.anatomy import segment
from neckline.train.figures import Score
from neckline.train.labels import known_slices
from neckline.train.sources import Labelled


def contoured(case: Labelled, bundle: Bundle, names: Sequence[str]) -> dict[str, Structure]:
    """Empty where the model draws nothing or refuses the scan. Cut to the slices of which the reference tells."""
    try:
        organs = segment(case.scan, [bundle], names).organs
    except RefusedError:
        organs = {}
    grid, known = case.scan.grid, _known(case)
    found = {name: Structure.empty(name, grid) for name in names}
    for name in names:
        if name in organs and (drawn := organs[name].structure):
            mask = drawn.mask & known[name][drawn.box] if name in known else drawn.mask
            found[name] = Structure.from_mask(name, grid, mask, drawn.box)
    return found


def scores(name: str, case: Labelled, found: dict[str, Structure]) -> list[Score]:
    """Of the organs that the reference draws."""
    pairs = [(case.organs[organ], ours) for organ, ours in found.items() if organ in case.organs]
    return [Score(name, ours.name, dice(reference, ours)) for reference, ours in pairs if not reference.is_empty]


def dice(reference: Structure, test: Structure) -> float:
    both = Structure.from_mask("", reference.grid, reference.mask & test.mask_in(reference.box), reference.box)
    return 0.0 if both.is_empty else 2 * both.volume_cc / (reference.volume_cc + test.volume_cc)


def _known(case: Labelled) -> dict[str, np.ndarray]:
    """By the rules of training: a cord that was drawn halfway says nothing against one that goes on."""
    grid, names = case.scan.grid, list(case.organs)
    upright = Upright.of(grid)
    shape = upright.view(case.scan.hu).shape
    drawn = np.array([upright.view(organ.mask_in(grid.whole)).any(axis=(1, 2)) for organ in case.organs.values()])
    absent = [name for name in names if case.organs[name].is_empty]
    known = known_slices(names, drawn, case.partial, absent)
    return {name: upright.stored(np.broadcast_to(known[at, :, None, None], shape)) for at, name in enumerate(names)}
