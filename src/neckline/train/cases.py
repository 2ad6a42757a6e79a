"""Reading a folder of cases into a training pack."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from neckline.anatomy.catalogue import OUTER_SURFACES, catalogue
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.recognised import recognised
from neckline.geometry import Structure, StructureSet
from neckline.io.cases import Case, find_cases
from neckline.io.ct import read_ct
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError
from neckline.outcome.findings import Finding, Severity
from neckline.outcome.progress import Progress
from neckline.segment.units import check_hounsfield
from neckline.train.pack import Pack
from neckline.train.packing import ReducedCase, packed, reduced
from neckline.train.recipe import Recipe

_NOT_ORGANS = ("GTV", "CTV", "ITV", "PTV", "PRV", *OUTER_SURFACES)


def read_cases(folder: Path, recipe: Recipe, matcher: NameMatcher, progress: Progress) -> tuple[Pack, list[Finding]]:
    """Findings give a case's number in name order, since a folder's name may be a patient's."""
    cases, usable, findings = find_cases(folder), [], []
    if not cases:
        raise RefusedError(
            "No cases were found. Give a folder with a sub-folder per case, each with a CT and structures."
        )
    wanted = [matcher.match(name) or name for name in recipe.structures]
    for number, case in enumerate(cases, start=1):
        progress("Reading cases", (number - 1) / len(cases))
        try:
            found, doubts = _read_case(case, wanted, recipe, matcher)
        except RefusedError as error:
            findings.append(Finding(Severity.PROBLEM, "case-skipped", f"Case {number} was left out. {error}"))
            continue
        usable.append(found)
        findings += [Finding(Severity.CHECK, "label-skipped", f"Case {number}: {doubt}") for doubt in doubts]
    if not usable:
        raise RefusedError(f"None of the {len(cases)} cases can be used. {findings[0].message}")
    drawn = Counter(name for case in usable for name in case.structures)
    if missing := [name for name in wanted if name not in drawn]:
        raise RefusedError(f"No case has {', '.join(missing)}. Leave it out, or map your name for it with --aliases.")
    return packed(usable, list(dict.fromkeys(wanted)) or _in_catalogue_order(drawn), recipe), findings


def _read_case(case: Case, wanted: list[str], recipe: Recipe, matcher: NameMatcher) -> tuple[ReducedCase, list[str]]:
    if case.structures is None:
        raise RefusedError("It has no structures.")
    ct = read_ct(case.ct)
    check_hounsfield(ct.scan)
    organs, doubts = _organs(read_structures(case.structures, ct)[0], wanted, matcher)
    found = reduced(ct.scan, organs, recipe)
    if not found.structures and not wanted:
        raise RefusedError("None of its structures is an organ to be learned. `neckline names` shows how names match.")
    return found, doubts


def _organs(structures: StructureSet, wanted: list[str], matcher: NameMatcher) -> tuple[list[Structure], list[str]]:
    """Under their standard names. A doubtful label counts as not drawn, which costs less than learning a wrong one."""

    def standard_name(own: str) -> str | None:
        name = matcher.match(own) or (own if own in wanted else None)
        return name if name and (name in wanted if wanted else _is_organ(name)) else None

    organs, doubts = recognised(structures, standard_name)
    return list(organs.values()), doubts


def _in_catalogue_order(names: Collection[str]) -> list[str]:
    return [name for name in catalogue() if name in names] + sorted(set(names) - set(catalogue()))


def _is_organ(name: str) -> bool:
    return not any(part.startswith(_NOT_ORGANS) for part in name.split("_"))
