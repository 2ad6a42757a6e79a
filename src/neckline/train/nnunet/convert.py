"""Trained nnU-Net folders as one imported model."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from neckline.models.imported import Handling, ImportedDescription
from neckline.outcome.errors import RefusedError
from neckline.outcome.progress import Progress, silent
from neckline.outcome.settings import validated
from neckline.train.nnunet import version_1, version_2
from neckline.train.nnunet.graph import to_onnx
from neckline.train.nnunet.tensors import Tensors
from neckline.train.nnunet.trained import Plan, finished_folds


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
    versions = [_version(folder) for folder in folders]
    checkpoints = [finished_folds(path, kind.CHECKPOINT, folds) for path, kind in zip(folders, versions, strict=True)]
    plans: dict[int, Plan] = {}
    networks: list[list[dict[str, str]]] = [[] for _ in folders]
    for number, version in enumerate(versions):
        for fold, path in checkpoints[number].items():
            progress("Converting the networks", sum(map(len, networks)) / sum(map(len, checkpoints)))
            file = f"network-{number + 1}-fold-{fold}.onnx"
            with _reading(folders[number]):
                plan, tensors = version.read_fold(path)
                if plans.setdefault(number, plan) != plan:
                    raise RefusedError("The model's folds were trained with different settings. Choose one fold.")
                alone = _described(name, [plan], [[{"network": file, "sha256": ""}]], handling)
                onnx = to_onnx(plan.layout, Tensors(tensors), alone.configurations[0].window, alone.outputs)
            (out / file).write_bytes(onnx)
            networks[number].append({"network": file, "sha256": hashlib.sha256(onnx).hexdigest()})
    _described(name, list(plans.values()), networks, handling).write(out)


def _version(folder: Path) -> ModuleType:
    for version in (version_2, version_1):
        if (folder / version.PLANS).is_file():
            return version
    raise RefusedError(
        f"'{folder.name}' holds neither {version_2.PLANS} nor {version_1.PLANS}. Give the folder of a trained nnU-Net, "
        "with a name like nnUNetTrainer__nnUNetPlans__3d_fullres."
    )


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        file = Path(error.filename or folder).name
        raise RefusedError(f"Cannot read the model's {file}: {error.strerror}. Copy the whole model again.") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise RefusedError(
            f"The files in '{folder.name}' are not as nnU-Net writes them: {cause}. Copy the model again."
        ) from error


def _described(
    name: str, plans: list[Plan], networks: list[list[dict[str, str]]], handling: Handling | None
) -> ImportedDescription:
    first = plans[0]
    if any((p.labels, p.regions, p.orientation) != (first.labels, first.regions, first.orientation) for p in plans):
        raise RefusedError(
            "The folders differ in labels or orientation, so they cannot be averaged. Import each alone."
        )
    content = {
        "name": name,
        "labels": dict(sorted(first.labels.items())),
        "regions": first.regions,
        "configurations": [plan.configuration | {"folds": folds} for plan, folds in zip(plans, networks, strict=True)],
        "handling": asdict(handling) if handling else _own_handling(plans),
    }
    return validated(content, ImportedDescription, "The model's plans")


def _own_handling(plans: list[Plan]) -> dict[str, Any]:
    """An axis is mirrored if every network that spans it was trained so."""
    allowed, forbidden = set(), set()
    for plan in plans:
        spanned = plan.configuration["transpose"][-len(plan.configuration["window"]) :]
        mirrored = {spanned[axis] for axis in plan.mirror_axes}
        allowed |= mirrored
        forbidden |= set(spanned) - mirrored
    return {"orientation": plans[0].orientation, "mirror_axes": sorted(allowed - forbidden)}
