"""How far a head is turned from a model's usual layout."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from neckline.geometry import Structure
from neckline.models.bundle import Description
from neckline.outcome.findings import Finding, Severity

_HEAD = ("Brainstem", "Parotid_L", "Parotid_R", "Bone_Mandible")
_LEAST_SHARE = 0.4  # of the usual volume; the centre of less is not that of the organ
_SLACK_MM = 18
_DEGREES = (8, 45)  # less needs no allowance, and more is a mistake
_NECK_MM = (-120, -40)  # the heights in the layout between which the neck bends
_UNUSUAL = ((20, "tilted forwards or back"), (10, "leaning to one side"), (15, "turned to one side"))  # about x, y, z


@dataclass(frozen=True, eq=False)
class Posture:
    turn: Rotation  # from the layout to the patient
    origin_mm: np.ndarray  # of the layout, in the patient

    def in_layout(self, points_mm: np.ndarray) -> np.ndarray:
        """If they move with the head."""
        return (points_mm - self.origin_mm) @ self.turn.as_matrix()

    def unbent(self, points_mm: np.ndarray) -> np.ndarray:
        """In the layout, if the head is turned and the shoulders are not."""
        turned, middle = self.in_layout(points_mm), np.array([0, 0, np.mean(_NECK_MM)])
        straight = points_mm - self.origin_mm - self.turn.apply(middle) + middle
        return straight + np.interp(turned[..., 2:], _NECK_MM, (0, 1)) * (turned - straight)


def head_posture(found: Mapping[str, Structure], description: Description) -> Posture | None:
    """None if the head lies as usual, or if its organs do not tell."""
    outputs = [
        output
        for output in description.outputs
        if output.name in _HEAD
        and output.name in found
        and found[output.name].volume_cc > _LEAST_SHARE * output.volume_cc
    ]
    if len(outputs) < 3:
        return None
    own = np.array([found[output.name].centre_mm for output in outputs])
    usual = np.array([output.landmark_mm for output in outputs])
    turn = Rotation.align_vectors(own - own.mean(axis=0), usual - usual.mean(axis=0))[0]
    posture = Posture(turn, own.mean(axis=0) - turn.apply(usual.mean(axis=0)))
    is_rigid = np.linalg.norm(posture.in_layout(own) - usual, axis=1).max() < _SLACK_MM
    return posture if is_rigid and _DEGREES[0] < np.degrees(turn.magnitude()) < _DEGREES[1] else None


def posture_findings(posture: Posture | None) -> list[Finding]:
    angles = np.abs(posture.turn.as_rotvec(degrees=True)) if posture else np.zeros(3)
    ways = [f"{way} by about {angle:.0f}°" for angle, (most, way) in zip(angles, _UNUSUAL, strict=True) if angle > most]
    message = (
        f"The head is {' and '.join(ways)}. Levels and organs still begin and end on axial slices: "
        "check their upper and lower ends on both sides."
    )
    return [Finding(Severity.CHECK, "tilted-head", message)] if ways else []
