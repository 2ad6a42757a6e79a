"""The cases of a data set or of a plain folder, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from neckline.anatomy.catalogue import OUTER_SURFACES
from neckline.anatomy.names import NameMatcher
from neckline.anatomy.recognised import recognised
from neckline.dataset.headers import patient_digest
from neckline.dataset.layouts import patient_in
from neckline.dataset.reading import DatasetCase, is_dataset, read_dataset
from neckline.geometry import Scan, Structure
from neckline.io.cases import Case, find_cases
from neckline.io.ct import read_ct
from neckline.io.identifiers import identifiers
from neckline.io.structures import read_structures
from neckline.outcome.errors import RefusedError
from neckline.segment.units import check_hounsfield
from neckline.train.patients import mark_of

_NOT_ORGANS = ("GTV", "CTV", "ITV", "PTV", "PRV", *OUTER_SURFACES)


@dataclass(frozen=True, eq=False)
class Labelled:
    scan: Scan
    organs: dict[str, Structure]  # under standard names; an empty one is anatomically absent
    partial: frozenset[str] = frozenset()
    doubts: list[str] = field(default_factory=list)
    marks: tuple[str, ...] = ()  # another case with one of them is the same patient's; never for a log


@dataclass(frozen=True, eq=False)
class Whole:
    scan: Scan
    structures: list[Structure]  # targets too, under the case's names
    patient: str = ""  # a digest of the DICOM ID
    identifiers: frozenset[str] = frozenset()  # to keep out of messages


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # a pseudonym, or a number in name order, since a folder's name may be a patient's
    patient: str
    held_out: bool
    read: Callable[[], Labelled]
    read_all: Callable[[], Whole] = field(kw_only=True)
    known_as: tuple[str, ...] = field(kw_only=True)  # in the user's tables; never for a log


def find_sources(folder: Path, wanted: Sequence[str], matcher: NameMatcher) -> list[Source]:
    """`wanted` are standard names; without any, `read` gives every organ."""
    if is_dataset(folder):
        cases = read_dataset(folder)
        held_out = {case.patient for case in cases if case.held_out}
        if all(case.patient in held_out for case in cases):
            raise RefusedError("The data set has no case to train on: all are held out or excluded.")
        return [
            Source(
                case.name,
                case.patient,
                case.patient in held_out,
                partial(_of_dataset, case, wanted),
                read_all=partial(_all_of_dataset, case),
                known_as=(case.name, case.patient),
            )
            for case in cases
        ]
    if not (found := find_cases(folder)):
        raise RefusedError(
            "No cases were found. Give a data set, or a folder with a sub-folder per case, each with a CT and "
            "structures."
        )
    return [
        Source(
            str(number),
            str(number),
            False,
            partial(_of_folder, case, wanted, matcher),
            read_all=partial(_all_of_folder, case),
            known_as=(case.name,),
        )
        for number, case in enumerate(found, start=1)
    ]


def _of_dataset(case: DatasetCase, wanted: Sequence[str]) -> Labelled:
    scan, structures = case.read()
    return Labelled(scan, {name: each for name, each in structures.items() if _is_learned(name, wanted)}, case.partial)


def _of_folder(case: Case, wanted: Sequence[str], matcher: NameMatcher) -> Labelled:
    """A doubtful label counts as not drawn, which costs less than learning a wrong one."""

    def standard_name(own: str) -> str | None:
        name = matcher.match(own) or (own if own in wanted else None)
        return name if name and _is_learned(name, wanted) else None

    whole = _all_of_folder(case)
    organs, doubts = recognised(whole.structures, standard_name)
    # How often each value occurs stays the same when a CT is stored in another order.
    counts = sum(np.bincount(plane.astype(np.uint16).ravel(), minlength=2**16) for plane in whole.scan.hu)
    marks = whole.patient, patient_in(case.name), mark_of(np.asarray(counts))
    return Labelled(whole.scan, organs, doubts=doubts, marks=marks)


def _all_of_dataset(case: DatasetCase) -> Whole:
    """What is drawn over only part of its length would give wrong distances."""
    scan, structures = case.read()
    return Whole(scan, [each for name, each in structures.items() if name not in case.partial])


def _all_of_folder(case: Case) -> Whole:
    if case.structures is None:
        raise RefusedError("It has no structures.")
    ct = read_ct(case.ct)
    check_hounsfield(ct.scan)
    patient = patient_digest(ct.dicom.headers[0]) if ct.dicom else ""
    return Whole(ct.scan, list(read_structures(case.structures, ct)[0]), patient, frozenset(identifiers(ct=ct)))


def _is_learned(name: str, wanted: Sequence[str]) -> bool:
    return name in wanted if wanted else not any(part.startswith(_NOT_ORGANS) for part in name.split("_"))
