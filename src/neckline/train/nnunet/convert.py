"""Trained nnU-Net folders as one imported model."""

from collections.abc import Sequence
from pathlib import Path

from neckline.models.imported import Handling
from neckline.outcome.progress import Progress, silent


def convert(
    folders: Sequence[Path],
    out: Path,
    *,
    name: str,
    handling: Handling | None = None,
    folds: Sequence[str] | None = None,
    progress: Progress = silent,
) -> None:
    """Write the networks and `model.json` into the empty folder `out`.

    Each of `folders` holds `plans.json` (version 2) or `plans.pkl` (version 1); several are averaged. `folds` are such
    as "0" or "all"; by default every numbered one, or else "all". Without `handling`, the plans' own is taken.
    """
    raise NotImplementedError
