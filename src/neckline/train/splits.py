"""Dividing the training cases, always by patient: into folds, and into growing shares."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from neckline.outcome.errors import RefusedError
from neckline.train.pack import Pack

Drawn = Sequence[tuple[str, Collection[str]]]
"""Per case, its patient and the structures drawn in it."""


def folds_of(cases: Drawn, count: int, seed: int) -> list[int]:
    """Each case's fold. The only patient who has some structure is never left out, which -1 says."""
    if count == 1:
        return [-1] * len(cases)
    patients = _shuffled(cases, seed)
    uses = Counter(name for names in patients.values() for name in names)
    rarest = {patient: min((uses[name], name) for name in names) for patient, names in patients.items()}
    # Dealt in order of their rarest structure, so that no fold gets all the examples of one.
    dealt = sorted((patient for patient in patients if rarest[patient][0] > 1), key=rarest.__getitem__)
    if len(dealt) < count:
        raise RefusedError(
            f"{count} folds need as many patients who can be left out, and there are {len(dealt)}. Held-out patients, "
            "unreadable ones and the only one who has a structure do not count."
        )
    folds = {patient: place % count for place, patient in enumerate(dealt)}
    return [folds.get(patient, -1) for patient, _ in cases]


def share_of(pack: Pack, patients: Sequence[str], share: float) -> tuple[Pack, int]:
    """With the number of its patients. A larger share holds every smaller one, and each has every structure."""
    drawn = [[name for at, name in enumerate(pack.names) if case.mask(at).any()] for case in pack.cases]
    order = _shuffled(list(zip(patients, drawn, strict=True)), pack.recipe.seed)
    needed = {next(patient for patient, names in order.items() if name in names) for name in pack.names}
    count = max(math.ceil(share * len(order)), len(needed))
    kept = set(sorted(order, key=lambda patient: patient not in needed)[:count])
    cases = tuple(case for case, patient in zip(pack.cases, patients, strict=True) if patient in kept)
    return replace(pack, cases=cases), count


def _shuffled(cases: Drawn, seed: int) -> dict[str, set[str]]:
    patients: dict[str, set[str]] = {}
    for patient, names in cases:
        patients.setdefault(patient, set()).update(names)
    listed = list(patients.items())
    return dict(listed[at] for at in np.random.default_rng(seed).permutation(len(listed)))
