"""Reading cases into a training pack."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from neckline.anatomy.catalogue import catalogue
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress
from neckline.train.pack import Pack
from neckline.train.packing import ReducedCase, packed, reduced
from neckline.train.patients import by_true_patient
from neckline.train.recipe import Recipe
from neckline.train.sources import Source
from neckline.train.splits import folds_of


@dataclass(frozen=True, eq=False)
class ReadCases:
    pack: Pack
    sources: list[Source]  # of the pack's cases, in their order
    findings: list[Finding]


def read_cases(sources: Sequence[Source], recipe: Recipe, progress: Progress) -> ReadCases:
    """Held-out patients never enter the pack."""
    sources, wanted = [source for source in sources if not source.held_out], list(recipe.structures)
    usable: dict[Source, ReducedCase] = {}
    findings, marks = [], {}
    for number, source in enumerate(sources):
        progress("Reading cases", number / len(sources))
        try:
            usable[source], doubts, marks[source] = _read_case(source, recipe)
        except RefusedError as error:
            findings.append(Finding(Severity.PROBLEM, "case-skipped", f"Case {source.name} was left out. {error}"))
            continue
        findings += [Finding(Severity.CHECK, "label-skipped", f"Case {source.name}: {doubt}") for doubt in doubts]
    if not usable:
        raise RefusedError(f"None of the {len(sources)} cases can be used. {findings[0].message}")
    drawn = Counter(name for case in usable.values() for name in case.structures)
    if missing := [name for name in wanted if name not in drawn]:
        raise RefusedError(f"No case has {', '.join(missing)}. Leave it out, or map your name for it with --aliases.")
    linked, about_patients = by_true_patient(marks)
    findings += about_patients
    usable = {linked[source]: case for source, case in usable.items() if case.structures}
    folds = folds_of([(source.patient, case.structures) for source, case in usable.items()], recipe.folds, recipe.seed)
    cases = [replace(case, fold=fold) for case, fold in zip(usable.values(), folds, strict=True)]
    return ReadCases(packed(cases, wanted or _in_catalogue_order(drawn), recipe), list(usable), findings)


def _read_case(source: Source, recipe: Recipe) -> tuple[ReducedCase, list[str], tuple[str, ...]]:
    case = source.read()
    found = reduced(case.scan, list(case.organs.values()), recipe, case.partial)
    if not found.structures and not recipe.structures:
        raise RefusedError("None of its structures is an organ to be learned. `neckline names` shows how names match.")
    return found, case.doubts, case.marks


def _in_catalogue_order(names: Collection[str]) -> list[str]:
    return [name for name in catalogue() if name in names] + sorted(set(names) - set(catalogue()))
