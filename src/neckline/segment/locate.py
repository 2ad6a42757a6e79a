"""Finding the neck in a scan, and refusing a scan that has none."""

from dataclasses import dataclass

import numpy as np

from neckline.anatomy.catalogue import entry, mirror_name, side
from neckline.geometry import Scan, Structure
from neckline.geometry.morphology import pieces
from neckline.models.bundle import Bundle, Description, Output
from neckline.outcome.errors import RefusedError
from neckline.segment.landmarks import landmark_mm
from neckline.segment.posture import Posture, head_posture
from neckline.segment.predict import Prediction, predict

LEAST_STRUCTURES = 3  # in their usual layout, to show a neck
_CANDIDATES = 3  # per structure
_LEAST_SHARE = 0.15  # of the usual volume, for a piece to count as evidence
_MARGIN_MM = 15


class NoNeckError(RefusedError):
    """Either the scan has no neck, or the model is too weak to find it."""


@dataclass(frozen=True, eq=False)
class Location:
    shift_mm: np.ndarray  # from the model's usual layout to this patient
    bounds_mm: np.ndarray  # the block in which the model may draw
    midline_mm: float | None  # x; unknown if the model draws one side only
    posture: Posture | None = None  # if the head is turned

    def nearby(self, at_mm: np.ndarray, description: Description) -> "Location":
        """For another model, whose layout has its origin at this place in ours."""
        shift = self.shift_mm + at_mm
        return Location(shift, description.reach_mm + shift + np.array([[-2], [2]]) * _MARGIN_MM, self.midline_mm)

    def is_on_wrong_side(self, structure: Structure) -> bool:
        return self.midline_mm is not None and side(structure.name) * (structure.centre_mm[0] - self.midline_mm) < 0

    def misplacement(self, output: Output, structure: Structure) -> float:
        """Up to 1 is the usual range, whether or not the structure has followed a turned head."""
        point = landmark_mm(structure)
        places = [point - self.shift_mm, *([self.posture.unbent(point)] if self.posture else [])]
        return min(float(np.abs((place - output.landmark_mm) / _tolerance_mm(output)).max()) for place in places)


@dataclass(frozen=True, eq=False)
class _Candidate:
    output: Output
    piece: Structure
    shift_mm: np.ndarray


def find_neck(patient: Scan, bundle: Bundle) -> Location:
    return locate(predict(patient, patient.grid.bounds_mm(), bundle, stage=0), bundle.description)


def locate(prediction: Prediction, description: Description) -> Location:
    """A network can mistake any blob for an organ, but not several blobs for several organs in their usual layout."""
    candidates = [
        _Candidate(output, piece, landmark_mm(piece) - output.landmark_mm)
        for output, probability in zip(description.outputs, prediction.probabilities, strict=True)
        for piece in _large_pieces(output, probability, prediction)
    ]
    groups = [_agreeing(candidates, _centre(_agreeing(candidates, seed.shift_mm))) for seed in candidates]
    best = max(groups, key=lambda group: sum(min(_share(c.output, c.piece), 1) + 1 for c in group), default=[])
    # The cord and the oesophagus also run through the chest, so they alone do not show a neck.
    local = [candidate for candidate in best if not entry(candidate.output.name).runs_on]
    could_be_local = sum(not entry(name).runs_on for name in description.names)
    if len(best) < min(LEAST_STRUCTURES, len(description.outputs)) or len(local) < min(2, could_be_local):
        raise NoNeckError(
            "This does not look like a head-and-neck CT: the model found no group of its organs in their usual "
            "layout. Give a scan that covers the jaw and upper neck, and check that its orientation is stored right."
        )
    shift = _centre(best)
    corners = np.concatenate([description.reach_mm + shift, *(candidate.piece.bounds_mm() for candidate in local)])
    bounds = np.stack([corners.min(axis=0) - _MARGIN_MM, corners.max(axis=0) + _MARGIN_MM])
    balanced = [
        output.landmark_mm[0] for output in description.outputs if mirror_name(output.name) in description.names
    ]
    posture = head_posture({each.output.name: each.piece for each in reversed(candidates)}, description)
    return Location(shift, bounds, float(shift[0] + np.mean(balanced)) if balanced else None, posture)


def _tolerance_mm(output: Output) -> np.ndarray:
    return 15 + 3 * np.array(output.spread_mm)


def _share(output: Output, piece: Structure) -> float:
    return piece.volume_cc / max(output.volume_cc, 1e-3)


def _large_pieces(output: Output, probability: np.ndarray, prediction: Prediction) -> list[Structure]:
    labels, sizes = pieces(probability > 0.5)
    largest = [label for label in np.argsort(-sizes)[:_CANDIDATES] if sizes[label]]
    found = [Structure.from_mask(output.name, prediction.grid, labels == label) for label in largest]
    return [piece for piece in found if _share(output, piece) >= _LEAST_SHARE]


def _agreeing(candidates: list[_Candidate], shift_mm: np.ndarray) -> list[_Candidate]:
    """The largest candidate of each structure that lies where this shift would put it."""
    near = [c for c in candidates if (np.abs(c.shift_mm - shift_mm) <= _tolerance_mm(c.output)).all()]
    return list({candidate.output.name: candidate for candidate in reversed(near)}.values())


def _centre(group: list[_Candidate]) -> np.ndarray:
    return np.median([candidate.shift_mm for candidate in group], axis=0)
