"""Finding which way round an imported model wants its images, by trying it on a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from neckline.geometry import Scan
from neckline.models.bundle import read_bundle
from neckline.models.imported import DIRECTIONS
from neckline.models.listed import ListedModel
from neckline.outcome.progress import Progress, part_of
from neckline.segment.anatomy import Segmenter
from neckline.segment.combining import reference_for
from neckline.segment.defence import Verdict, compared_with, judge
from neckline.segment.listed import draw

_OPPOSITE = {pair[end]: pair[1 - end] for pair in DIRECTIONS for end in (0, 1)}
_CLEAR_GAIN = 0.05  # in overlap
_QUICK_STEP = 0.8


@dataclass(frozen=True)
class Oriented:
    orientation: str
    faults: list[str]  # for which it was withheld in that orientation
    is_told: bool  # whether the scan could tell it from its reverse


def find_orientation(scan: Scan, model: ListedModel, progress: Progress) -> Oriented:
    built_in, handling, tried = read_bundle(), model.imported.description.handling, list[str]()
    if set(built_in.names).isdisjoint(compared_with(model.listing)):
        return Oriented(handling.orientation, [], is_told=False)
    reference = reference_for(Segmenter(scan), built_in, {model}, part_of(progress, 0, 0.2))

    def verdict(orientation: str) -> Verdict:
        start, quick = 0.2 + 0.1 * len(tried), _quick(model, orientation)
        tried.append(orientation)
        drawing = draw(scan, quick, reference, {}, part_of(progress, start, start + 0.1, f"As {orientation}: "))
        return judge(scan, model.listing, drawing, reference)

    return best_orientation(handling.orientation, handling.mirror_axes, verdict)


def best_orientation(guess: str, mirrored: Sequence[int], verdict: Callable[[str], Verdict]) -> Oriented:
    """Axes are reversed, but not exchanged. Those that training mirrored make no difference."""
    free = [axis for axis in range(3) if axis not in mirrored]
    flips = [axes for count in range(4) for axes in combinations(free, count)]
    names = ["".join(_OPPOSITE[each] if n in axes else each for n, each in enumerate(guess)) for axes in flips]
    upright = [name for name in names if set(name) & set(guess) & set("SI")]
    verdicts = {name: verdict(name) for name in upright}
    if all(each.faults or not each.is_placed for each in verdicts.values()):  # few files run from the head down
        verdicts |= {name: verdict(name) for name in names if name not in upright}
    passed = {name: each.overlap or 0 for name, each in verdicts.items() if each.is_placed and not each.faults}
    if not passed:
        return Oriented(guess, verdicts[guess].faults, is_told=False)
    # The one that is nearest to the guess, unless another is clearly better.
    best = next(name for name, overlap in passed.items() if overlap >= max(passed.values()) - _CLEAR_GAIN)
    return Oriented(best, [], is_told=verdicts[best].overlap is not None or len(passed) == 1)


def _quick(model: ListedModel, orientation: str) -> ListedModel:
    """One fold, without mirroring."""
    described = model.imported.description
    handling = replace(described.handling, orientation=orientation, step=_QUICK_STEP, mirror_axes=())
    parts = tuple(replace(part, folds=part.folds[:1]) for part in described.configurations)
    described = replace(described, handling=handling, configurations=parts)
    return replace(model, imported=replace(model.imported, description=described))
