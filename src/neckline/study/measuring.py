"""Measuring one patient, with whatever an earlier run has left that still holds."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from neckline import __version__
from neckline.anatomy.catalogue import side
from neckline.geometry import Dose, Structure
from neckline.metrics.agreement import agreement, volume_cc
from neckline.metrics.dose import MOST_UNCOVERED, compare_dose
from neckline.metrics.settings import MetricSettings
from neckline.outcome.threads import in_threads
from neckline.study.assembly import Assembled, Naming, Use, assemble
from neckline.study.contours import contour_sha256, write_contours
from neckline.study.inventory import State
from neckline.study.layout import PatientFiles
from neckline.study.likeness import best_fit, identical_slices
from neckline.study.measured import Held, Measured
from neckline.study.measures import Row
from neckline.study.plan import StudyPlan
from neckline.study.private import PRIVATE, private_folder
from neckline.study.reading import Loaded, load

MEASURED_FOLDER = "measured"
_DOUBTFUL_DICE = 0.7  # below it, another of the reference's structures may be what was drawn
_BETTER_FIT = 0.15


def sha256_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def measured_path(out: Path, pseudonym: str) -> Path:
    return out / PRIVATE / MEASURED_FOLDER / f"{pseudonym}.json"


@dataclass(frozen=True, repr=False)
class Measurer:
    out: Path
    plan: StudyPlan
    settings: MetricSettings
    naming: Naming

    def holds(self, measured: Measured) -> bool:
        """Whether its files would be measured just so again. The name table meets its names."""
        recipe = self._recipe(measured.files_sha256, self.naming.uses(measured.names))
        return measured.recipe_sha256 == recipe and (self.out / PRIVATE / measured.contours_file).exists()

    def measure(self, files: PatientFiles, files_sha256: str, pseudonym: str) -> tuple[Measured, int]:
        """Also the number of pairs that no earlier run had measured."""
        earlier = Measured.read(measured_path(self.out, pseudonym))
        loaded = load(files, self.naming.affixes.matcher, ignore_frame=self.plan.ignore_frame)
        measured = self._afresh(loaded, files_sha256, pseudonym, earlier)
        measured.write(measured_path(self.out, pseudonym))
        known = _rows_by_key(earlier)
        return measured, sum(row["key"] not in known for rows in measured.pairs.values() for row in rows.values())

    def _recipe(self, files_sha256: str, uses: list[Use]) -> str:
        reference = self.naming.affixes.sources[0]
        return sha256_of(__version__, files_sha256, uses, reference, self.settings, self.plan.ignore_frame)

    def _afresh(self, loaded: Loaded, files_sha256: str, pseudonym: str, earlier: Measured | None) -> Measured:
        names = {label: [each.name for each in structures] for label, structures in loaded.sets.items()}
        uses = self.naming.uses(names)
        assembled = assemble(loaded, uses)
        held = {key: _held(each) for key, each in assembled.items()}
        pairs = self._pairs(assembled, held, loaded.dose, earlier)
        self._add_resemblances(assembled, held, pairs)
        drawn = {
            sha: shape for key, each in assembled.items() if (sha := held[key].sha256) and (shape := each.structure)
        }
        # The grid is part of the file, and without a CT it changes with the sources.
        contours_file = f"{MEASURED_FOLDER}/{pseudonym}-{sha256_of(files_sha256, sorted(drawn))[:16]}.npz"
        write_contours(private_folder(self.out) / contours_file, drawn)
        recipe, with_dose = self._recipe(files_sha256, uses), loaded.dose is not None
        return Measured(
            files_sha256,
            recipe,
            names,
            loaded.ct_sha256,
            with_dose,
            contours_file,
            _nested(held),
            _nested(pairs),
            loaded.findings,
            loaded.telling_sources,
        )

    def _pairs(
        self,
        assembled: Mapping[tuple[str, str], Assembled],
        held: Mapping[tuple[str, str], Held],
        dose: Dose | None,
        earlier: Measured | None,
    ) -> dict[tuple[str, str], Row]:
        reference = self.naming.affixes.sources[0]
        known = _rows_by_key(earlier)
        context = sha256_of(__version__, self.settings, dose and _dose_sha256(dose))
        found, wanted = {}, {}
        for (source, name), test in assembled.items():
            ours = assembled.get((reference, name))
            if source != reference and ours and ours.structure and test.structure:
                spacing = test.structure.grid.spacing_mm.round(4).tolist()
                key = sha256_of(context, name, spacing, held[reference, name].sha256, held[source, name].sha256)[:24]
                if key in known:
                    found[source, name] = dict(known[key])
                else:
                    wanted[source, name] = ours.structure, test.structure, key
        rows = in_threads(lambda job: {**self._cells(job[0], job[1], dose), "key": job[2]}, wanted.values())
        found |= dict(zip(wanted, rows, strict=True))
        return found

    def _cells(self, reference: Structure, test: Structure, dose: Dose | None) -> Row:
        cells = asdict(agreement(reference, test, self.settings))
        cells["identical_slices"] = identical_slices(reference, test)
        cells["reference_slices"] = int(reference.mask.any(axis=(1, 2)).sum())
        if dose:
            doses = compare_dose(reference, test, dose)
            cells |= {**asdict(doses.change), "beyond_dose": doses.uncovered > MOST_UNCOVERED}
        return cells

    def _add_resemblances(
        self,
        assembled: Mapping[tuple[str, str], Assembled],
        held: dict[tuple[str, str], Held],
        pairs: Mapping[tuple[str, str], Row],
    ) -> None:
        reference = self.naming.affixes.sources[0]
        own = {
            name: each.structure
            for (source, name), each in assembled.items()
            if source == reference and each.structure and not each.parts and self.naming.table.is_known(name)
        }
        for key, row in pairs.items():
            if row["dice"] < _DOUBTFUL_DICE and (test := assembled[key].structure):
                fit = best_fit(test, {name: each for name, each in own.items() if name != key[1]})
                if fit and fit[1] >= max(_DOUBTFUL_DICE, row["dice"] + _BETTER_FIT):
                    held[key] = replace(held[key], resembles=fit)


def _rows_by_key(measured: Measured | None) -> dict[str, Row]:
    return {row["key"]: row for rows in measured.pairs.values() for row in rows.values()} if measured else {}


def _held(assembled: Assembled) -> Held:
    structure = assembled.structure
    if structure is None or assembled.state is not State.DRAWN:
        return Held(assembled.state)
    x_mm = float(structure.centre_mm[0]) if side(structure.name) and not structure.is_empty else None
    return Held(State.DRAWN, contour_sha256(structure), volume_cc(structure), x_mm, assembled.parts)


def _dose_sha256(dose: Dose) -> str:
    return hashlib.sha256(np.ascontiguousarray(dose.gy).tobytes() + dose.grid.affine.tobytes()).hexdigest()


def _nested(flat: Mapping[tuple[str, str], object]) -> dict[str, dict]:
    nested: dict[str, dict] = {}
    for (source, name), value in flat.items():
        nested.setdefault(source, {})[name] = value
    return nested
