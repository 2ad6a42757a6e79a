"""From a folder of cases to a model."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from neckline.models.bundle import Description
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.train.pack import Pack, read_pack
from neckline.train.recipe import Recipe, read_recipe

PACK_NAME = "pack.npz"


def pack_cases(
    dataset: Path,
    out: Path,
    *,
    recipe: str = "standard",
    structures: Sequence[str] = (),
    aliases: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Finding]:
    """Write the cases and the recipe as one compact file, for `train_organs` on another machine."""
    with whole_result(out, overwrite=overwrite, inputs=[dataset]) as folder:
        pack, findings = _pack_of_cases(dataset, read_recipe(recipe), structures, aliases, progress)
        pack.write(folder / PACK_NAME)
        _record("train pack", pack, findings).write(folder)
    return findings


def train_organs(
    dataset: Path,
    out: Path,
    *,
    recipe: str | None = None,
    structures: Sequence[str] = (),
    aliases: Path | None = None,
    minutes: float | None = None,
    restart: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> tuple[Description, list[Finding]]:
    """Train on a folder of cases, or on a pack. A stopped run resumes from `OUT.training` when called again."""
    if not (find_spec("torch") and find_spec("onnx")):
        raise RefusedError('Training needs PyTorch. In the neckline folder, run: pip install ".[train]"')
    if minutes is not None and not minutes > 0:
        raise RefusedError("--minutes must be more than 0.")
    from neckline.train.loop import training_device
    from neckline.train.organs import trained, write_bundle

    name = out.resolve().name
    work = out.resolve().with_name(f"{name}.training")
    with whole_result(out, overwrite=overwrite, inputs=[dataset]) as folder:
        if (dataset / PACK_NAME).is_file():
            pack, findings = _stored_pack(dataset / PACK_NAME, recipe, bool(structures or aliases)), list[Finding]()
        else:
            chosen = read_recipe(recipe or ("standard" if training_device().type == "cuda" else "quick"))
            pack, findings = _pack_of_cases(dataset, chosen, structures, aliases, part_of(progress, 0, 0.02))
        record = _record("train organs", pack, findings)
        with record.timed("train"):
            results = trained(pack, work, minutes, restart, part_of(progress, 0.02, 1))
        description = write_bundle(folder, name, pack, results)
        record.settings |= {"minutes": minutes, "device": training_device().type}
        record.write(folder)
    shutil.rmtree(work)
    return description, findings


def _pack_of_cases(
    dataset: Path, recipe: Recipe, structures: Sequence[str], aliases: Path | None, progress: Progress
) -> tuple[Pack, list[Finding]]:
    # Imported late: training from a pack runs on machines without the file-format libraries.
    from neckline.anatomy.names import NameMatcher
    from neckline.train.cases import read_cases

    recipe = replace(recipe, structures=tuple(structures) or recipe.structures)
    return read_cases(dataset, recipe, NameMatcher(aliases), progress)


def _stored_pack(path: Path, recipe: str | None, renames: bool) -> Pack:
    if recipe or renames:
        raise RefusedError("A pack holds its own recipe and structures. Give those options to `neckline train pack`.")
    return read_pack(path)


def _record(command: str, pack: Pack, findings: list[Finding]) -> RunRecord:
    inputs = {"cases": len(pack.cases), "data_sha256": pack.data_sha256()}
    return RunRecord(command, {"recipe": asdict(pack.recipe)}, inputs, findings=findings)
