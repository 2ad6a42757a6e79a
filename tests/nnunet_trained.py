"""The small models that `scripts/nnunet` trained with nnU-Net itself, and its predictions."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from nnunet_phantoms import held_out

from neckline.geometry import Grid, Scan
from neckline.models.imported import Handling, read_imported
from neckline.segment.label_map import label_map
from neckline.train.nnunet.convert import convert

MODELS = Path(__file__).with_name("nnunet_models")
_PATTERNS = {
    **{kind: [f"Dataset*_{kind}/*"] for kind in ("old", "plain", "2d", "residual", "regions")},
    "ensemble": ["Dataset*_plain/*", "Dataset*_2d/*"],
    "v1-3d": ["3d_fullres/*/*"],
    "v1-2d": ["2d/*/*"],
    "v1-ensemble": ["3d_fullres/*/*", "2d/*/*"],
}
KINDS = list(_PATTERNS)


def folders(kind):
    return [next(MODELS.glob(pattern)) for pattern in _PATTERNS[kind]]


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


@cache
def imported(kind):
    """With the settings that nnU-Net predicted with: version 1 mirrors unless told not to."""
    out = Path(tempfile.mkdtemp(dir=_scratch().name))
    convert(folders(kind), out, name=kind, handling=Handling(mirror_axes=(0, 1, 2)) if "v1" in kind else None)
    return read_imported(out)


def phantom_scan(name):
    hu, spacing_mm = held_out(name)
    return Scan(hu, Grid.axial(hu.shape, spacing_mm))


def their_labels(kind, scan):
    with np.load(MODELS / "predictions" / f"{kind}.npz") as predictions:
        return predictions[scan]


def dice_by_label(first, second):
    pairs = ((first == label, second == label) for label in (1, 2, 3, 4))
    return np.array([2 * np.sum(a & b) / (a.sum() + b.sum()) for a, b in pairs])


def agreement(kind, scan_name, precision):
    """The lowest Dice of any structure."""
    scan = phantom_scan(scan_name)
    ours = label_map(scan, imported(kind), scan.grid.whole, precision=precision)
    return dice_by_label(ours, their_labels(kind, scan_name)).min()
