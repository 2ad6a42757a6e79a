"""An imported model's labels on a scan."""

from typing import Literal

import numpy as np

from neckline.geometry import Box, Scan
from neckline.models.imported import ImportedModel
from neckline.outcome.progress import Progress, silent


def label_map(
    scan: Scan,
    model: ImportedModel,
    box: Box,
    *,
    precision: Literal["auto", "float32"] = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """Raw label ids, in the shape of `box`. The model sees that box of the scan alone."""
    raise NotImplementedError
