"""Telling which windows lie wholly outside the patient, so that no network need run on them."""

from collections.abc import Sequence

import numpy as np

from neckline.geometry import Box
from neckline.geometry.boxes import grown

_AIR_BELOW_HU = -800  # a lung is as dark on average, but its vessels are not
_MARGIN_MM = 5
_MARGIN_VOXELS = 2  # of the coarser grid, which is further than interpolation reaches


class OpenAir:
    """A window's scores reach no voxel beyond it, so one that holds only air can change only the labels of air.

    Air within the patient has labels too. The window must therefore also be open to the front, the back or a side.
    """

    def __init__(self, hu: np.ndarray, spacing_mm: np.ndarray, along_body: int) -> None:
        self._matter = np.greater_equal(hu, _AIR_BELOW_HU, order="C")
        self._spacing_mm, self._along_body = spacing_mm, along_body

    def holds(self, window: Box, shape: Sequence[int]) -> bool:
        """`window` is in an array of `shape` that covers the same block as the scan."""
        scales = np.divide(self._matter.shape, shape)
        scaled = tuple(
            slice(int(part.start * s), int(part.stop * s) + 1) for part, s in zip(window, scales, strict=True)
        )
        margins = np.maximum(_MARGIN_MM / self._spacing_mm, _MARGIN_VOXELS * np.maximum(scales, 1))
        box = grown(scaled, np.ceil(margins), self._matter.shape)
        return not self._matter[box].any() and any(
            not self._matter[*box[:axis], outwards, *box[axis + 1 :]].any()
            for axis in {0, 1, 2} - {self._along_body}
            for outwards in (slice(box[axis].start), slice(box[axis].stop, None))
        )
