"""The cases to learn a target from: their sites, the labels that were set aside, and which are one patient's."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from neckline.anatomy.names import NameMatcher
from neckline.anatomy.names_aliases import alias_key
from neckline.dataset.decisions import LABELS_FILE
from neckline.dataset.labels import State
from neckline.dataset.layouts import patient_in
from neckline.dataset.reading import is_dataset
from neckline.io.spreadsheet import Columns, read_rows
from neckline.outcome.errors import RefusedError
from neckline.targets.staging import spelt
from neckline.train.sources import Source, find_sources

_SITES = Columns(
    {"case": ["case", "case id", "patient", "patient id", "folder"], "site": ["site", "subsite", "primary site"]},
    lambda found: found == {"case", "site"},
    "case and site",
)
_LABELS = Columns(
    {name: [name] for name in ("case", "structure", "state")},
    lambda found: len(found) == 3,
    "case, structure and state",
)


@dataclass(frozen=True, eq=False)
class Offered:
    source: Source
    mark: str  # shared by the cases of one patient, as far as their names tell; never for a log
    set_aside: Mapping[str, str]  # by structure, the state of a data set's contour that is drawn but not given
    folder_name: str = ""  # it may be the patient's


def offered_cases(dataset: Path, test: Path | None, matcher: NameMatcher) -> list[Offered]:
    if test and Path(test).resolve() == dataset.resolve():
        raise RefusedError("--test names the training cases. Give other patients, or leave it out.")
    own = _offered(dataset, matcher)
    taken = {alias_key(name) for each in own for name in each.source.known_as}

    def as_test(source: Source) -> Source:
        """Two folders may use one name for different patients."""
        names = [f"test {name}" for name in source.known_as] + [n for n in source.known_as if alias_key(n) not in taken]
        name, patient = f"test {source.name}", f"test {source.patient}"
        return replace(source, name=name, patient=patient, held_out=True, known_as=tuple(names))

    further = _offered(Path(test), matcher) if test else []
    return [*own, *(replace(each, source=as_test(each.source), mark=f"test/{each.mark}") for each in further)]


def read_sites(path: Path) -> Callable[[Source], str]:
    """A row names a case, or a patient of a data set."""
    sites: dict[str, str] = {}
    for row in read_rows(path, _SITES):
        site = spelt(" ".join(row.cells["site"].split()))  # a cell may hold a line break
        if site and sites.setdefault(alias_key(row.cells["case"]), site) != site:
            raise RefusedError(f"{path.name}: {row.place} gives its case a second site. Remove one.")

    def site_of(source: Source) -> str:
        keys = [alias_key(name) for name in source.known_as]
        keys += [str(int(key)) for key in keys if key.isdecimal()]  # a spreadsheet saves 007 as 7
        return next((sites[key] for key in keys if key in sites), "")

    return site_of


def _offered(folder: Path, matcher: NameMatcher) -> list[Offered]:
    sources = find_sources(folder, (), matcher)
    if not is_dataset(folder):
        return [Offered(each, patient_in(each.known_as[0]), {}, each.known_as[0]) for each in sources]
    aside = defaultdict[str, dict[str, str]](dict)
    for row in read_rows(folder / LABELS_FILE, _LABELS) if (folder / LABELS_FILE).exists() else ():
        if row.cells["state"] in (State.WITHHELD, State.EXCLUDED, State.PARTIAL):
            aside[row.cells["case"]][row.cells["structure"]] = row.cells["state"]
    return [Offered(each, each.patient, aside[each.name]) for each in sources]
