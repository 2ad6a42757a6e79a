"""From a data set, a folder of cases or a pack to a model and its validation."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from neckline.models.bundle import CARD_NAME, Description
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding
from neckline.outcome.progress import Progress, part_of, silent
from neckline.outcome.record import RunRecord
from neckline.outcome.whole import whole_result
from neckline.train.configure import Design
from neckline.train.figures import Figures
from neckline.train.saved_recipe import passed_on, write_recipe
from neckline.train.spread import is_first_process
from neckline.workflows.train_preparing import PACK_NAME, Choices, Prepared, need_torch, prepared, stored

_UNMEASURED = "Its accuracy is not measured. For that, train on a data set with held-out patients, or run a study."


def pack_cases(
    dataset: Path,
    out: Path,
    *,
    recipe: str = "standard",
    structures: Sequence[str] = (),
    aliases: Path | None = None,
    folds: int | None = None,
    design: Design | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Finding]:
    """Write the training cases and the recipe as one compact file, for `train_organs` on another machine."""
    with whole_result(out, overwrite=overwrite, inputs=[dataset]) as folder:
        ready = prepared(dataset, Choices(recipe, structures, aliases, folds=folds, design=design), progress)
        ready.pack.write(folder / PACK_NAME)
        _record(RunRecord("train pack"), ready).write(folder)
    return ready.findings


def train_organs(
    dataset: Path,
    out: Path,
    *,
    recipe: str | None = None,
    structures: Sequence[str] = (),
    aliases: Path | None = None,
    minutes: float | None = None,
    folds: int | None = None,
    design: Design | None = None,
    start_from: str | None = None,
    learning_curve: bool = False,
    restart: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda _: None,
) -> tuple[Description | None, list[Finding]]:
    """A stopped run resumes from `OUT.training` when called again. `tell` gets what was chosen, and what was measured.

    Under `torchrun` every process calls this. Only the first writes, and only it gets a description.
    """
    need_torch()
    from neckline.train.card import model_card
    from neckline.train.loop import training_device
    from neckline.train.organs import write_bundle
    from neckline.workflows.train_runs import all_runs

    choices = Choices(recipe, structures, aliases, minutes, folds, design, start_from)
    name = out.resolve().name
    work = out.resolve().with_name(f"{name}.training")
    if not is_first_process():
        all_runs(_ready(dataset, choices, learning_curve, silent), work, minutes, learning_curve, restart, silent)
        return None, []
    with whole_result(out, overwrite=overwrite, inputs=[dataset]) as folder:
        record = RunRecord("train organs", {"minutes": minutes, "device": training_device().type})
        with record.timed("prepare"):
            ready = _ready(dataset, choices, learning_curve, part_of(progress, 0, 0.02))
        for reason in ready.reasons:
            tell(reason)
        measurable = bool(ready.held_out or (ready.sources and ready.pack.recipe.folds > 1))
        end = 0.9 if measurable else 1
        with record.timed("train"):
            runs = all_runs(ready, work, minutes, learning_curve, restart, part_of(progress, 0.02, end))
        description, figures = write_bundle(folder, name, ready.pack, runs[-1].results), Figures()
        if measurable:
            from neckline.workflows.train_validation import validated

            with record.timed("validate"):
                figures = validated(folder, ready, runs, work, part_of(progress, end, 1))
        ready.findings.extend(figures.findings())
        efforts = [effort for _, effort in runs[-1].results]
        write_recipe(folder, ready.pack.recipe, ready.reasons)
        card = model_card(description, ready.pack, efforts, figures, ready.reasons)
        (folder / CARD_NAME).write_text(card, encoding="utf-8")
        if ready.sources:  # a machine that trains from a pack may lack what draws pages
            from neckline.report.training import write_training_report

            write_training_report(
                folder / "report.html", name, ready.pack, efforts, figures, ready.reasons, ready.findings
            )
        record.results = {"figures": asdict(figures), "efforts": [asdict(effort) for effort in efforts]}
        _record(record, ready).write(folder)
    shutil.rmtree(work)
    for line in filter(None, [*(figures.summary() or [_UNMEASURED]), figures.advice]):
        tell(line)
    return description, ready.findings


def _ready(dataset: Path, choices: Choices, learning_curve: bool, progress: Progress) -> Prepared:
    ready = stored(dataset, choices) if (dataset / PACK_NAME).is_file() else prepared(dataset, choices, progress)
    if learning_curve and not ready.held_out:
        raise RefusedError("--learning-curve needs held-out patients. Give a data set that `neckline dataset` wrote.")
    if learning_curve and ready.pack.recipe.folds > 1:
        raise RefusedError(
            "--learning-curve compares single networks. Leave out the folds, and add them in a later run."
        )
    return ready


def _record(record: RunRecord, ready: Prepared) -> RunRecord:
    record.settings |= {"recipe": passed_on(ready.pack.recipe), "reasons": ready.reasons}
    record.inputs = {"cases": len(ready.pack.cases), "data_sha256": ready.pack.data_sha256()}
    record.findings = ready.findings
    return record
