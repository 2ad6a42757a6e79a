"""Measuring a new model on whole scans that it has not seen."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from neckline.geometry import Structure
from neckline.models.bundle import Bundle, read_bundle
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress, part_of
from neckline.train.figures import BUILT_IN_SOURCE, TRAINED, CurvePoint, Figures, Score
from neckline.train.learning_curve import advice
from neckline.train.organs import write_bundle
from neckline.train.scoring import contoured, scores
from neckline.train.sources import Labelled, Source
from neckline.workflows.train_preparing import Prepared
from neckline.workflows.train_runs import Run
from neckline.workflows.train_study import REFERENCE, STUDY_FOLDER, write_patient, write_study


def validated(model: Path, ready: Prepared, runs: list[Run], work: Path, progress: Progress) -> Figures:
    """Writes the study into `model`, and adds what it notices to `ready.findings`."""
    scratch, figures, folds = work / "validation", Figures(), ready.pack.recipe.folds
    shutil.rmtree(scratch, ignore_errors=True)
    middle = len(ready.sources) / (len(ready.sources) + 3 * len(ready.held_out)) if folds > 1 else 0
    for fold in range(folds if folds > 1 else 0):
        left_out = [source for source, case in zip(ready.sources, ready.pack.cases, strict=True) if case.fold == fold]
        bundle = _bundle(scratch / f"fold-{fold}", runs[-1], fold)
        report = part_of(progress, middle * fold / folds, middle * (fold + 1) / folds, f"Fold {fold + 1}: ")
        figures.folds.append([])
        for source, case, names in _cases(left_out, ready, report):
            figures.folds[-1] += scores(source.name, case, contoured(case, bundle, names))
    if ready.held_out:
        _held_out(model, ready, runs, scratch, figures, part_of(progress, middle, 1))
    return figures


def _held_out(
    model: Path, ready: Prepared, runs: list[Run], scratch: Path, figures: Figures, progress: Progress
) -> None:
    models = {TRAINED: read_bundle(model), BUILT_IN_SOURCE: read_bundle()}
    smaller = [(CurvePoint(run.patients, []), _bundle(scratch / str(run.patients), run)) for run in runs[:-1]]
    # A replan is no second witness, so a patient counts once.
    first = list({source.patient: source for source in reversed(ready.held_out)}.values())[::-1]
    measured: dict[str, list[Score]] = {label: [] for label in models}
    for source, case, names in _cases(first, ready, part_of(progress, 0, 0.8)):
        drawn = {REFERENCE: {name: case.organs[name] for name in names}}
        for label, bundle in models.items():
            if offered := [name for name in ready.pack.names if name in bundle.names]:
                drawn[label] = contoured(case, bundle, offered)
                measured[label] += scores(source.name, case, drawn[label])
        for point, bundle in smaller:
            point.scores.extend(scores(source.name, case, contoured(case, bundle, names)))
        ready.findings.extend(_invented(source, case, drawn[TRAINED]))
        write_patient(scratch / "patients" / source.name, case.scan, drawn)
    figures.held_out = {label: own for label, own in measured.items() if own}
    ready.findings.extend(_shortfalls(ready.pack.names, measured[TRAINED]))
    if not figures.held_out:
        return
    if len(runs) > 1:
        figures.curve = [*(point for point, _ in smaller), CurvePoint(runs[-1].patients, measured[TRAINED])]
        figures.advice = advice(figures.curve)
    try:
        title = f"Validation of {models[TRAINED].description.name} on held-out patients"
        write_study(
            scratch / "patients", model / STUDY_FOLDER, title, list(figures.held_out), part_of(progress, 0.8, 1)
        )
        figures.has_study = True
    except RefusedError as error:  # hours of training are not lost for want of a report
        ready.findings.append(Finding(Severity.PROBLEM, "study-failed", f"The study could not be written. {error}"))


def _cases(
    sources: Sequence[Source], ready: Prepared, progress: Progress
) -> Iterator[tuple[Source, Labelled, list[str]]]:
    """With the model's structures of which each tells."""
    for number, source in enumerate(sources):
        progress("Contouring unseen scans", number / len(sources))
        try:
            case = source.read()
        except RefusedError as error:
            message = f"Case {source.name} was left out of the validation. {error}"
            ready.findings.append(Finding(Severity.PROBLEM, "case-skipped", message))
            continue
        if names := [name for name in ready.pack.names if name in case.organs]:
            yield source, case, names


def _bundle(folder: Path, run: Run, only_fold: int | None = None) -> Bundle:
    folder.mkdir(parents=True)
    write_bundle(folder, folder.name, run.pack, run.results, only_fold=only_fold)
    return read_bundle(folder)


def _invented(source: Source, case: Labelled, found: dict[str, Structure]) -> Iterator[Finding]:
    for name, structure in found.items():
        if name in case.organs and case.organs[name].is_empty and not structure.is_empty:
            message = f"{name} was drawn in case {source.name}, where it is absent."
            yield Finding(Severity.CHECK, "drawn-though-absent", message, name)


def _shortfalls(names: list[str], measured: list[Score]) -> Iterator[Finding]:
    for name in names:
        own = [score.dice for score in measured if score.structure == name]
        if not own:
            message = f"{name} is drawn in no held-out patient, so its accuracy is not measured."
            yield Finding(Severity.CHECK, "not-measured", message, name)
        elif missed := own.count(0):
            message = f"{name} was missed in {missed} of {len(own)} held-out patients."
            yield Finding(Severity.CHECK, "missed", message, name)
