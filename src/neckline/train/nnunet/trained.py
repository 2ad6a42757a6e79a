"""A trained nnU-Net, in terms that both of its versions fit."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neckline.models.listing import FOLD
from neckline.outcome.errors import RefusedError

MAX_DEPTH = 64  # nnU-Net plans 8 stages at most, and 6 blocks in one

# Trainers that change the network without saying so in the plans. With some, even the tensors look the same.
_OTHER_NETWORKS = re.compile(r"(?i:[gr]elu|mish|NoNormalization|primus)|(?<![A-Z])(BN|GN|FRN)(?![A-Z])")
_CT = re.compile(r"(?<![a-z])(ce|nc)?ct(?![a-z])", re.IGNORECASE)
_NAMED_FOR_SCHEME = {"zscore", "nonorm", "rescale_to_0_1"}
_ONLY_CT_BELOW = -50


@dataclass(frozen=True)
class Layout:
    """A U-Net, as the names of its tensors. Kernel sizes and widths are those of the tensors."""

    strides: Sequence[Sequence[int]]  # into each stage of the encoder
    encoder: Sequence[Sequence[str]]  # each stage's convolutions, or its residual blocks
    ups: Sequence[str]  # from the bottom
    decoder: Sequence[Sequence[str]]
    head: str
    spare: str  # a pattern for the tensors that repeat others or serve deep supervision
    norm: str = "norm"
    stem: str | None = None  # of a residual encoder
    slope: float = 0.01
    epsilon: float = 1e-5
    softmax: bool = False


@dataclass(frozen=True)
class Plan:
    """All that the folds of a configuration share."""

    layout: Layout
    configuration: dict[str, Any]  # the fields of a `Configuration`, but for its folds
    labels: dict[int, str]
    regions: tuple[int, ...] = ()
    orientation: str = "SPL"
    mirror_axes: tuple[int, ...] = ()  # of the window


def unsupported(what: str) -> RefusedError:
    return RefusedError(f"The model uses {what}, which neckline cannot run. Run it with nnU-Net itself.")


def known(kind: str, name: Any, names: Container[Any]) -> None:
    if name not in names:
        raise unsupported(f"the {kind} {name}")


def check_trainer(name: str) -> None:
    if _OTHER_NETWORKS.search(name):
        raise unsupported(f"the architecture of the trainer {name}")


def check_single_ct(channels: Sequence[str], lowest_value: float) -> None:
    """A channel may be named for its normalisation. Its values then have to tell."""
    if len(channels) != 1:
        raise unsupported(f"several input channels ({', '.join(channels)})")
    if not _CT.search(channels[0]) and not (channels[0].lower() in _NAMED_FOR_SCHEME and lowest_value < _ONLY_CT_BELOW):
        raise RefusedError(f"The model's input is '{channels[0]}', not CT. Give a model that was trained on CT.")


def finished_folds(folder: Path, checkpoint: str, wanted: Sequence[str] | None) -> dict[str, Path]:
    """Their checkpoints. As in nnU-Net, the numbered folds are taken without the one that saw all cases."""
    found = {path.parent.name.removeprefix("fold_"): path for path in sorted(folder.glob(f"*/{checkpoint}"))}
    finished = {name: path for name, path in found.items() if re.fullmatch(FOLD, name)}
    if not finished:
        raise RefusedError(
            f"No fold of the model has a {checkpoint}. Finish the training, or copy the model again. To try an earlier "
            "checkpoint, copy it to that name."
        )
    names = list(wanted or [name for name in finished if name != "all"] or finished)
    if missing := [name for name in names if name not in finished]:
        raise RefusedError(f"The model has no finished fold {missing[0]}. Choose from {', '.join(finished)}.")
    return {name: finished[name] for name in names}
